import bz2
import csv
import gzip
import io
import json
import lzma
import subprocess
import sys
import zipfile
from datetime import date, time
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import psutil
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from modelspec.core.errors import ConfigError, DataError
from modelspec.tables import Dialect, delimited, plain, read_table, read_tables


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
    kinds = [float, float, "datetime64[us]", object, object]
    for name, values, kind in zip(NAMES, zip(*rows, strict=True), kinds, strict=True):
        assert_array_equal(table.column(name), np.array(values, dtype=kind), strict=True)


@settings(max_examples=100)
@given(
    rows=tables(st.floats(allow_nan=False)),
    separator=st.sampled_from(",;\t| "),
    marks=st.sampled_from([(".", ""), (".", ","), (",", ""), (",", "."), (",", "\u00a0")]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]),
    pack=st.sampled_from([bytes, gzip.compress, bz2.compress, lzma.compress, zipped, zstd]),
    title=st.sampled_from(["", "Sales in 2024\n\n", "# a, b; c\n"]),
    ending=st.sampled_from(["\n", "\r\n"]),
    mentions=st.sampled_from([(), ("GRÖSSE",), ("price (€), net", "log(größe)")]),
)
def test_text_reads_back(
    tmp_path_factory, rows, separator, marks, encoding, pack, title, ending, mentions
):
    local = str.maketrans({".": marks[0], ",": marks[1]})
    writer = csv.writer(text := io.StringIO(), delimiter=separator, lineterminator=ending)
    writer.writerow(NAMES)
    for size, price, day, sold, kind in rows:
        price = "NA" if price is None else f"{price:,.2f}€".translate(local)
        writer.writerow([repr(size).translate(local), price, day, sold, kind or "NA"])
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_bytes(pack((title + text.getvalue()).encode(encoding)))
    table = read_table(path, Dialect(), mentions=mentions)
    assert_holds(table, rows)
    assert table.lines[0] == title.count("\n") + 2


@given(rows=tables(st.integers(-(10**6), 10**6).map(lambda n: n / 1000)))
def test_workbooks_and_parquet_read_back(tmp_path_factory, rows):
    folder = tmp_path_factory.getbasetemp()
    save_workbook(folder / "t.xlsx", data=[[], ["Sales"], NAMES, *rows])
    pd.DataFrame(rows, columns=NAMES, index=[7] * len(rows)).to_parquet(folder / "t.parquet")
    for name, first in (("t.xlsx", 4), ("t.parquet", 1)):
        table = read_table(folder / name, Dialect())
        assert_holds(table, rows)
        assert table.lines[0] == first


def test_the_sheet_is_found_by_mention_or_setting(tmp_path):
    path = tmp_path / "t.xlsx"
    save_workbook(path, old=[["a", "b"], [1, 2]], new=[["at", "y"], [time(6, 30), 4]])
    assert read_table(path, Dialect(), mentions=["y"]).column("at") == 6.5
    assert read_table(path, Dialect(sheet="NEW")).names == ["at", "y"]
    assert read_table(path, Dialect(sheet=2)).names == ["a", "b"]
    with pytest.raises(DataError, match='Did you mean "new"'):
        read_table(path, Dialect(sheet="neww"))


def test_an_accent_far_down_decides_the_encoding(read):
    assert read(("c,y\n" + "a,1\n" * 300_000 + "é,2\n").encode("cp1252")).column("c")[-1] == "é"
    assert read("имя,y\nа,1\n".encode("cp1251"), encoding="cp1251").names == ["имя", "y"]


def test_chunks_read_as_the_whole_does(tmp_path, monkeypatch):
    path = tmp_path / "t.csv"
    rows = [f'{i},125;"two\nlines";0{i % 9 + 1}/02/2024\n' for i in range(1, 200)]
    path.write_text("v;c;d\n0,5;Two lines;13/02/2024\n" + "".join(rows) + "Source: Ann\n")
    whole = read_table(path, Dialect())
    monkeypatch.setattr(delimited, "PIECE_CHARACTERS", 333)
    chunks = list(read_tables(path, Dialect(), rows=7))
    assert max(map(len, chunks)) == 7
    assert np.concatenate([chunk.lines for chunk in chunks]).tolist() == [2, *range(3, 400, 2)]
    for name in whole.names:
        assert_array_equal(np.concatenate([c.column(name) for c in chunks]), whole.column(name))


@pytest.mark.parametrize(
    "text",
    [
        "Title\r\n\r\n,id,y\r\n0,007,0.1\r\n\r\n1,8,\r\n2,9,-999\r\n3,10,-inf",
        'id;y\n"1"; 2\n3;NA\nTotal;2\n',
        "\ufeff1\t1e-3\n\t\n3\tnan\n",
    ],
)
def test_the_short_cut_for_plain_numbers_changes_nothing(read, monkeypatch, text):
    def contents():
        table = read(text, missing_marks=-999)
        columns = [(name, table.column(name), table.uninformative(name)) for name in table.names]
        return columns, table.lines, table.notes, table.verbatim().to_csv()

    careful = contents()
    monkeypatch.setattr(plain, "WORTHWHILE_BYTES", 0)
    np.testing.assert_equal(contents(), careful)


def test_a_partitioned_folder(tmp_path):
    frame = pd.DataFrame({"y": [1.0, 2, 3], "site": ["a", "a", "b"], "year": [2020, 2020, 2021]})
    frame.to_parquet(tmp_path, partition_cols=["site", "year"])
    chunks = list(read_tables(tmp_path, Dialect(), rows=1))
    assert [(c.lines[0], *(c.column(name)[0] for name in frame)) for c in chunks] == [
        (1, 1, "a", 2020),
        (2, 2, "a", 2020),
        (3, 3, "b", 2021),
    ]


def test_a_wrong_path(tmp_path):
    (tmp_path / "cars.csv").touch()
    with pytest.raises(DataError, match=r'no such file. Did you mean "cars.csv"'):
        read_table(tmp_path / "car.csv", Dialect())
    with pytest.raises(DataError, match="folder with no Parquet files"):
        read_table(tmp_path, Dialect())


@pytest.mark.parametrize("pack", [bytes, zstd, zipped])
def test_text_too_large_for_memory_is_refused(read, monkeypatch, pack):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=50e6))
    with pytest.raises(ConfigError, match=r"Reading t.csv needs .* Parquet"):
        read(pack(b"1.5,2.5\n" * 5_000_000))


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
def test_wild_files_give_the_known_coefficients(reference, file):
    known = json.loads((reference / "wild/expected.json").read_text())[file]
    names = [known["target"], *known["predictors"]]
    if not known["has_header"]:
        names = [f"x{known['columns'].index(name)}" for name in names]
    table = read_table(reference / "wild" / file, Dialect(), mentions=names)
    values = np.column_stack([*map(table.column, names), np.ones(len(table))])
    values = values[~np.isnan(values).any(axis=1)]
    assert (len(table), len(values)) == (known["rows"], known["usable_rows"])
    fitted = np.linalg.lstsq(values[:, 1:], values[:, 0])[0]
    assert_allclose(fitted, [*known["coefficients"].values(), known["intercept"]], rtol=1e-7)
    assert ("AMBIGUOUS" in str(table.notes)) == (file == "Consumo_cerveja.csv")
