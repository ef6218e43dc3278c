from datetime import datetime

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from modelspec.core.errors import DataError

nan, inf = np.nan, np.inf


def year_of(text):
    moment = datetime.fromisoformat(text)
    start, end = datetime(moment.year, 1, 1), datetime(moment.year + 1, 1, 1)
    return moment.year + (moment - start) / (end - start)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1e-3", " +2 ", "3.", "-inf"], [0.001, 2, 3, -inf]),
        (["1", "NA", "?", "", "-", "#DIV/0!", "None"], [1, *[nan] * 6]),
        (["1,200.5", "12,34,567", "-7"], [1200.5, 1234567, -7]),
        (["1.200,5", "3", "-1,5e-3", "inf"], [1200.5, 3, -0.0015, inf]),
        (["1\u00a0200,5", "1'300", "0,125"], [1200.5, 1300, 0.125]),
        (["−3.5", "(4.5)", "5.5-", "6"], [-3.5, -4.5, -5.5, 6]),
        (["1.37kg", "2 kg", "-3kg", "0", "n/a"], [1.37, 2, -3, 0, nan]),
        (["$1,200", "-$5", "($7)", "$-8"], [1200, -5, -7, -8]),
        (["12%", "7,5 %"], [12, 7.5]),
        (["80 m2", "95 m2"], [80, 95]),
        (["TRUE", "false", ""], [1, 0, nan]),
        (["1 days 06:00:00", "36:30:00", "PT1H30M", "-1 days +23:00:00"], [30, 36.5, 1.5, -1]),
        (["06:30", "1:15:36 PM", "12:00 am", ""], [6.5, 13.26, 0, nan]),
    ],
)
def test_numbers(column, cells, values):
    assert_array_equal(column(cells), values)


@pytest.mark.parametrize(
    ("cells", "stray"),
    [
        (["1", "about 2", "3"], "about 2"),
        (["oops", "1", "3"], "oops"),
        (["0", "1", "0", "1O"], "1O"),
        (["1.5kg", "900g", "2kg"], "900g"),
        (["5k", "300", "7k"], "300"),
        (["1.5", "2,5", "3.5"], "2,5"),
        ([*map(str, range(3000)), "<5", "1"], "<5"),
        (["2024-01-01", "2024-13-01", "2024-01-03"], "2024-13-01"),
        (["13/01/2024", "01/14/2024", "15/01/2024"], "01/14/2024"),
        (["13/01/2024", "soon", "15/01/2024"], "soon"),
        (["true", "false"] * 10 + ["ture"], "ture"),
    ],
)
def test_a_stray_is_named_with_its_line(column, cells, stray):
    line = cells.index(stray) + 2
    with pytest.raises(DataError, match=f't.csv, line {line}: "{stray}" in column "v".*categories'):
        column(cells)


def test_the_ways_out_of_a_stray(read, column):
    assert read("x,y\n1,1\n2,oops\n3,3\n").column("x") == [1, 2, 3]
    cells = ["1", "lost", "-999.0"]
    assert_array_equal(column(cells, missing_marks=["Lost", -999]), [1, nan, nan])
    assert column(cells, categories="V") == cells


def test_a_comma_that_reads_both_ways_needs_evidence_or_a_setting(read, column):
    cells = ["950", "1,200"]
    with pytest.raises(DataError, match=r'line 3: "1,200".*data.decimal=comma'):
        column(cells)
    assert column(cells, decimal="comma")[1] == 1.2
    assert column(cells, thousands=",")[1] == 1200
    assert read("a;v\n0,5;1,200\n").column("v") == [1.2]
    assert read("a;v\n0.5;1,200\n").column("v") == [1200]


