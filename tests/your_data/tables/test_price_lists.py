import math

import pytest

from afa_lib.your_data.campaign.prices import as_stored, by_cell
from afa_lib.your_data.settings import Settings
from afa_lib.your_data.tables.price_lists import read_prices
from afa_lib.your_data.tables.reading import read_file


@pytest.fixture
def prices(tmp_path):
    def prices(costs, table="id,income,age,x\n007,,,1\n012,5,,2\n"):
        (tmp_path / "table.csv").write_text(table)
        if "\n" in costs:
            (tmp_path / "prices.csv").write_text(costs, encoding="utf-8")
            costs = tmp_path / "prices.csv"
        settings = Settings.parse({"costs": costs})
        reading = read_file(tmp_path / "table.csv", settings)
        return by_cell(as_stored(read_prices(settings.costs, reading)), reading.table)

    return prices


@pytest.mark.parametrize("costs", ["2.5", "2,5", "$2.50"])
def test_one_price(prices, costs):
    assert (prices(costs) == 2.5).all(axis=None)


@pytest.mark.parametrize(
    "costs",
    [
        "income=2.5,age=1",
        " Income = 2,5 ; age=1",
        "income=2,5,age=1",
        "column,price\nincome,2.5\nage,1\n",
        "income;2,50 €\nage;1,00 €\n",
        "Our prices\n\nwhat,how,price\nincome,by phone,2.5\nage,by post,1\nx,,\nTotal,,3.5\n",
        "age,income\n1,2.5\n",
    ],
)
def test_prices_per_column(prices, costs):
    assert prices(costs).loc["007"].to_dict() == {"income": 2.5, "age": 1, "x": math.inf}


@pytest.mark.parametrize("costs", ["income=inf,*=0", "income,inf\n*,0\n", "income,*\ninf,0\n"])
def test_a_star_stands_for_the_other_columns(prices, costs):
    assert prices(costs).loc["007"].to_dict() == {"income": math.inf, "age": 0, "x": 0}


def test_a_star_stands_for_the_other_columns_of_each_row(prices):
    costs = prices("id,income,*\n007,5,1\n012,6,2\n")
    assert costs.to_dict("list") == {"income": [5, 6], "age": [1, 2], "x": [1, 2]}


def test_prices_per_cell_go_by_label(prices):
    costs = prices("age;id;income\n3;12;\n1,5;7;not for sale\n9;99;9\n")
    assert costs["age"].to_dict() == {"007": 1.5, "012": 3}
    assert costs.loc["007", "income"] == math.inf


def test_a_space_may_stand_for_an_underscore(prices):
    costs = prices("Customer Id,Net Pay\n1,4\n2,5\n", table="customer_id,net_pay\n1,\n2,3\n")
    assert costs["net_pay"].to_dict() == {1: 4, 2: 5}


def test_prices_per_cell_without_identifiers_go_by_position(prices):
    table = "a,b\n,1\n2,2\n3,\n"
    with pytest.raises(ValueError, match="Write inf on a line"):
        prices("a,b\n1,\n,\n,4\n", table)
    costs = prices("a,b\n1,\ninf,\n,4\n", table)
    assert (costs.iloc[0, 0], costs.iloc[2, 1]) == (1, 4)


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        ("incme=1", "no column 'incme'"),
        ("column,price\nincme,9\n*,1\n", "no column 'incme'"),
        ("id,income,age\n", "no row"),
        ("income=-1", "income=-1.*negative"),
        ("income=1,income=2", "two prices"),
        ("income=cheap", "'cheap' is not a number"),
        ("1.500", "write 1500 or 1.5"),
        ("column,price\nincome,$1\nage,€1\n", "'age'.*currency"),
        ("column,price\nincome,5 k\nage,1\n", "'income': '5 k' has a unit"),
        ("column,price\nincome,5%\nage,1\n", "'income': '5%' has a unit"),
        ("column,old,new\nincome,1,2\nage,1,2\n", "2 columns of numbers"),
        ("income,age\n1,2\n3,4\n", "need the column 'id'"),
        ("id,income,age\n007,1,2\n007,3,4\n", "line 3.*repeated"),
    ],
)
def test_bad_prices_are_refused_by_name(prices, costs, message):
    with pytest.raises(ValueError, match=message):
        prices(costs)
