from datetime import UTC, datetime

import pytest

from kernelfeed.infra.retries import retry_after


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("7", 7),
        ("0.25", 0.25),
        ("Fri, 01 May 2026 00:02:00 GMT", 120),
        ("Fri May  1 00:02:00 2026", 120),
        ("999999999", 3600),
        ("inf", 3600),
        *((nonsense, 0) for nonsense in (None, "", "-1", "nan", "soon", "1 Jan 1999 00:00 GMT")),
    ],
)
def test_retry_after_is_a_number_or_a_date(header, seconds):
    assert retry_after(header, datetime(2026, 5, 1, tzinfo=UTC), longest=3600) == seconds
