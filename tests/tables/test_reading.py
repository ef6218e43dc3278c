import bz2
import csv
import gzip
import io
import json
import lzma
import subprocess
import sys
import zipfile
from calendar import isleap
from contextlib import nullcontext
from datetime import date, time

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from modelspec.core.errors import ConfigError, DataError
from modelspec.tables import Dialect, read_table, read_tables
from modelspec.tables.origin import Origin
from modelspec.tables.percents import percent_cells


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("t.csv", data)
    return buffer.getvalue()


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


def save_workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)


PACKERS = {".txt": bytes, ".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}
PACKERS |= {".zip": zipped, ".zst": zstd}
NAMES = ["größe", "price (€), net", "day", "sold", "kind"]
LABELS = ["Café", "a, b", 'the "best"', "x;y", "two words", None]


def tables(numbers):
    row = st.tuples(
        numbers,
        st.none() | st.integers(-(10**9), 10**9).map(lambda cents: cents / 100),
        st.dates(date(1900, 3, 1), date(2200, 1, 1)),
        st.booleans(),
        st.sampled_from(LABELS),
    )
    return st.lists(row, max_size=12).map(
        lambda rows: [(0.5, 1.25, date(2024, 1, 2), True, "a"), *rows]
    )


def assert_holds(table, rows):
    assert table.names == NAMES
    size, price, days, sold, kind = zip(*rows, strict=True)
    for name, values in zip(NAMES, (size, price, None, sold), strict=False):
        if values:
            assert_array_equal(table.column(name), np.array(values, dtype=float))
    years = [d.year + (d.timetuple().tm_yday - 1) / (365 + isleap(d.year)) for d in days]
    assert_allclose(table.column("day"), years, rtol=1e-15)
    assert table.column("kind") == list(kind)


@settings(max_examples=100)
@given(
    rows=tables(st.floats(allow_nan=False)),
    separator=st.sampled_from(",;\t| "),
    marks=st.sampled_from([(".", ""), (".", ","), (",", ""), (",", "."), (",", "\u00a0")]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    suffix=st.sampled_from(list(PACKERS)),
    title=st.sampled_from(["", "Sales in 2024\n\n", "# a, b; c\n"]),
    ending=st.sampled_from(["\n", "\r\n"]),
    mentions=st.sampled_from([(), ("GRÖSSE",), ("price (€), net", "log(größe)")]),
)
def test_text_reads_back(
    tmp_path_factory, opened, rows, separator, marks, encoding, suffix, title, ending, mentions
):
    local = str.maketrans({".": marks[0], ",": marks[1]})
    writer = csv.writer(text := io.StringIO(), delimiter=separator, lineterminator=ending)
    writer.writerow(NAMES)
    for size, price, day, sold, kind in rows:
        price = "NA" if price is None else f"{price:,.2f}€".translate(local)
        writer.writerow([repr(size).translate(local), price, day, sold, kind or "NA"])
    path = tmp_path_factory.getbasetemp() / f"any{suffix}"
    path.write_bytes(PACKERS[suffix]((title + text.getvalue()).encode(encoding)))
    table = opened(path, *mentions)
    assert_holds(table, rows)
    assert table.lines[0] == title.count("\n") + 2


@given(rows=tables(st.integers(-(10**6), 10**6).map(lambda n: n / 1000)))
def test_workbooks_and_parquet_read_back(tmp_path_factory, opened, rows):
    folder = tmp_path_factory.getbasetemp()
    save_workbook(folder / "t.xlsx", data=[[], ["Sales"], NAMES, *rows])
    pd.DataFrame(rows, columns=NAMES, index=[7] * len(rows)).to_parquet(folder / "t.parquet")
    for name, first in (("t.xlsx", 4), ("t.parquet", 1)):
        table = opened(folder / name)
        assert_holds(table, rows)
        assert table.lines[0] == first


def test_the_sheet_is_found_by_mention_or_setting(tmp_path, opened):
    path = tmp_path / "t.xlsx"
    save_workbook(path, old=[["a", "b"], [1, 2]], new=[["at", "y"], [time(6, 30), 4]])
    assert opened(path, "y").column("at") == [6.5]
    assert opened(path, sheet="NEW").names == ["at", "y"]
    assert opened(path, sheet=2).names == ["a", "b"]
    with pytest.raises(DataError, match='Did you mean "new"'):
        opened(path, sheet="neww")


def test_a_hidden_sheet_is_read_only_by_name(tmp_path, opened):
    save_workbook(path := tmp_path / "t.xlsx", old=[["x", "y"], [1, 2]], new=[["x", "y"], [1, 9]])
    book = openpyxl.load_workbook(path)
    book["old"].sheet_state = "hidden"
    book.save(path)
    assert (opened(path, "y").column("y"), opened(path, sheet="old").column("y")) == ([9], [2])


def test_merged_cells_hold_for_all_their_rows(tmp_path, opened):
    flat = pd.DataFrame({"site": [*"aaabbb"], "rep": [1, 1, 2, 1, 1, 2], "y": np.arange(6) / 2})
    flat.assign(k=range(6)).set_index(["site", "rep", "k"]).to_excel(tmp_path / "t.xlsx")
    table = opened(tmp_path / "t.xlsx", "y")
    assert {name: table.column(name) for name in flat} == flat.to_dict("list")


@pytest.mark.parametrize(
    ("form", "shown"), [("0%", [7, 12.345]), ("0.0%;[Red]-0.0%", [7, 12.345]), ('0"%"', None)]
)
def test_a_percent_cell_is_the_number_that_it_shows(tmp_path, opened, form, shown):
    book = openpyxl.Workbook()
    for row, value in enumerate(["share", 0.07, 0.12345], 3):
        book.active.cell(row, 2, value).number_format = form
    book.save(tmp_path / "t.xlsx")
    old = xlwt.Workbook()
    sheet = old.add_sheet("one")
    for row, value in enumerate(["share", 0.07, 0.12345], 2):
        sheet.write(row, 1, value, xlwt.easyxf(num_format_str=form))
    old.save(tmp_path / "t.xls")
    for name in ("t.xlsx", "t.xls"):
        assert opened(tmp_path / name).column("share") == (shown or [0.07, 0.12345])


def test_percent_cells_of_an_open_document_are_found_among_repeated_ones(tmp_path, opened):
    def cell(kind, value, repeats=1):
        stored = f'office:{"string-" * (kind == "string")}value="{value}"'
        counted = f'table:number-columns-repeated="{repeats}"'
        return (
            f'<table:table-cell office:value-type="{kind}" {stored} {counted}></table:table-cell>'
        )

    def row(*cells, repeats=1):
        counted = f'table:number-rows-repeated="{repeats}"'
        return f"<table:table-row {counted}>{''.join(cells)}</table:table-row>"

    rows = (
        row(*(cell("string", name) for name in "abc")),
        row(cell("float", 0.5, 2), cell("percentage", 0.07), repeats=2),
        row(cell("float", 0.25), cell("float", 2), cell("percentage", 0.125)),
    )
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table")
    )
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        table = f'<table:table table:name="one">{"".join(rows)}</table:table>'
        archive.writestr("content.xml", f"<office:body {spaces}>{table}</office:body>")
    table = opened(tmp_path / "t.ods")
    assert [table.column(name) for name in "bc"] == [[0.5, 0.5, 2], [7, 7, 12.5]]


@pytest.mark.parametrize(
    ("number", "custom", "is_refused"),
    [(9, "", True), (164, "0.0 %", True), (164, '0"%"', False), (2, "", False)],
)
def test_a_binary_workbook_with_a_percent_format_is_refused(tmp_path, number, custom, is_refused):
    style = b"\x2f\x10\0\0" + number.to_bytes(2, "little") + bytes(12)
    with zipfile.ZipFile(path := tmp_path / "t.xlsb", "w") as archive:
        archive.writestr("xl/styles.bin", custom.encode("utf-16-le") + style)
    with pytest.raises(DataError, match="as xlsx") if is_refused else nullcontext():
        assert not percent_cells(path, "one", Origin(path.name))


def test_an_accent_far_down_decides_the_encoding(read):
    assert read(("c,y\n" + "a,1\n" * 300_000 + "é,2\n").encode("cp1252")).column("c")[-1] == "é"
    assert read("имя,y\nа,1\n".encode("cp1251"), encoding="cp1251").names == ["имя", "y"]


def test_chunks_read_as_the_whole_does(tmp_path, monkeypatch, opened):
    path = tmp_path / "t.csv"
    rows = [f'{i},125;"two\nlines";0{i % 9 + 1}/02/2024\n' for i in range(1, 200)]
    path.write_text("v;c;d\n0,5;Two lines;13/02/2024\n" + "".join(rows) + "Source: Ann\n")
    whole = opened(path)
    monkeypatch.setattr("modelspec.tables.text.PIECE", 333)
    chunks = list(read_tables(path, Dialect(), rows=7))
    assert max(map(len, chunks)) == 7
    assert np.concatenate([chunk.lines for chunk in chunks]).tolist() == [2, *range(3, 400, 2)]
    for name in ("v", "d"):
        reading = {name: whole.examined(name)[0].but(date_order=None)}
        parts = [chunk.read(reading).columns[name] for chunk in chunks]
        assert np.concatenate(parts).tolist() == whole.column(name)


def save_parts(folder, **parts):
    for name, columns in parts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), folder / name)


