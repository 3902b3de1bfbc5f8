"""Each row of docs/limits.md, with its figure as the code has it and the tests that try it."""

import re
from pathlib import Path

import pytest

from kernelfeed.catalog.reads.comparisons import MAX_RUNS
from kernelfeed.catalog.search.question import MAX_QUESTION
from kernelfeed.catalog.search.resolver import MAX_GROUPS
from kernelfeed.events import subscriptions
from kernelfeed.files import parsed as files
from kernelfeed.harness import job
from kernelfeed.harness.settings import HarnessSettings, available_memory
from kernelfeed.infra import cursors, probes, settings
from kernelfeed.models import community
from kernelfeed.models.events import EventFilter
from kernelfeed.models.keys import DEFAULT_RATE_LIMIT
from kernelfeed.models.reruns import RerunRequest
from kernelfeed.models.subscriptions import RotationRequest, SubscriptionRequest
from kernelfeed.problems import definition, expressions, runnable, stored_inputs
from kernelfeed.reruns import requests, runners
from kernelfeed.reruns.submit import SubmitSettings
from kernelfeed.sources import files as source_files
from kernelfeed.sources import http, shapes, source
from kernelfeed.sources.imports import reader
from kernelfeed.sources.settings import ScraperSettings
from kernelfeed.sources.sol_execbench import fetch
from kernelfeed_api import request_limits, stalls
from kernelfeed_api.pages.visitors import MAX_FORM_BYTES
from kernelfeed_api.settings import ApiSettings, PageSettings, StreamSettings
from kernelfeed_notifier.settings import NotifierSettings
from kernelfeed_notifier.webhooks.formats import DIALECTS
from kernelfeed_scraper import scrapes
from tests.limits.trials import PARSER_DEPTH, bound

