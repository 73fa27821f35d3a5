from fractions import Fraction

import pytest

from snugpack.core.errors import InputError
from snugpack.readers.tables import read_table


@pytest.fixture
def prices(tmp_path):
    def read(text):
        (tmp_path / "t.csv").write_bytes(text.encode())
        rows = read_table(tmp_path / "t.csv", ["name", "unit_price|cost"]).rows
        return {row.text("name"): row.number("unit_price") for row in rows}

    return read


@pytest.mark.parametrize(
    "text",
    [
        "name,unit_price\nsmall,0.096\nlarge,1234.5\n",
        "\ufeffPrices, 2026\r\n\r\nName;Unit Price\r\nsmall;0,096\r\n;\r\nlarge;1.234,50\r\n",
        'sep=,\nNAME,UNIT-PRICE,\n small , $0.096,\nlarge,"$1,234.50",\n',
        "unitPrice\tname\n# checked\n9.6e-2\tsmall\n1 234.5\tlarge",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(prices, text):
    assert prices(text) == {"small": Fraction("0.096"), "large": Fraction("1234.5")}


def test_another_number_in_the_file_settles_what_a_comma_means(prices):
    assert prices("name;unit_price\na;1,536\nb;0,5")["a"] == Fraction("1.536")
    assert prices("name;unit_price\na;1,536\nb;0.5")["a"] == 1536


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name;unit_price\na;1,536", r"line 2: unit_price: '1,536' could be 1\.536 or 1536"),
        ("name,unit_price\na,0,5", "line 2: 3 cells under 2 headings"),
        ("name,unit_price\n\na,nan", "line 3: unit_price: 'nan' is not a number"),
        ("name,prize\na,1", "no header row with the columns: unit_price"),
        ("name,cost,Name\na,1,b", "two columns named"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(prices, text, message):
    with pytest.raises(InputError, match=message):
        prices(text)
