"""A trace of FlashInfer's dataset maps as any other does, and says who wrote its kernel."""

from dataclasses import replace

import orjson

from kernelfeed.models.credits import Credit
from kernelfeed.sources.imports.traces.mapper import TraceMapper
from kernelfeed.sources.mapped import MODEL_WRITTEN, Candidate, Mapped

SOURCE, FORMAT = "flashinfer-bench", "flashinfer/trace"
DATASET = "flashinfer-ai/flashinfer-trace"
CREDIT = Credit(
    source=SOURCE,
    name="FlashInfer-Bench",
    attribution=f"FlashInfer-Bench and its dataset {DATASET}",
    url=f"https://huggingface.co/datasets/{DATASET}",
    licence="Apache-2.0",
    licence_url="https://www.apache.org/licenses/LICENSE-2.0",
    terms="Copies keep its notices and its licence.",
)
# Every other author's folder is named for a language model.
_PEOPLE = "baseline"


class DatasetTraceMapper(TraceMapper):
    """Its context is a `TraceContext`, and the `folder` of the solution's author."""

    notice = CREDIT.notice()

    def __init__(self, context: str) -> None:
        super().__init__(context)
        self._folder = str(orjson.loads(context).get("folder"))

    def map(self, text: str) -> Mapped:
        mapped = super().map(text)
        assert isinstance(mapped.outcome, Candidate)
        candidate = replace(
            mapped.outcome,
            author=mapped.outcome.author if self._context.solution else self._folder,
            flags=() if self._folder == _PEOPLE else (MODEL_WRITTEN,),
        )
        return replace(mapped, outcome=candidate)