TESTS = Path(__file__).parents[1]
PAGE = TESTS.parent / "docs/limits.md"
OWNERS = (
    ApiSettings,
    SubmitSettings,
    HarnessSettings,
    NotifierSettings,
    PageSettings,
    ScraperSettings,
    StreamSettings,
)
DEFAULTS = {name.upper(): f.default for owner in OWNERS for name, f in owner.model_fields.items()}
SANDBOX = HarnessSettings.model_construct().limits()
UNITS = {"Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "ms": 0.001, "days": 86_400}

BUNDLE = "limits/test_reruns.py::test_the_parts_of_a_bundle"
FIELDS = "limits/test_api.py::test_the_lengths_of_fields"
LISTS = "limits/test_api.py::test_lists_and_filters"
URL = "limits/test_api.py::test_the_size_of_a_url"
READERS = "limits/test_readers.py::"
WEBHOOKS = "limits/test_api.py::test_webhooks_of_a_key"
FORMS = "pages/test_forms.py::test_forms_without_a_key_share_a_rate_limit"
DOWN = "sources/test_fetching.py::test_a_source_that_is_down_is_not_tried_for_every_kernel"
ENDINGS = "harness/test_failing.py::test_a_kernel_that_ends_the_job_leaves_every_case_accounted_for"
RUNNING_OUT = "harness/test_sandbox.py::test_threads_and_scratch_space_run_out"

# What, then its trial and its figures. A row with a setting has that setting's default first.
ROWS = {
    "a file or a download, compressed or not": (
        "limits/test_files.py::test_the_size_of_a_file", files.MAX_FILE_BYTES),
    "expansion of a compressed file": (
        "limits/test_files.py::test_expansion_is_free_at_first_and_a_bomb_is_refused",
        files.MAX_EXPANSION, files.FREE_EXPANSION_BYTES),
    "a JSON line or object": (
        "limits/test_files.py::test_the_length_of_a_json_document", files.MAX_JSON_DOCUMENT),
    "values in it": (
        "limits/test_files.py::test_the_values_of_a_json_document", files.MAX_JSON_VALUES),
    "the files that an imported solution leaves on disk, together": (
        "limits/test_files.py::test_the_source_files_of_an_imported_solution",
        files.MAX_JSON_DOCUMENT),
    "a YAML document": (
        "limits/test_files.py::test_the_length_of_a_yaml_document", files.MAX_YAML_DOCUMENT),
    "keys and values in it": (
        "limits/test_files.py::test_the_values_of_a_yaml_document", files.MAX_YAML_VALUES),
    "what a YAML document's aliases add": (
        "limits/test_files.py::test_what_aliases_add", files.MAX_ALIASED),
    "nesting in a file": ("limits/test_files.py::test_nesting_in_a_file", files.MAX_DEPTH),
    "bad lines in a row": (
        "limits/test_files.py::test_bad_lines_in_a_row", files.MAX_FAULTS_IN_A_ROW),
    "unknown documents at the start of a file": (
        "limits/test_files.py::test_unknown_documents_at_the_start_of_a_file", reader.MAX_DOUBTS),
    "silence from a URL": ("limits/test_files.py::test_silence_from_a_url", http.SILENCE),
    "a saved response": (
        "limits/test_files.py::test_the_size_of_a_saved_response", source_files.MAX_FILE_BYTES),
    "a secret's `_FILE`": (
        "limits/test_services.py::test_the_size_of_a_secrets_file", settings._LONGEST_SECRET),

    "a response, once expanded": ("limits/test_sources.py::test_the_size_of_a_response",),
    "the time for a whole response": (
        "sources/test_fetching.py::test_a_response_that_never_comes_times_out",),
    "values in a response, live or saved": (
        "limits/test_files.py::test_the_values_of_a_response", shapes.MAX_VALUES),
    "tries of one request": (DOWN,),
    "requests in a row that stay unanswered": (DOWN, source.OUTAGES_IN_A_ROW - 1),
    "a source's `Retry-After`": (
        "sources/test_fetching.py::test_a_long_retry_after_ends_the_scrape", source.LONGEST_WAIT),
    "requests to the live site": (
        "limits/test_sources.py::test_the_live_site_is_never_asked_faster",),
    "redirects, of a download too": (
        "limits/test_sources.py::test_redirects", http.MAX_REDIRECTS),
    "rows of one list": ("limits/test_sources.py::test_the_rows_of_a_list", fetch.MAX_LIST_ROWS),
    "what a dead letter keeps of a response": (
        "limits/test_sources.py::test_what_a_dead_letter_keeps_of_a_response", scrapes.KEPT_BYTES),
    "an internal stream": ("infra/test_traps.py::test_a_producer_waits_while_the_stream_is_long",),

    "a request's line and headers, while they arrive": (
        "limits/test_api.py::test_the_size_of_headers", request_limits.MAX_HEAD_BYTES),
    "a URL's path and query": (URL, request_limits.MAX_URL_BYTES),
    "a URL's parameters": (URL, request_limits.MAX_PARAMETERS),
    "a body, other than a rerun request": (
        "limits/test_api.py::test_the_size_of_a_body", request_limits.MAX_BODY_BYTES),
    "a page's form": ("limits/test_api.py::test_the_size_of_a_form", MAX_FORM_BYTES),
    "a request to the probe port": (
        "limits/test_services.py::test_the_size_of_a_probe", probes._LONGEST_REQUEST),
    "a list's `limit`": (LISTS, cursors.MAX_LIMIT),
    "a question": (LISTS, MAX_QUESTION),
    "groups answered for a question": (LISTS, MAX_GROUPS),
    "runs in a comparison": (LISTS, MAX_RUNS),
    "values of one event filter": (
        LISTS, bound(EventFilter, "author", "maxItems"),
        bound(EventFilter, "author", "items")["maxLength"]),
    "event streams of one api process": (
        "limits/test_api.py::test_streams_that_arrive_together_do_not_all_get_in",),
    "downloads of one api process": (f"{READERS}test_downloads_at_once_are_bounded",),
    "a reader who takes nothing": (f"{READERS}test_a_reader_who_takes_nothing_is_cut_off",),
    "memory held for all such readers": (
        f"{READERS}test_the_longest_stalled_make_room", stalls.MAX_STALLED_BYTES),
    "reads from one address, and then with one key": (f"{READERS}test_reads_have_a_rate_limit",),
    "writes with one key": ("limits/test_api.py::test_writes_of_a_key", DEFAULT_RATE_LIMIT),
    "forms with no key, from one IPv4 address or IPv6 /64": (FORMS,),
    "forms with no key, from everyone": (FORMS,),
    "a note's or a report's text": (FIELDS, community.MAX_BODY),
    "its author, hardware or contact": (FIELDS, community.MAX_NAME),
    "its link": (FIELDS, bound(community.AttestationRequest, "evidence_url", "maxLength")),

    "webhooks of one key": (WEBHOOKS, subscriptions.MAX_PER_KEY),
    "a webhook's URL": (FIELDS, bound(SubscriptionRequest, "url", "maxLength")),
    "its description": (FIELDS, bound(SubscriptionRequest, "description", "maxLength")),
    "the overlap of two secrets": (WEBHOOKS, bound(RotationRequest, "overlap_seconds", "maximum")),
    "the time for an endpoint's answer": (
        "webhooks/test_delivery.py::test_a_long_failure_disables_it_and_says_why",),
    "messages to a chat": (
        "webhooks/test_chat.py::test_chat_gets_a_sentence_and_a_link_at_its_own_pace",
        DIALECTS["slack"].pace, DIALECTS["discord"].pace),

    "a request": (
        "limits/test_reruns.py::test_the_size_of_a_request", requests.MAX_REQUEST_BYTES),
    "its stored inputs, besides": (
        "formats/test_stored_inputs.py::test_the_size_of_stored_inputs",
        stored_inputs.MAX_SENT_BYTES, stored_inputs.MAX_SENT_FILE_BYTES),
    "the stored inputs that are read from a folder": (
        "formats/test_stored_inputs.py::test_the_size_of_stored_inputs",
        stored_inputs.MAX_STORED_BYTES),
    "JSON values in it": (
        "limits/test_reruns.py::test_the_values_of_a_request", requests.MAX_REQUEST_VALUES),
    "nesting in it": ("limits/test_reruns.py::test_nesting_in_a_request", PARSER_DEPTH),
    "its `id`, `Idempotency-Key` or `hardware`": (FIELDS, bound(RerunRequest, "id", "maxLength")),
    "reruns that wait": ("reruns/test_submit.py::test_a_full_queue_refuses_more",),
    "those of one key": ("reruns/test_queue.py::test_each_key_has_a_limit_of_its_own",),
    "a bundle's workloads": (BUNDLE, runnable.MAX_WORKLOADS),
    "its source files": (BUNDLE, runnable.MAX_SOURCES),
    "its inputs and outputs": (BUNDLE, runnable.MAX_ARGUMENTS),
    "its reference": (BUNDLE, runnable.MAX_REFERENCE_CHARACTERS),
    "a tensor's dimensions": (BUNDLE, runnable.MAX_DIMENSIONS),
    "one workload's tensors": (BUNDLE, runnable.MAX_CASE_BYTES),
    "a source file's path": (BUNDLE, runnable.MAX_PATH_BYTES),
    "axes, in imports and scrapes too": (BUNDLE, definition.MAX_AXES),
    "an axis's expression, there too": (BUNDLE, expressions.MAX_LENGTH, expressions.MAX_EXPONENT),
    "a runner's name or operator": (
        "limits/test_services.py::test_the_length_of_a_runners_name", runners._LONGEST_NAME),

    "loading, or one call": ("harness/test_failing.py::test_a_kernel_that_hangs_times_out",),
    "a CUDA build": ("limits/test_services.py::test_a_build_past_its_time_is_a_result",),
    "the job": ("harness/test_failing.py::test_a_job_past_its_time_is_a_result",),
    "resident memory of each sandbox": (
        ENDINGS, round(100 * SANDBOX.memory_bytes / available_memory())),
    "one case's inputs, and twice its outputs": (
        "harness/test_failing.py::"
        "test_a_case_too_large_for_this_worker_is_refused_before_it_is_made",),
    "processes": (ENDINGS, SANDBOX.processes),
    "printed output": (ENDINGS, SANDBOX.output_bytes),
    "threads": (RUNNING_OUT, SANDBOX.threads),
    "`/tmp` and `/dev/shm`, each": (RUNNING_OUT, SANDBOX.scratch_bytes),
    "a build that is kept": (
        "harness/test_quick_loop.py::test_a_build_past_the_limit_is_not_kept", job._BUILD_BYTES),
    "MiB of all such builds": (
        "harness/test_quick_loop.py::test_the_cache_drops_what_was_used_longest_ago",),
}  # fmt: skip


def table():
    """Without its head, and the rows that name a section."""
    lines = re.findall(r"^\| (?!\*\*)(.*)\|$", PAGE.read_text(), re.MULTILINE)[1:]
    return [[cell.strip() for cell in line.split("|")] for line in lines]


def figures_in(cell):
    found = re.findall(rf"(\d+(?:,\d{{3}})*)(?: ({'|'.join(UNITS)}))?", cell)
    return [int(number.replace(",", "")) * UNITS.get(unit, 1) for number, unit in found]


def test_the_table_has_these_rows_and_no_other():
    assert [what for what, *_ in table()] == list(ROWS)


@pytest.mark.parametrize("row", table(), ids=lambda row: row[0])
def test_a_row_has_the_figure_of_the_code_and_a_trial(row):
    what, limit, _, setting = row
    trial, *figures = ROWS[what]
    default = DEFAULTS[setting.strip("`")] if setting else None
    assert figures_in(limit) == ([default] if default else []) + figures
    file, name = trial.split("::")
    assert f"def {name}(" in (TESTS / file).read_text()
