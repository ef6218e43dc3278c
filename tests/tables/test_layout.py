import pytest

from modelspec.core.errors import ConfigError, DataError

FORMS = {
    "clean": ("x,y\n1,2.5\n3,4.5\n", [2, 3]),
    "byte-order mark": ("\ufeffx,y\n1,2.5\n3,4.5", [2, 3]),
    "old Mac line ends": ("x,y\r1,2.5\r3,4.5\r", [2, 3]),
    "semicolons": ("x;y\n1;2,5\n3;4,5\n", [2, 3]),
    "pipes": ("x|y\n1|2.5\n3|4.5\n", [2, 3]),
    "aligned": ("  x    y\n  1  2.5 \n  3\t4.5\n", [2, 3]),
    "spaces and decimal commas": ("x y\n1 2,5\n3 4,5\n", [2, 3]),
    "spaces before quotes": ('x , "y"\n1, "2,5"\n3, "4,5"\n', [2, 3]),
    "announced separator": ("sep=;\nx;y\n1;2.5\n3;4.5\n", [3, 4]),
    "title": ("Trial 7, by Ann, in May\n\nx,y\n1,2.5\n3,4.5\n", [4, 5]),
    "padded title": ("Trial,\n,\nx,y\n1,2.5\n3,4.5\n,\n", [4, 5]),
    "export details": ("Exported,2024-05-01\nRows,2\n\nx,y\n1,2.5\n3,4.5\n", [5, 6]),
    "comments": ("# it's \"odd\nx,y\n1,2.5\n# 7,8\n\n3,4.5\n", [3, 6]),
    "commented header": ("# made by NumPy\n# x y\n1 2.5\n3 4.5\n", [3, 4]),
    "units": ("x,y\nm,kg\n1,2.5\n3,4.5\n", [3, 4]),
    "one unit": ("x,y\n,$\n1,2.5\n3,4.5\n", [3, 4]),
    "footer": ("x,y\n1,2.5\n3,4.5\n\nSource: Ann\n", [2, 3]),
    "padded footer": ("x,y\n1,2.5\n3,4.5\nSource: Ann,\n", [2, 3]),
    "totals": ("x,y\n1,2.5\n3,4.5\nTotal,7\n", [2, 3]),
    "spare separators": ("x,y\n1,2.5,\n3,4.5,\n", [2, 3]),
    "one spare separator": ("x,y\n1,2.5,,\n3,4.5\n", [2, 3]),
    "pandas index": (",x,y\n0,1,2.5\n1,3,4.5\n", [2, 3]),
    "pandas index saved twice": (",Unnamed: 0,x,y\n0,0,1,2.5\n1,1,3,4.5\n", [2, 3]),
    "two rows of units": ("x,y\nm,kg\nSmp,Avg\n1,2.5\n3,4.5\n", [4, 5]),
    "a summary below": ("x,y\n1,2.5\n3,4.5\n\nMax,4.5\n", [2, 3]),
    "a quote in prose": ('A high "gain\n% x y\n1 2.5*\n3 4.5# late\n', [3, 4]),
    "ruled": ("x    y\n---- ----\n1  2.5\n3  4.5\n", [3, 4]),
    "tagged header": ("Line:  y = a + b * x\na  1.0  0.1\n\nData:  x  y\n1 2.5\n3 4.5\n", [5, 6]),
    "a remark in the last row": ("x y\n1 2.5\n3 4.5 not checked\n", [2, 3]),
    "a closing line": ("x;y\n1;2.5\n3;4.5\nStopped by user\n\x1a", [2, 3]),
    "fenced": ("```csv\nx,y\n1,2.5\n3,4.5\n```\n", [3, 4]),
    "R write.table": ('"x" "y"\n"a b" 1 2.5\n"c" 3 4.5\n', [2, 3]),
}


@pytest.mark.parametrize("mentions", [(), ("y",), ("Y ", "log(x)"), ("why",)])
@pytest.mark.parametrize("form", FORMS)
def test_the_table_is_found(read, form, mentions):
    text, lines = FORMS[form]
    table = read(text, *mentions)
    assert table.names == ["x", "y"]
    assert table.column("x") == [1, 3]
    assert table.column("Y") == [2.5, 4.5]
    assert table.lines.tolist() == lines


def test_only_assumptions_are_noted(read):
    clean = read("x,y,c\n1,2.125,a\n3,4.500,b\n")
    assert [clean.column(name)[0] for name in clean.names] == [1, 2.125, "a"]
    assert clean.notes == []
    assert read("Trial\nx;y\n1;2\n3;4\nTotal;6\n").notes == [
        "separated by semicolons",
        "line 1 skipped as a title or comments",
        "line 5 skipped as totals or notes",
    ]


@pytest.mark.parametrize("mentions", [(), ("x1",)])
@pytest.mark.parametrize("text", ["1,5;2\n3,5;4\n", "# my data\n1.5,2\n3.5,4\n"])
def test_columns_with_no_header_are_numbered(read, text, mentions):
    table = read(text, *mentions)
    assert table.names == ["x0", "x1"]
    assert table.column("x0") == [1.5, 3.5]


def test_names_that_are_numbers_need_a_mention_or_the_setting(read):
    text = "2020,2021\n1,2\n3,4\n"
    assert read(text).names == ["x0", "x1"]
    for table in (read(text, "2021"), read(text, header=1), read(text, header=True)):
        assert table.column("2021") == [2, 4]
    assert len(read("a,b\nc,d\n", header=False).lines) == 2


