"""Which cells of a workbook show a percentage. Calamine, which reads them, knows no formats."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from xml.etree.ElementTree import Element, parse

from modelspec.tables.origin import Origin

# Excel's own formats 9 and 10 are 0% and 0.00%. Most workbooks have none, and are read but once.
XML_PERCENT = re.compile(rb'numFmtId="(9|10)"|formatCode="[^"]*%')
BINARY_PERCENT = re.compile(rb"\x2f\x10..[\x09\x0a]\0|[0#?]\0( \0)?%\0", re.DOTALL)
OFFICE, TABLE = (f"{{urn:oasis:names:tc:opendocument:xmlns:{n}:1.0}}" for n in ("office", "table"))

Places = Iterable[tuple[int, int]]
"""Rows and columns, from 0."""


def percent_cells(path: Path, sheet: str, origin: Origin) -> Places:
    if not zipfile.is_zipfile(path):
        return _in_xls(path, sheet)
    with zipfile.ZipFile(path) as archive:
        wanted = {"xl/styles.xml", "xl/styles.bin", "content.xml"} & set(archive.namelist())
        parts = {name: archive.read(name) for name in wanted}
    if BINARY_PERCENT.search(parts.get("xl/styles.bin", b"")):
        raise origin.error("the percent cells of an xlsb file cannot be read. Save it as xlsx.")
    if b'type="percentage"' in parts.get("content.xml", b""):
        return _in_ods(parts["content.xml"], sheet)
    return _in_xlsx(path, sheet) if XML_PERCENT.search(parts.get("xl/styles.xml", b"")) else ()


def _is_percent(form: str) -> bool:
    """A sign in quotes, or after a backslash, is mere text."""
    return "%" in re.sub(r'".*?"|\\.', "", form)


def _in_xlsx(path: Path, sheet: str) -> Places:
    from openpyxl import load_workbook

    with path.open("rb") as file, closing(load_workbook(file, True, data_only=True)) as book:
        book[sheet].reset_dimensions()
        for cell in (cell for row in book[sheet].iter_rows() for cell in row):
            if cell.value is not None and _is_percent(cell.number_format):
                yield cell.row - 1, cell.column - 1


def _in_xls(path: Path, sheet: str) -> Places:
    from xlrd import open_workbook

    with open_workbook(
        str(path), io.StringIO(), formatting_info=True, on_demand=True, ragged_rows=True
    ) as book:
        forms = [book.format_map[style.format_key].format_str or "" for style in book.xf_list]
        if percents := {number for number, form in enumerate(forms) if _is_percent(form)}:
            for row, cells in enumerate(book.sheet_by_name(sheet).get_rows()):
                yield from ((row, j) for j, cell in enumerate(cells) if cell.xf_index in percents)


def _in_ods(content: bytes, sheet: str) -> Places:
    tables = parse(io.BytesIO(content)).iter(f"{TABLE}table")
    table = next(table for table in tables if table.get(f"{TABLE}name") == sheet)
    for rows, line in _repeated(table.iter(f"{TABLE}table-row"), "rows"):
        for columns, cell in _repeated(line, "columns"):
            if cell.get(f"{OFFICE}value-type") == "percentage":
                yield from ((row, column) for row in rows for column in columns)


def _repeated(elements: Iterable[Element], axis: str) -> Iterator[tuple[range, Element]]:
    """Equal neighbours are stored once."""
    places = range(0)
    for element in elements:
        count = int(element.get(f"{TABLE}number-{axis}-repeated", 1))
        yield (places := range(places.stop, places.stop + count)), element
