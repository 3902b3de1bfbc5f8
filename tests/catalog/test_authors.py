import pytest

from kernelfeed.catalog.authors import author_key


@pytest.mark.parametrize("spelling", ["Zoe\u0308 Groß", "zoë groß", "ZOË GROSS", " Zoë\u00a0 Groß"])
def test_a_name_has_one_key_however_it_is_spelled(spelling):
    assert author_key(spelling) == author_key("Zoë Groß") != author_key("Zoe Groß")
