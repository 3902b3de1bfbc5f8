"""Every way in reads and checks a request with these two functions."""

import json

import pytest

from kernelfeed.errors import KernelfeedError
from kernelfeed.problems import expressions, runnable
from kernelfeed.problems.definition import MAX_AXES
from kernelfeed.reruns import requests
from kernelfeed.reruns.requests import job_spec_of, read_request, request_id_in
from tests.limits.trials import PARSER_DEPTH, holding_less_than
from tests.support.reruns import Reruns, bundle_json

BUNDLE = bundle_json()
DEFINITION, SOLUTION = BUNDLE["definition"], BUNDLE["solution"]
SWARM = b'{"id": "mine", "bundle": {"workloads": [%s0]}}' % (b"0," * 1_000_000)
VECTOR = {"shape": ["n"], "dtype": "bool"}


def defined(**changes):
    return BUNDLE | {"definition": DEFINITION | changes}


def with_axes(**axes):
    return defined(axes=DEFINITION["axes"] | axes)


def with_sources(*paths):
    sources = [*SOLUTION["sources"], *({"path": path, "content": ""} for path in paths)]
    return BUNDLE | {"solution": SOLUTION | {"sources": sources}}


def computed(expression):
    return with_axes(m={"type": "expr", "expression": expression})


def workloads(n):
    return BUNDLE | {"workloads": [{"axes": {"n": size}} for size in range(n)]}


def sources(n):
    return with_sources(*map(str, range(n - 1)))


def arguments(n):
    return defined(inputs={f"x{number}": VECTOR for number in range(n - 1)})


def axes(n):
    return with_axes(**{f"a{number}": {"type": "const", "value": 1} for number in range(n - 1)})


def dimensions(n):
    return defined(inputs={"x": VECTOR | {"shape": [1] * n}})


def path(n):
    return with_sources("p" * n)


def reference(n):
    return defined(reference=(DEFINITION["reference"] + "\n").ljust(n, "#"))


def tensors(n):
    bundle = defined(inputs={"x": VECTOR | {"shape": [1]}}, outputs={"y": VECTOR})
    return bundle | {"workloads": [{"axes": {"n": n - 1}}]}


def expression(n):
    return computed("n +" + "1".rjust(n - 3))


def exponent(n):
    return computed(f"1 ** {n}")


def admit(body):
    text = body if isinstance(body, bytes) else json.dumps({"bundle": body}).encode()
    return job_spec_of(read_request(text).bundle)


def refusal_of(body):
    with pytest.raises(KernelfeedError) as refusal:
        admit(body)
    return f"{refusal.value.code}: {refusal.value}"


@pytest.mark.parametrize(
    ("bundle_with", "most", "said"),
    [
        (workloads, runnable.MAX_WORKLOADS, "BUNDLE_TOO_LARGE: {n:,} workloads"),
        (sources, runnable.MAX_SOURCES, "BUNDLE_TOO_LARGE: {n:,} source files"),
        (arguments, runnable.MAX_ARGUMENTS, "BUNDLE_TOO_LARGE: {n:,} inputs and outputs"),
        (axes, MAX_AXES, "definition.axes: Dictionary should have at most {most} items"),
        (dimensions, runnable.MAX_DIMENSIONS, "BUNDLE_TOO_LARGE: {n:,} dimensions"),
        (path, runnable.MAX_PATH_BYTES, "1 to {most} printable bytes"),
        (reference, runnable.MAX_REFERENCE_CHARACTERS, "BUNDLE_TOO_LARGE: {n:,} characters"),
        (tensors, runnable.MAX_CASE_BYTES, "BUNDLE_TOO_LARGE: Workload 1: its tensors take more"),
        (expression, expressions.MAX_LENGTH, "an expression has at most {most} characters"),
        (exponent, expressions.MAX_EXPONENT, "an exponent is a whole number up to {most}"),
    ],
    ids=lambda part: getattr(part, "__name__", ""),
)
def test_the_parts_of_a_bundle(bundle_with, most, said):
    assert admit(bundle_with(most)).workloads
    for n in (most + 1, 30 * most):
        assert said.format(n=n, most=most) in refusal_of(bundle_with(n))


def test_a_size_of_thousands_of_digits_is_refused():
    assert "BAD_WORKLOAD" in refusal_of(defined(inputs={"x": VECTOR | {"shape": ["9" * 5000]}}))


def test_the_size_of_a_request():
    most, body = requests.MAX_REQUEST_BYTES, json.dumps({"id": "mine", "bundle": BUNDLE})
    assert admit(body.encode().ljust(most)).workloads
    for size in (most + 1, 10 * most):
        huge = body.encode().ljust(size)
        assert refusal_of(huge) == f"TOO_LARGE: A rerun request is at most {most:,} bytes."
        assert request_id_in(huge) == "mine"


def test_the_values_of_a_request():
    most = requests.MAX_REQUEST_VALUES
    assert admit(BUNDLE | {"unknown": [0] * (most - 50), "text": '"[{,\\' * most}).workloads
    with holding_less_than(2 * len(SWARM)):
        assert f"TOO_LARGE: A rerun request holds at most {most:,} JSON" in refusal_of(SWARM)
    assert request_id_in(SWARM) == "mine"
    assert "INVALID_REQUEST" in refusal_of(b'{"id": "' + b'\\"' * 1_000_000)


async def test_a_request_through_redis_is_refused_before_it_is_parsed(stopped_system):
    await stopped_system.start("scheduler", "notifier", "api")
    reruns = Reruns(stopped_system, {})
    with holding_less_than(16 * len(SWARM)):
        await reruns.send(SWARM)
        assert [rerun["code"] for rerun in await reruns.answers("mine")] == ["TOO_LARGE"]


def test_nesting_in_a_request():
    def nested(depth):
        inner = "[" * (depth - 2) + "]" * (depth - 2)
        return json.dumps({"bundle": BUNDLE | {"unknown": "@"}}).replace('"@"', inner).encode()

    assert admit(nested(PARSER_DEPTH)).workloads
    for depth in (PARSER_DEPTH + 2, 50_000):
        assert "recursion limit exceeded" in refusal_of(nested(depth))
