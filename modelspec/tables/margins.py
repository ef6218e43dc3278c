"""What borders a table's values: the names above them, and the notes and totals below."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from modelspec.tables.cells import Cells, Origin, matches, to_mask
from modelspec.tables.layout import Row, is_value
from modelspec.tables.spelling import count_mentions, tidy

TOTAL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt|mean|average)\s*:?")


def name_columns(origin: Origin, header: Sequence[str], top: Cells) -> dict[int, str]:
    """A distinct name for each position that holds a column. The index is named ""."""
    names: dict[int, str] = {}
    written = Counter(map(tidy, header))
    taken: set[str] = set()
    for position, name in enumerate(map(tidy, header)):
        if not name:
            cells = top.cells.column(position).cast("string").drop_null()
            filled = cells.filter(~matches(cells, r"\s*"))
            if not len(filled):
                continue
            may_be_index = not names or top.cells.field(position).name == "__index_level_0__"
            if not (may_be_index and _are_row_names(filled[:1000].to_pylist())):
                name = _unused(f"x{position}", taken | set(written))
                origin.note(f'a column with no name is called "{name}"')
        elif name in taken:
            if count_mentions(origin.mentions, [name]):
                raise origin.error(
                    f'{written[name]} columns are named "{name}". Rename all but one.'
                )
            twin, name = name, _unused(name, taken | set(written))
            origin.note(f'another column "{twin}" is called "{name}"')
        names[position] = name
        taken.add(name)
    return names


def without_empty_rows(block: Cells) -> Cells:
    is_empty = np.ones(len(block), dtype=bool)
    for column in block.cells.columns:
        is_empty &= to_mask(pc.equal(pc.utf8_trim_whitespace(column), ""))
        if not is_empty.any():
            return block
    return Cells(block.cells.filter(~is_empty), block.lines[~is_empty])


def without_footer(origin: Origin, block: Cells) -> Cells:
    """The last block of a table, up to its last row of data."""
    end = len(block)
    while end > 1 and _is_footer(block, end - 1):
        end -= 1
    origin.note_skipped(block.lines[end:].tolist(), "totals or notes")
    return block.slice(0, end)


def _is_footer(block: Cells, index: int) -> bool:
    row = Row(0, block.row(index))
    label = row.filled[0]
    position = [cell.strip() for cell in row.cells].index(label)
    above = block.cells.column(position)[:index]
    if TOTAL.fullmatch(label):
        return not to_mask(pc.equal(above, label)).any()
    is_lone_text = len(row.filled) == 1 < len(row.cells) and not is_value(label)
    is_set_apart = block.lines[index] > block.lines[index - 1] + 1
    is_remark = ":" in label or (" " in label and is_value(above[0].as_py()))
    return is_lone_text and bool(is_set_apart or is_remark)


def _are_row_names(cells: list[str]) -> bool:
    """An index of dates or measurements, or labels that repeat, may well be an input."""
    if all(cell.strip().isdigit() for cell in cells):
        return True
    return len(set(cells)) == len(cells) and not all(map(is_value, cells))


def _unused(name: str, taken: set[str]) -> str:
    candidates = (name, *(f"{name}_{number}" for number in range(2, len(taken) + 3)))
    return next(candidate for candidate in candidates if candidate not in taken)
