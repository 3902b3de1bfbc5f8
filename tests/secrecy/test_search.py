import base64
import json
from urllib.parse import quote

import pytest

from tests.secrecy.planting import leaks, new_secret

SECRET = f"{new_secret()}/+"


@pytest.mark.parametrize(
    "written",
    [
        json.dumps({"cause": SECRET}),
        f"invalid port: {SECRET[7:23]}",
        quote(SECRET, safe=""),
        *(base64.b64encode(f"{user}:{SECRET}".encode()) for user in ("a", "ab", "abc")),
    ],
    ids=["whole", "in part", "escaped", "base64 1", "base64 2", "base64 3"],
)
def test_the_search_finds_a_secret(written):
    planted = {"this": SECRET, "another": new_secret()}
    assert leaks(planted, {"a log": written, "a page": "clean"}) == {("this", "a log")}