@pytest.mark.parametrize("text", ['a,v\n"0,5",1.200\n', "a;v\n0,5;1.200\n"])
def test_a_point_beside_decimal_commas_needs_a_setting(read, text):
    with pytest.raises(DataError, match=r'line 2: "1.200".*data.decimal=point.*thousands=point'):
        read(text).column("v")
    for setting, value in (("decimal", 1.2), ("thousands", 1200)):
        table = read(text, **{setting: "point"})
        assert (table.column("a"), table.column("v")) == ([0.5], [value])


def test_one_thousands_mark_among_many_small_numbers(read):
    with pytest.raises(DataError, match=r'line 50002: "1\.200"'):
        read("a;v\n" + "0,5;7\n" * 50_000 + "0,5;1.200\n").column("v")


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        *((cell, "2024-01-31") for cell in ("2024-01-31", "2024/1/31", "31.01.2024", "1/31/24")),
        *((cell, "2024-01-31") for cell in ("31 Jan 2024", "January 31, 2024", "31-Jan-24")),
        ("1958-03", "1958-03-01"),
        ("99/01/31", "1999-01-31"),
        ("31/01/2024 1:30 PM", "2024-01-31T13:30"),
        ("2024-01-31T13:30:00.25+02:00", "2024-01-31T11:30:00.25"),
    ],
)
def test_dates(column, cell, moment):
    assert_array_equal(column([cell, ""]), [year_of(moment), nan])


def test_the_order_of_a_date_needs_evidence_or_a_setting(column):
    cells = ["01/01/2024", "01/02/2024"]
    with pytest.raises(DataError, match=r'line 3: "01/02/2024".*data.date_order=dmy'):
        column(cells)
    assert column(cells, date_order="mdy")[1] == year_of("2024-01-02")
    assert column([*cells, "13/02/2024"])[1] == year_of("2024-02-01")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["AA", "Aa", "aa", "Aa"], ["AA", "Aa", "aa", "Aa"]),
        (["yes", "no", ""], ["yes", "no", None]),
        (["yes", "no", "maybe"], ["yes", "no", "maybe"]),
        (["very  good ", "Very Good", "Very Good", "bad"], ["Very Good"] * 3 + ["bad"]),
        (["bad", "good", "NA"], ["bad", "good", None]),
        (["1Story", "2Story", "1.5Fin", "2.5Fin"], ["1Story", "2Story", "1.5Fin", "2.5Fin"]),
        (["None", "Brick", "-"], ["None", "Brick", "-"]),
        (["EU", "NA", "AS"], ["EU", "NA", "AS"]),
        (["1st", "2nd", "3rd", "3rd"], ["1st", "2nd", "3rd", "3rd"]),
        (["3A", "3B", "4A", "4B"], ["3A", "3B", "4A", "4B"]),
        (["0-9", "10-19", "20+"], ["0-9", "10-19", "20+"]),
    ],
)
def test_categories(column, cells, values):
    assert column(cells) == values


@pytest.mark.parametrize(
    ("name", "cell", "reason"),
    [
        *((name, str, None) for name in ("x", "year", "dose", "acid", "PAID", "Heat index")),
        *((name, str, "identifier") for name in ("id", "laptop_ID", "PassengerId", "rownames")),
        ("ID", lambda i: i / 8, None),
        ("site_id", lambda i: i % 3, None),
        ("id", lambda i: f"C{i}" if i == 7 else i, "identifier"),
        ("code", lambda i: f"u{i}", "identifier"),
        ("remark", lambda i: f"seen on visit {i}", "free text"),
        ("town", lambda i: f"town {i % 10}", None),
        ("day", lambda i: f"{2000 + i}-01-01", None),
        ("k", lambda i: ("5", "5.0")[i % 2], "constant"),
        ("k", lambda i: ("a", " a")[i % 2], "constant"),
        ("k", lambda i: ("NA", "")[i % 2], "empty"),
    ],
)
def test_uninformative_columns(read, name, cell, reason):
    table = read(f"{name},y\n" + "".join(f"{cell(i)},{i}\n" for i in range(1, 41)))
    assert table.examined(name)[1] == reason