def test_a_unit_in_brackets_belongs_to_its_name(read):
    assert read("Time (s)  Force [N]\n1  2\n3  4\n").names == ["Time (s)", "Force [N]"]


def test_a_stray_in_the_last_row_is_no_note(read):
    with pytest.raises(DataError, match='line 4: "oops"'):
        read("x,y\n1,2\n3,4\noops,5\n").column("x")


def test_one_column(read):
    assert read("unit price\n1,5\n2,5\n", "unit price").column("unit price") == [1.5, 2.5]
    assert read("unit price\n1.5\n2.5\n").names == ["unit price"]


def test_a_sparse_first_row_is_kept(read):
    assert read("a,b,c,d\n,,,1\nk,2,3,4\nl,5,6,7\n").lines.tolist() == [2, 3, 4]
    assert read(",,,1\nk,2,3,4\nl,5,6,7\n").lines.tolist() == [1, 2, 3]


def test_lines_count_the_breaks_inside_cells(read):
    assert read('c,y\n"a\n\nb",1\n5" nail,2\n\nc,3\n').lines.tolist() == [2, 5, 7]


def test_an_unnamed_column_of_dates_is_kept(read):
    assert read(",y\n2024-01-01,1\n2024-01-02,2\n").names == ["x0", "y"]


def test_twin_names_are_told_apart_unless_asked_for(read):
    text = "a,a,y\n1,2,3\n"
    assert read(text, "y").column("a_2") == [2]
    with pytest.raises(DataError, match='2 columns are named "a"'):
        read(text, "a")


def test_a_misspelt_name_does_not_hide_the_header(read):
    assert read("age;strength\n1;2\n", "strenght").names == ["age", "strength"]


@pytest.mark.parametrize("mentions", [(), ("y",)])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("x,y\n", "no rows"),
        ("x,y,z\n1,2,3\n4,5\n6,7,8\n", "line 3: the other rows have 3 cells, but this has 2"),
        ("x,y,z\n1,2,3\n6,7,8\n4,5", "line 4: .* this has 2"),
        ("c,d,x,y\na,b,1,2\ne,b,3,4\nf,b,5", "line 4: .* this has 3"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "line 3: .* this has 3"),
        ("x,y,c\n1,2,a\n3,4,b, c\n5,6,d\n", "line 3: .* this has 4"),
        ("x,y\n1,2,5\n3,4,5\n", "line 1: the header has 2 names"),
        ("y,cost, net\n1.5,2\n3.5,4\n", "line 1: the header has 3 names"),
        ('x,y\n1,2\n3,"a\n5,6\n', "line 3: a quote opens"),
        (bytes(range(256)) * 9, "not text|binary"),
        (bytes(range(64)) * 9, "not text|binary"),
        (b"PAR1 cut short", "cannot be read"),
    ],
)
def test_a_broken_file_is_refused(read, content, message, mentions):
    with pytest.raises(DataError, match=message):
        read(content, *mentions)


@pytest.mark.parametrize(
    "settings",
    [
        {"separator": "commas"},
        {"encoding": "klingon"},
        {"decimal": ",", "thousands": "comma"},
        {"lines": "9-2"},
    ],
)
def test_bad_settings_are_named(read, settings):
    with pytest.raises(ConfigError, match=f"data.{list(settings)[-1]}: got"):
        read("x\n1\n", **settings)


def test_a_recording_with_a_long_preamble_and_a_name_with_no_cells(read):
    preamble = "".join(f"Gain {k}\t{k},5\n" for k in range(300))
    rows = "".join(f"\t{k},250\t{2 * k},5" + "\tcheck" * (k == 4) + "\n" for k in range(9))
    table = read(f"{preamble}Unit\tN\tmm\t\nAt\tForce\tTravel\tRemark\n{rows}", "Travel")
    assert table.column("Force") == [k + 0.25 for k in range(9)]
    assert table.column("Remark") == [None] * 4 + ["check"] + [None] * 4


@pytest.mark.parametrize("remarked", [1, 4])
def test_remarks_after_few_rows_or_most(read, remarked):
    rows = "".join(
        f" {k}  {2 * k}" + "  Provisional" * (k >= 5 - remarked) + "\n" for k in range(5)
    )
    table = read(f"Station 7\n x  y\n{rows}", "y")
    assert (table.names, table.column("y")) == (["x", "y"], [0, 2, 4, 6, 8])


TWO_TABLES = "x,y\n1,2\n3,4\n\nx,y\n5,6\n7,8\n9,10\n\na,b,c\n1,1,1\n"


@pytest.mark.parametrize(
    ("lines", "y"), [("1-3", [2, 4]), ([5, 8], [6, 8, 10]), ("7-8", [8, 10]), ([3, 3], [4])]
)
def test_the_lines_choose_among_tables(read, lines, y):
    assert read(TWO_TABLES, "y", lines=lines).column("y") == y


@pytest.mark.parametrize("text", [TWO_TABLES, TWO_TABLES.partition("\n\na")[0]])
def test_a_second_table_is_never_dropped_or_joined_unasked(read, text):
    with pytest.raises(DataError, match=r"data\.lines"):
        read(text, "y").column("y")


def test_lines_far_down_a_file_of_many_pieces(read, monkeypatch):
    monkeypatch.setattr("modelspec.tables.text.PIECE", 500)
    text = "x,y\n" + "".join(f"{k},{k}\n" for k in range(2, 5000))
    assert read(text, "y", lines="4000-4200").column("y") == list(range(4000, 4201))
