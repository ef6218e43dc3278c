"""Timing, peak memory, and the line that compares us with the best peer."""

import os
import re
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

REPEAT_SECONDS = 1.5
AGREEMENT = 1e-6


@dataclass(frozen=True)
class Timing:
    """`value` is the objective or the error. `megabytes` is the growth of the resident set."""

    name: str
    seconds: float
    value: float
    megabytes: float


def timed(name, call, score, repeats=7, once_before=False):
    """The best of a few calls. `score` rates the result, outside the timing."""
    times = []
    if once_before:  # it compiles itself
        call()
    time.sleep(0.2)  # the last contestant's BLAS threads may still be spinning
    Path("/proc/self/clear_refs").write_text("5")
    before = _status("VmRSS")
    with warnings.catch_warnings(action="ignore"):
        while len(times) < repeats and sum(times) < REPEAT_SECONDS:
            result, started = None, time.perf_counter()
            result = call()
            times.append(time.perf_counter() - started)
    peak = _status("VmHWM") - before
    return Timing(name, min(times), float(score(result)), peak)


def compare(case, ours, peers, tolerance=AGREEMENT):
    """Print and return the ratio to the fastest peer whose value is within `tolerance` of ours."""
    accurate = [peer for peer in peers if peer.value <= ours.value * (1 + tolerance)]
    best = min(accurate or peers, key=lambda peer: peer.seconds)
    ratio = best.seconds / ours.seconds
    print(f"{case}: {ratio:.2f}× {best.name}, at {ours.value / best.value:.7g} of its value")
    for one in (ours, *peers):
        print(
            f"    {one.name:34}{one.seconds:9.4f} s{one.megabytes:7.0f} MB  {one.value:.10g}",
            flush=True,
        )
    if tolerance == AGREEMENT:
        assert ours.value <= min(peer.value for peer in peers) * (1 + AGREEMENT), (
            "a peer did better"
        )
    return ratio


def summarise(title, ratios):
    print(f"=> {title}: {np.exp(np.mean(np.log(ratios))):.2f}× in the geometric mean, "
          f"and at least {min(ratios):.2f}×\n", flush=True)  # fmt: skip


def reference_folder():
    folder = os.environ.get("MODELSPEC_REFERENCE_DATA")
    if not folder:
        print("Real data is skipped: MODELSPEC_REFERENCE_DATA is not set.")
    return folder and Path(folder)


def real_table(name):
    """X and y of a reference set, with categories as indicators; None without the data."""
    if not (folder := reference_folder()):
        return None
    table = pd.read_csv(folder / f"{name}.csv")
    x = pd.get_dummies(table.iloc[:, :-1], drop_first=True).to_numpy(float)
    return np.ascontiguousarray(x), table.iloc[:, -1].to_numpy(float)


def _status(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1000
