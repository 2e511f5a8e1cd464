import pandas as pd
import pytest

from afa_lib.your_data.tables.payoff_tables import read_payoff_table

OUTCOMES = ["left", "stayed"]


def read(tmp_path, text, outcomes=OUTCOMES, encoding="utf-8"):
    (tmp_path / "payoffs.csv").write_bytes(text.encode(encoding))
    return read_payoff_table(tmp_path / "payoffs.csv", outcomes)


@pytest.mark.parametrize(
    "text",
    [
        "action,left,stayed,cost\ncall,1200.5,-2,5\nnone,0,0,0\n",
        ',Stayed,LEFT ,Cost\r\ncall,(2),"$1,200.50",$5\r\n\r\nnone,0,0,0',
        "Unsere Auszahlungen;;;\n;;;\nAktion;left;stayed;cost\ncall;1.200,50 €;-2 €;5 €\nnone;0;0;0\n",
        "cost,stayed,left,what to do\n5,-2,1200.5,call\n0,0,0,none\n",
        "none,call,status\n0,1200.5,left\n0,-2,stayed\n0,5,cost\n",
        "outcome,call,none\nleft,1200.5,0\nstayed,-2,0\ncost,5,0\n",
        "action\tleft\tstayed\tcost\tnote\ncall\t1200.5\t-2\t5\tby phone\nnone\t0\t0\t0\t\n",
        "Payoffs\n\noutcome,call,none,why\nleft,1200.5,0,lost\nstayed,-2,0,\ncost,5,0,\n\nSource: us",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_a_table_as_people_save_it_gives_the_same_payoffs(tmp_path, text, encoding):
    terms = read(tmp_path, text, encoding=encoding)
    assert terms.payoffs.to_dict("index") == {
        "call": {"left": 1200.5, "stayed": -2},
        "none": {"left": 0, "stayed": 0},
    }
    assert terms.costs.to_dict() == {"call": 5, "none": 0}


@pytest.mark.parametrize(
    "text",
    [
        "action,0,1\ncall,0,1\nwait,3,0\n",
        "Our payoffs,,\n,1.0,0.0\ncall,1,0\nwait,0,3\n",
        "churn,call,wait\n0,0,3\n1,1,0\n",
    ],
)
def test_outcomes_may_be_numbers(tmp_path, text):
    terms = read(tmp_path, text, ["0", "1"])
    assert terms.payoffs.to_dict("index") == {"call": {"0": 0, "1": 1}, "wait": {"0": 3, "1": 0}}
    assert terms.costs.tolist() == [0, 0]


def test_a_workbook_with_true_and_false(tmp_path):
    frame = pd.DataFrame({True: [0.3, 0], False: [-1, 0]}, index=["call", "wait"])
    frame.to_excel(tmp_path / "payoffs.xlsx", startrow=2, startcol=1)
    terms = read_payoff_table(tmp_path / "payoffs.xlsx", ["true", "false"])
    assert terms.payoffs.loc["call"].to_dict() == {"true": 0.3, "false": -1}


def test_the_corner_settles_a_table_with_outcomes_on_both_sides(tmp_path):
    body = ",left,stayed\nleft,1,2\nstayed,3,4\n"
    assert read(tmp_path, "Action" + body).payoffs.loc["left", "stayed"] == 2
    assert read(tmp_path, "outcome" + body).payoffs.loc["left", "stayed"] == 3
    with pytest.raises(ValueError, match="top left cell"):
        read(tmp_path, body)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("action,left,stays\ncall,1,2\nwait,0,0", "lacks the outcome 'stayed'"),
        ("action,left,stayed,price\ncall,1,2,5\nwait,0,0,0", "'price' is not one of.*call it cost"),
        ("action,left,stayed\ncall,1,\nwait,0,0", "action 'call', 'stayed': '' is not a number"),
        ("action,left,stayed,cost\ncall,1,2,five\nwait,0,0,none", "'cost': 'five' is not a number"),
        ("action,left,stayed\ncall,5 k,2\nwait,0,0", "'5 k' has a unit"),
        ("action,left,stayed\ncall,$5,€2\nwait,0,0", "one currency"),
        ('action,left,stayed\ncall,"1,200",2\nwait,0,0', "could be 1200 or 1.2"),
        ("action,left,stayed\ncall,1,2\nCall,0,0", "action 'Call' appears twice"),
        ("action,left,stayed\ncall,1,2", "two actions"),
        ("action,left,stayed,cost\ncall,1,2,-5\nwait,0,0,0", "cost of 'call' is negative"),
        ("action,left,stayed\ncall,1,5,2\nwait,0,0\nmail,1,1", "'' is not one of the table's outcomes"),
        ("action,left,stayed\ncall,1,2\n,0,0", "each action needs a name"),
    ],
)
def test_a_bad_table_names_its_file_and_fault(tmp_path, text, message):
    with pytest.raises(ValueError, match=f"payoffs.csv: .*{message}"):
        read(tmp_path, text)


def test_an_action_without_payoffs_is_left_out_by_name(tmp_path):
    terms = read(tmp_path, "outcome,call,mail,wait\nleft,1,2,\nstayed,0,0,")
    assert list(terms.payoffs.index) == ["call", "mail"] and "'wait'" in terms.notices[0]
