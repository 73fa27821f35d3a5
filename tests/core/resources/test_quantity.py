import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from snugpack.core.resources import Quantity

SUFFIXES = ["n", "u", "m", "", "k", "M", "G", "Ki", "Mi", "Gi", "e3", "e-2"]
quantities = st.builds(
    lambda number, suffix: Quantity.parse(f"{number}{suffix}"),
    st.decimals(-(10**6), 10**6, places=3),
    st.sampled_from(SUFFIXES),
)


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        ("0.5", "500m"),
        ("1024Mi", "1Gi"),
        ("1.5Gi", "1536Mi"),
        ("2000", "2k"),
        ("12e6", "12e6"),
        ("0.1n", "1n"),
    ],
)
def test_text_is_canonical(text, canonical):
    assert str(Quantity.parse(text)) == canonical


@pytest.mark.parametrize("text", ["", "1GB", "1 Gi", "1,5", "1.2.3", "1K", "١", "1e999999999", "9" * 200])
def test_malformed_or_absurd_text_is_a_value_error(text):
    with pytest.raises(ValueError, match="quantity"):
        Quantity.parse(text)


def test_a_large_binary_amount_is_an_exact_float():
    assert float(Quantity.parse("5188205838208Ki")) == 5188205838208 * 1024


@given(quantities, quantities)
def test_arithmetic_is_exact_and_survives_text(a, b):
    assert (a + b) - b == a
    assert a * 3 == a + a + a
    assert Quantity.parse(str(a + b)).nano == a.nano + b.nano


def test_agrees_with_the_api_server(shared):
    def answer(text):
        try:
            quantity = Quantity.parse(text)
        except ValueError:
            return None
        return str(quantity), quantity.nano

    cases = json.loads((shared / "kubernetes/quantities.json").read_text())["cases"]
    expected = {c["text"]: None if c.get("error") else (c["canonical"], int(c["nano"])) for c in cases}
    assert {text: answer(text) for text in expected} == expected
