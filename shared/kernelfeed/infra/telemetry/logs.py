"""Structured logs. Modules use the standard `logging`, with facts in `extra`."""

import logging
import re
import sys

import structlog
from opentelemetry import trace
from structlog.typing import EventDict, Processor, WrappedLogger

from kernelfeed.infra.settings import Settings

# A URL's password, an API key, a webhook's secret and a bearer token.
_SECRET = re.compile(
    r"(://[^\s/:@]*:)[^\s/\"]+(?=@)|\b(kf_|whsec_|Bearer )[\w+/=.-]{20,}", flags=re.ASCII
)


class _Formatter(structlog.stdlib.ProcessorFormatter):
    """No code of ours logs a secret, but an error from a library may quote one."""

    def format(self, record: logging.LogRecord) -> str:
        return _SECRET.sub(r"\1\2***", super().format(record))


def configure_logs(service: str, settings: Settings) -> None:
    def add_context(_: WrappedLogger, __: str, line: EventDict) -> EventDict:
        line["service"] = service
        line.pop("color_message", None)
        span = trace.get_current_span().get_span_context()
        if span.is_valid:
            line["trace_id"] = trace.format_trace_id(span.trace_id)
            line["span_id"] = trace.format_span_id(span.span_id)
        return line

    renderer: Processor = structlog.processors.JSONRenderer()
    if settings.log_format == "text":
        renderer = structlog.dev.ConsoleRenderer(
            colors=sys.stderr.isatty(),
            repr_native_str=True,
            exception_formatter=structlog.dev.plain_traceback,
        )
    handler = logging.StreamHandler()
    handler.setFormatter(
        _Formatter(
            processor=renderer,
            foreign_pre_chain=[
                structlog.stdlib.add_log_level,
                structlog.stdlib.ExtraAdder(),
                structlog.processors.TimeStamper(fmt="iso"),
                structlog.processors.format_exc_info,
                add_context,
            ],
        )
    )
    logging.basicConfig(handlers=[handler], level=settings.log_level.upper(), force=True)
    # httpx logs each URL, and a webhook's URL is a secret.
    for chatty in ("httpx", "httpcore", "kernelfeed.faststream"):
        logging.getLogger(chatty).setLevel(logging.WARNING)
