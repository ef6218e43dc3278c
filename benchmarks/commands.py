"""Whole commands, from the shell's point of view, on a store that already exists."""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import modelspec

OURS = [sys.executable, "-m", "modelspec"]
PLAIN = [sys.executable, str(Path(__file__).with_name("plain_script.py"))]
COPY_BY_PANDAS = "import pandas; pandas.read_csv('new.csv').to_csv('copy.csv', index=False)"
UNTIL_A_JOB = """
import os
from modelspec.app import cli
from modelspec.app.tasks.fit import Fit

Fit.run = lambda *arguments: (print("started", flush=True), os._exit(0))
cli.command()
"""


def clock(command, folder, repeats=1, status=0):
    """The least seconds until the first output, and until the end."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        with subprocess.Popen(
            command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as job:
            job.stdout.read(1)
            answered = time.perf_counter() - started
            job.stdout.read()
        assert job.returncode == status, command
        times.append((time.perf_counter() - started, answered))
    return min(times)[::-1]


def first_job():
    """A sweep is stopped as its first job starts. One of a single job shows what imports cost."""
    grids = {
        "1 job": "seed=0",
        "1,000 seeds": "seed=range(1000)",
        "1,000 combinations": "basis=linear,additive,kernel,tensor loss=l1,l2,huber,linf,lp "
        "penalty=auto,ridge seed=range(25)",
    }
    with TemporaryDirectory() as folder:
        seconds = {
            title: clock([sys.executable, "-c", UNTIL_A_JOB, "-m", *grid.split()], folder, 3)[0]
            for title, grid in grids.items()
        }
    for title, own in seconds.items():
        print(f"The first of {title} starts after {own:.2f} s, {own / seconds['1 job']:.2f}×")


def predict(rows=1_000_000):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(size=(rows, 3)), columns=list("abc"))
    table["kind"] = random.choice(["north", "south", "east", "west"], rows)
    with TemporaryDirectory() as folder:
        table.to_csv(Path(folder, "new.csv"), index=False)
        y = np.sin(6 * table.a) + table.b + random.normal(size=rows)
        modelspec.fit(table[:5_000], y[:5_000]).save(Path(folder, "model.json"))
        task = ["task=predict", "task.model=model.json", "data.path=new.csv"]
        ours = clock([*OURS, *task], folder, 3)[1]
        theirs = clock([sys.executable, "-c", COPY_BY_PANDAS], folder, 3)[1]
    print(f"task=predict, {rows:,} rows: {ours:.2f} s; pandas {theirs:.2f} s, {theirs / ours:.2f}×")


def run():
    first_job()
    predict()
    with TemporaryDirectory() as folder:
        for name, command in (("modelspec", OURS), ("plain script", PLAIN)):
            print(f"First run, with a new store: {name} {clock(command, folder)[1]:.1f} s")
        for title, arguments, repeats in (
            ("One run", [], 3),
            ("30 runs", ["-m", "seed=range(30)"], 1),
        ):
            answered, ours = clock([*OURS, *arguments], folder, repeats)
            print(f"{title}: {ours:.2f} s, with the answer after {answered:.2f} s")
            for name, extra in (
                ("plain script", []),
                ("with listed requirements", ["listed=true"]),
            ):
                theirs = clock([*PLAIN, *arguments, *extra], folder, repeats)[1]
                print(f"    {name}: {theirs:.2f} s, {theirs / ours:.2f}×", flush=True)
        print(f"--help: {clock([*OURS, '--help'], folder, 3)[1]:.2f} s")
        print(f"A mistake: {clock([*OURS, 'loss=l3'], folder, 3, status=2)[1]:.2f} s")