def test_a_folder_has_the_rows_that_pyarrow_lists(tmp_path, opened):
    parts = {"a.parquet": [1], "000_0": [2.5], "_temporary/a.parquet": [9], ".b.parquet": [9]}
    save_parts(tmp_path, **{name: {"y": y} for name, y in parts.items()})
    (tmp_path / "README.md").write_text("about")
    assert opened(tmp_path).column("y") == [2.5, 1]
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(DataError, match="_delta_log"):
        opened(tmp_path)


def test_parts_that_differ_are_unified(tmp_path, opened):
    first = {"y": [1], "year": [2020], "kind": pa.array(["a"]).dictionary_encode(), "new": [None]}
    parts = {"year=2020/site=a%20b/p": first, "year=2021/site=c/p": {"y": [2.5], "kind": ["b"]}}
    save_parts(tmp_path, **parts)
    table = opened(tmp_path)
    found = [table.column(name) for name in ("y", "year", "site", "kind")]
    assert found == [[1, 2.5], [2020, 2021], ["a b", "c"], ["a", "b"]]
    save_parts(tmp_path, other={"z": [1]})
    with pytest.raises(DataError, match="different columns"):
        opened(tmp_path)


def test_a_damaged_part_is_never_skipped(tmp_path, opened):
    save_parts(tmp_path, a={"y": [1]})
    (tmp_path / "b").write_bytes((tmp_path / "a").read_bytes()[:-20])
    with pytest.raises(DataError, match="cannot be read"):
        opened(tmp_path)


