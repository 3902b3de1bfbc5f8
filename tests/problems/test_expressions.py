import pytest

from kernelfeed.problems.expressions import ExpressionError, evaluate, resolve_axes


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("a + b * 2", 15),
        ("(a + b) * 2", 22),
        ("a // b + a % b", 4),
        ("a / 2 * b", 14),
        ("-b ** 2", -16),
        ("2 ** 3 ** 2", 512),
        ("lambda - 1", 2),
    ],
)
def test_arithmetic(expression, value):
    assert evaluate(expression, {"a": 7, "b": 4, "lambda": 3}) == value


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("a / 2", "not a whole number"),
        ("a // 0", "divides by zero"),
        ("0 ** -1", "divides by zero"),
        ("c", "axis c has no value"),
        ("9 ** 9 ** 9", "exponent"),
        ("(9 ** 64) ** 64", "too large"),
        ("2 ** 53", "too large"),
        ("a(1)", "only"),
        ("a.real", "not arithmetic"),
        ("0x10", "not arithmetic"),
        ("1e3", "not arithmetic"),
        ("", "not arithmetic"),
        ("1+" * 200 + "1", "at most 200"),
    ],
)
def test_what_is_not_whole_number_arithmetic_is_refused(expression, cause):
    with pytest.raises(ExpressionError, match=cause):
        evaluate(expression, {"a": 7})


def test_axes_may_depend_on_each_other_in_any_order():
    assert resolve_axes({"a": 2}, {"c": "b * b", "b": "a + 1"}) == {"a": 2, "b": 3, "c": 9}


def test_a_cycle_is_named():
    with pytest.raises(ExpressionError, match="depend on each other"):
        resolve_axes({}, {"a": "b", "b": "a"})
