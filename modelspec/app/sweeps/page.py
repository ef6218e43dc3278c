"""A sweep's `report.html`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from urllib.parse import quote

import numpy as np

from modelspec.app.running import try_drawing
from modelspec.app.sweeps.ranking import Ranking, Run, Standing
from modelspec.app.sweeps.summary import NO_WINNER, Summary
from modelspec.pages import PAGE_FILE, inlined, write_page

MOST_DRAWN = 4  # rankings: each picture takes a tenth of a second, and as much of a megabyte
MOST_COLUMNS = 12


@dataclass(frozen=True)
class CrosstabCell:
    row: Standing
    shade: float


@dataclass(frozen=True)
class Crosstab:
    """The metric by two swept keys. A cell is the best over the `others`."""

    down: str
    across: str
    others: list[str]
    columns: list[str]
    rows: dict[str, list[CrosstabCell | None]]


@dataclass(frozen=True)
class Section:
    ranking: Ranking
    bars: list[str]
    grid: Crosstab | None
    pictures: dict[str, str] = field(default_factory=dict)


def write_sweep_page(
    folder: Path, title: str, command: str, summary: Summary, runs: Sequence[Run], interruption: str
) -> Path:
    sections = [
        Section(ranking, _bars(ranking.rows), _grid(ranking.rows) if ranking.is_ranked else None)
        for ranking in summary.rankings
    ]
    for section in [] if interruption else sections[:MOST_DRAWN]:
        try_drawing(partial(_illustrate, section))
    finished = [run for run in runs if not run.outcome.status]
    return write_page(
        folder / PAGE_FILE,
        "sweep.html",
        kind="Sweep",
        title=title,
        command=command,
        interruption=interruption,
        no_winner=NO_WINNER,
        sections=sections,
        finished=finished,
        failed=[run for run in runs if run.outcome.status],
        seeds=len({run.planned.job.seed for run in finished}),
        links={run.number: _link(run.outcome.folder, folder) for run in runs},
        **{n: getattr(summary, n) for n in ("metric", "rankings", "winner", "others", "doubts")},
    )


def _illustrate(section: Section) -> None:
    from modelspec.app.sweeps.figures import figures_of

    section.pictures.update({name: inlined(f) for name, f in figures_of(section.ranking.rows)})


def _link(target: Path | None, folder: Path) -> str | None:
    """Relative, so that it holds wherever `runs/` goes."""
    return quote(Path(os.path.relpath(target, folder), PAGE_FILE).as_posix()) if target else None


def _bars(rows: Sequence[Standing]) -> list[str]:
    """Where each difference and its interval stand, as the stylesheet wants them."""
    gaps = [row.difference for row in rows]
    at, margins = np.abs([(gap.value, gap.margin or 0) if gap else (0, 0) for gap in gaps]).T
    # One run that went wild must not shrink the others to nothing: it stands at the edge.
    right = min((at + margins).max(), 5 * np.median(at + margins) or np.inf) or 1.0
    left = max((at - margins).min(), -right / 2)
    places = np.clip(
        (np.array([0 * at, at - margins, at, at + margins]).T - left) / (right - left), 0, 1
    )
    names = ("zero", "low", "at", "high")
    return [";".join(f"--{n}:{p:.1%}" for n, p in zip(names, own, strict=True)) for own in places]


def _grid(rows: Sequence[Standing]) -> Crosstab | None:
    """Of the two keys with the fewest values. `rows` has the best first."""
    values: dict[str, dict[str, None]] = {}
    for row in sorted(rows, key=lambda row: row.runs[0].number):
        for key, value in row.swept.items():
            values.setdefault(key, {})[value] = None
    # A key that only some rows have, as loss.p in loss=l2,lp, would leave the others out.
    keys = [k for k, own in values.items() if len(own) > 1 and all(k in r.swept for r in rows)]
    if len(keys) < 2:
        return None
    across, down = sorted(keys, key=lambda key: (len(values[key]), -keys.index(key)))[:2]
    if len(values[across]) > MOST_COLUMNS or len(values[down]) == len(rows):
        return None  # a search, whose values seldom repeat
    cells: dict[tuple[str, str], Standing] = {}
    for row in rows:
        cells.setdefault((row.swept[down], row.swept[across]), row)
    shaded = {
        place: CrosstabCell(row, round(1 - rank / len(cells), 2))
        for rank, (place, row) in enumerate(cells.items())
    }
    others = [key for key, own in values.items() if len(own) > 1 and key not in (down, across)]
    table = {a: [shaded.get((a, b)) for b in values[across]] for a in values[down]}
    return Crosstab(down, across, others, list(values[across]), table)
