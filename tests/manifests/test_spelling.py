import json

import pytest

from kernelfeed.manifests import parse_manifest, seal
from kernelfeed.manifests.spelling import with_utc_time
from tests.support.imports import run_manifest


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("2026-08-01 12:00:00Z", "2026-08-01T12:00:00Z"),
        ("2026-08-01T17:30:00.33+05:30", "2026-08-01T12:00:00.33Z"),
        ("2026-08-01 12:00:00.330000+00:00", "2026-08-01T12:00:00.330Z"),
        ("2026-08-01T12:00:00.330000Z", "2026-08-01T12:00:00.330000Z"),
        ("01/08/2026", "01/08/2026"),
    ],
)
def test_a_time_is_converted_only_where_it_must_and_can_be(given, meant):
    assert with_utc_time({"spec": {"observedAt": given}}) == {"spec": {"observedAt": meant}}


def test_a_whole_number_with_a_point_gives_the_same_digest():
    run = run_manifest(100)
    assert seal(parse_manifest(json.loads(run.body, parse_int=float))).digest == run.digest
    with pytest.raises(ValueError, match="valid integer"):
        parse_manifest(json.loads(run.body, parse_int=lambda digits: int(digits) + 0.5))