def test_a_wrong_path(tmp_path):
    (tmp_path / "cars.csv").touch()
    with pytest.raises(DataError, match=r'no such file. Did you mean "cars.csv"'):
        read_table(tmp_path / "car.csv", Dialect())
    with pytest.raises(DataError, match="folder with no Parquet files"):
        read_table(tmp_path, Dialect())


@pytest.mark.parametrize("suffix", [".txt", ".zst", ".zip"])
def test_text_too_large_for_memory_is_refused(read, monkeypatch, suffix):
    monkeypatch.setattr("modelspec.core.limits.free_memory", lambda: 50e6)
    with pytest.raises(ConfigError, match=r"Reading t\.\w+ needs .* Parquet"):
        read(PACKERS[suffix](b"1.5,2.5\n" * 5_000_000), name=f"t{suffix}")


@pytest.mark.parametrize(
    ("limit", "content", "message"),
    [
        ({}, b"x,y\n1,2\n" + b"1" * 2_000_002, "longer than the limit of 2,000,000"),
        ({}, b"1," * 50_000 + b"1", "50,001 columns, and the limit is 50,000"),
        ({"text.MAX_LINES": 100}, b"1,2\n" * 101, "the limit is 100 lines"),
        ({"origin.MAX_UNPACKED": 1e3}, b"1,2\n" * 300, "unpacks to over"),
    ],
    ids=["line", "columns", "lines", "unpacked"],
)
def test_text_past_a_limit_is_refused(read, monkeypatch, limit, content, message):
    for name, value in limit.items():
        monkeypatch.setattr(f"modelspec.tables.{name}", value)
    with pytest.raises(DataError, match=message):
        read(gzip.compress(content), name="t.gz")


@pytest.mark.parametrize("suffix", list(PACKERS)[1:])
def test_a_packed_file_that_is_cut_short_is_refused(read, suffix):
    packed = PACKERS[suffix]("".join(f"{k},{k * k}\n" for k in range(2000)).encode())
    with pytest.raises(DataError, match="cannot be read"):
        read(packed[:-40], name=f"t{suffix}")


def test_importing_loads_no_file_library():
    code = "import sys, modelspec.tables; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pandas", "pyarrow", "python_calamine", "charset_normalizer"} & set(loaded)


@pytest.mark.parametrize(
    "file",
    [
        *("Consumo_cerveja.csv", "auto-mpg.data", "co2_mm_mlo.csv"),
        *("ENB2012_data.xlsx", "laptop_price.csv", "Hitters.csv"),
    ],
)
def test_wild_files_give_the_known_coefficients(reference, opened, file):
    known = json.loads((reference / "wild/expected.json").read_text())[file]
    names = [known["target"], *known["predictors"]]
    if not known["has_header"]:
        names = [f"x{known['columns'].index(name)}" for name in names]
    table = opened(
        reference / "wild" / file, *names, decimal="point" if "Consumo" in file else None
    )
    values = np.column_stack([*map(table.column, names), np.ones(len(table.lines))])
    values = values[~np.isnan(values).any(axis=1)]
    assert (len(table.lines), len(values)) == (known["rows"], known["usable_rows"])
    fitted = np.linalg.lstsq(values[:, 1:], values[:, 0])[0]
    assert_allclose(fitted, [*known["coefficients"].values(), known["intercept"]], rtol=1e-7)
