import os
import tracemalloc
from contextlib import contextmanager

import pytest

# pydantic's JSON parser has this limit built in.
PARSER_DEPTH = 200

heavy = pytest.mark.skipif(not os.environ.get("HEAVY_TRIALS"), reason="needs HEAVY_TRIALS=1")


@contextmanager
def holding_less_than(limit):
    """A refusal that comes only after all of a bomb was expanded protects nothing."""
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < limit
    finally:
        tracemalloc.stop()


def bound(model, field, keyword):
    """A field's `maxLength`, `maxItems` or `maximum`, as validation applies it."""
    schema = model.model_json_schema(by_alias=False)["properties"][field]
    return schema.get("anyOf", [schema])[0][keyword]
