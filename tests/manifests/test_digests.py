import math

import pytest
import rfc8785
from hypothesis import given
from hypothesis import strategies as st

from kernelfeed.manifests.digests import canonical_json, digest_bytes

scalars = (
    st.none()
    | st.booleans()
    | st.integers(-(2**53) + 1, 2**53 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.floats(1e-8, 1e-3)
    | st.text()
)
documents = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
)


@given(documents)
def test_canonical_json_equals_the_reference_implementation(document):
    assert canonical_json(document) == rfc8785.dumps(document)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ([16.0], "[16]"),
        ([-0.0], "[0]"),
        ({"a": 1e-05}, '{"a":0.00001}'),
        ([3.3743529002094874e-06], "[0.0000033743529002094874]"),
        ([1e-07], "[1e-7]"),
        ([1e16, 1e21], "[10000000000000000,1e+21]"),
        ({"\uff21": 1, "😀": 2}, '{"😀":2,"\uff21":1}'),
        (["\x00\x7f"], '["\\u0000\x7f"]'),
    ],
)
def test_canonical_json_where_a_plain_sorted_dump_differs(value, text):
    assert canonical_json(value) == text.encode()


@pytest.mark.parametrize("number", [math.nan, math.inf, 2**53, 2**70])
def test_a_number_that_json_cannot_carry_has_no_digest(number):
    with pytest.raises(rfc8785.CanonicalizationError):
        canonical_json({"value": number})


def test_an_artifacts_digest_is_of_its_bytes():
    assert digest_bytes(b"abc").startswith("sha256:ba7816bf8f01cfea")
