import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from modelspec.core.errors import DataError
from modelspec.tables import write_table


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet"])
@given(values=st.lists(st.floats(allow_nan=False), min_size=1))
def test_floats_come_back_exactly(tmp_path_factory, opened, suffix, values):
    path = tmp_path_factory.getbasetemp() / f"out{suffix}"
    write_table((pd.DataFrame({"v": values, "c": label}) for label in (None, "a")), path)
    table = opened(path)
    assert table.column("v") == values * 2
    write_table([table.frame.verbatim()], path)
    assert opened(path).column("v") == values * 2


def test_rows_are_written_back_as_they_were(read, tmp_path):
    table = read(",zip,w\nAnn,007,1.50kg\nBob,NA,-2kg\n")
    write_table([table.frame.verbatim().assign(p=[-0.1, 2])], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == ",zip,w,p\nAnn,007,1.50kg,-0.1\nBob,NA,-2kg,2.0\n"


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "\r=1"]
    harmless = ["-3.5", "-1e-07", "-3,5", "-inf", "a=b", "a\r=1"]
    write_table([pd.DataFrame({"=name": formulas + harmless})], tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        cells = [cell for (cell,) in csv.reader(file)]
    assert cells == [f"'{cell}" for cell in ["=name", *formulas]] + harmless


def test_a_failure_leaves_the_old_file(tmp_path):
    def frames():
        yield pd.DataFrame({"v": [1]})
        raise KeyboardInterrupt

    (path := tmp_path / "out.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(frames(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_path_that_cannot_be_written(tmp_path):
    (tmp_path / "taken.csv").mkdir()
    for name, message in (("out.xlsx", r"\.csv, \.tsv or"), ("taken.csv", "Cannot write")):
        with pytest.raises(DataError, match=message):
            write_table([pd.DataFrame({"v": [1]})], tmp_path / name)


def test_numbers_keep_their_digits(tmp_path):
    frame = pd.DataFrame({"half": np.float16([1, 2.5]), "id": [123456789012.0, np.nan]})
    write_table([frame], tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "half,id\n1.0,123456789012.0\n2.5,\n"
