from tests.compatibility.interface import promises, recorded


def test_nothing_public_is_removed_or_changed():
    assert sorted(recorded() - promises()) == []


def test_everything_public_is_recorded():
    unrecorded = sorted(promises() - recorded())
    assert unrecorded == [], "run `python -m tests.compatibility.interface`"
