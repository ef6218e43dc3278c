"""Fits that outgrow memory and one process: `python -m benchmarks.scale [ROWS]`.

Every figure comes from the command line in a process of its own, with `evaluation=none`.
"""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetWriter

INPUTS = 10
GROUP_ROWS = 62_500
LARGE_ROWS, LARGE_WORKERS = 1_000_000_000, 50
LINK_BYTES_PER_SECOND = 125e6  # a gigabit link into the machine that merges the summaries


@dataclass(frozen=True)
class Measured:
    """One command: a report for each of its runs, its wall time and its peak resident bytes."""

    records: list[dict[str, Any]]
    seconds: float
    peak: int

    @property
    def engine(self) -> dict[str, Any]:
        return dict(self.records[0]["engine"])


def run(rows: int = 30_000_000) -> None:
    for name, value in figures_at(rows).items():
        print(f"{name:40} {value:.4g}")


def figures_at(rows: int) -> dict[str, float]:
    """The figures by name. Those of agreement are taken at a tenth of the rows."""
    with TemporaryDirectory() as folder:
        full, tenth = Path(folder, "full.parquet"), Path(folder, "tenth.parquet")
        write_rows(full, rows)
        write_rows(tenth, rows // 10)
        small, large = (measure(path, "engine=stream") for path in (tenth, full))
        figures = _streamed("l2_tenth", small) | _streamed("l2", large)
        figures["l2_time_ratio"] = large.seconds / small.seconds
        figures["l2_pass_time_ratio"] = large.engine["seconds"] / small.engine["seconds"]
        for loss in ("l1", "linf"):
            fit = measure(full, "engine=stream", "basis=linear", f"loss={loss}")
            figures |= _streamed(loss, fit)
        one, two = (measure(full, "engine=dask", f"engine.workers={n}") for n in (1, 2))
        sweep = measure(tenth, "-m", "engine=memory,stream,dask", "basis=linear", "loss=l1,linf")
        fits = (small, measure(tenth, "engine=dask"), measure(tenth, "engine=memory"), sweep)
    return figures | _agreement(fits) | _cluster(one, two, rows)


def write_rows(path: Path, rows: int) -> None:
    """A sum of sine waves, one in each input, with Gaussian noise."""
    random, names = np.random.default_rng(0), [*(f"x{k}" for k in range(INPUTS)), "y"]
    schema = pa.schema([(name, pa.float64()) for name in names])
    with ParquetWriter(path, schema, use_dictionary=False) as writer:
        for start in range(0, rows, GROUP_ROWS):
            x = random.uniform(-1, 1, (INPUTS, min(GROUP_ROWS, rows - start)))
            y = np.sin(3 * x).sum(axis=0) + random.normal(0, 0.3, x.shape[1])
            writer.write_table(pa.table([*x, y], schema=schema))


def measure(path: Path, *overrides: str) -> Measured:
    command = [sys.executable, "-m", "modelspec", *overrides, "evaluation=none", "report=json"]
    command += ["data=file", f"data.path={path.name}", "data.target=y"]
    started = time.perf_counter()
    with subprocess.Popen(command, cwd=path.parent, stdout=subprocess.PIPE) as process:
        assert process.stdout
        records = [json.loads(line) for line in process.stdout]
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    unit = 1 if sys.platform == "darwin" else 1024
    return Measured(records, time.perf_counter() - started, usage.ru_maxrss * unit)


def _streamed(name: str, fit: Measured) -> dict[str, float]:
    return {
        f"{name}_peak_gb": fit.peak / 1e9,
        f"{name}_seconds": fit.seconds,
        f"{name}_passes": fit.engine["passes"],
    }


def _agreement(fits: tuple[Measured, ...]) -> dict[str, float]:
    """For each loss, the largest relative difference between the engines' objectives."""
    objectives: dict[str, list[float]] = {}
    for record in (record for fit in fits for record in fit.records):
        loss = record["config"]["loss"]["kind"]
        objectives.setdefault(loss, []).append(record["metrics"]["objective"])
    return {f"{loss}_disagreement": max(v) / min(v) - 1 for loss, v in objectives.items()}


def _cluster(one: Measured, two: Measured, rows: int) -> dict[str, float]:
    """The estimate takes work to grow with the rows, and traffic with the workers.

    The sample's pass is bounded whatever the cluster, so growing it too errs on the high side.
    """
    moved, seconds = two.engine["bytes"], two.engine["seconds"]
    large_moved = sum(moved) * LARGE_WORKERS / 2
    large_work = seconds * (LARGE_ROWS / rows) * (2 / LARGE_WORKERS)
    return {
        "one_worker_pass_seconds": one.engine["seconds"],
        "two_workers_pass_seconds": seconds,
        "two_workers_pass_speedup": one.engine["seconds"] / seconds,
        "two_workers_speedup_with_start_up": one.seconds / two.seconds,
        **{f"pass_{number}_mb_moved": size / 1e6 for number, size in enumerate(moved, 1)},
        "estimated_mb_moved_1e9_rows_50_workers": large_moved / 1e6,
        "estimated_seconds_1e9_rows_50_workers": large_work + large_moved / LINK_BYTES_PER_SECOND,
    }
