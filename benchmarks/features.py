"""Every feature at two sizes, a factor of ten apart, to show how time and memory grow."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import modelspec
from benchmarks.commands import OURS, clock
from benchmarks.measure import timed
from modelspec.data.dataset import Needs
from modelspec.data.sources import File

ANY_DEGREE = {"kind": "polynomial", "degree": "auto"}
FITS = {
    "linear": (100_000, {"basis": "linear"}),
    **{
        f"additive {family}": (100_000, {"basis": {"kind": "additive", "family": family}})
        for family in ("spline", "polynomial", "trigonometric", "rbf")
    },
    **{f"additive {loss}": (20_000, {"loss": loss}) for loss in ("l1", "linf", "lp", "huber")},
    **{f"additive {loss}": (20_000, {"loss": loss}) for loss in ("logistic", "hinge")},
    "additive lasso": (20_000, {"penalty": "lasso"}),
    "additive increasing": (20_000, {"constraints": {"a": "increasing"}}),
    "degree=auto": (20_000, {"basis": {"kind": "additive", "family": ANY_DEGREE}}),
    "tensor": (10_000, {"basis": "tensor"}),
    "kernel": (1_000, {"basis": "kernel"}),
    "kernel l1": (1_000, {"basis": "kernel", "loss": "l1"}),
    "kernel linf": (1_000, {"basis": "kernel", "loss": "linf"}),
    "network": (1_000, {"basis": "network"}),
    "auto": (100, {"basis": "auto"}),
    "auto l1": (100, {"basis": "auto", "loss": "l1"}),
}  # fmt: skip


def table(rows):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.uniform(-1, 1, (rows, 3)), columns=list("abc"))
    frame["kind"] = random.choice(list("pqrs"), rows)
    signal = frame.a**3 + np.sin(3 * frame.b * frame.c) + (frame.kind == "p")
    return frame.assign(y=signal + 0.3 * random.normal(size=rows))


def at_two_sizes(name, rows, prepare):
    timings = [timed(name, prepare(n), lambda _: 0, repeats=2) for n in (rows, 10 * rows)]
    cells = "".join(f"{t.seconds:9.4f} s{t.megabytes:6.0f} MB" for t in timings)
    print(f"{name:26}{rows:>9,} rows, and ten times:{cells}", flush=True)


def run():
    for name, (rows, spec) in FITS.items():
        at_two_sizes(name, rows, lambda n, spec=spec: _fit(table(n), spec))
    at_two_sizes("fit and evaluate", 20_000, lambda n: partial(_evaluate, table(n)))
    model = modelspec.fit(table(2_000), "y")
    for rows in (1, 100_000):
        at_two_sizes("predict", rows, lambda n: partial(model.predict, table(n)))
    at_two_sizes("intervals", 100_000, lambda n: partial(model.predict_interval, table(n)))
    at_two_sizes("analyze", 200, _analyze)
    at_two_sizes("suggest", 2_000, _suggest)
    with TemporaryDirectory() as folder:
        saved = Path(folder, "model.json")
        at_two_sizes(
            "save and load", 2_000, lambda n: _round_trip(modelspec.fit(table(n), "y"), saved)
        )
        for suffix, rows in (
            ("csv", 100_000),
            ("csv.gz", 20_000),
            ("parquet", 100_000),
            ("xlsx", 2_000),
        ):
            at_two_sizes(
                f"read {suffix}", rows, lambda n, s=suffix: _read(n, Path(folder, f"t.{s}"))
            )
        file = ["data=file", "data.path=t.csv"]
        for arguments in (
            [*file, "data.target=y"],
            ["task=predict", "task.model=model.json", *file, "task.output=o.csv"],
            ["task=export", "task.model=model.json", "task.output=curve.c"],
            ["task=analyze"],
            ["task=suggest"],
        ):  # fmt: skip
            answered, ended = clock([*OURS, *arguments], folder)
            print(f"{' '.join(arguments)}: answer after {answered:.1f} s, end after {ended:.1f} s")


def _fit(frame, spec):
    if spec.get("loss") in ("logistic", "hinge"):
        frame["y"] = frame.y > 0
    return lambda: modelspec.fit(frame, "y", **spec)


def _evaluate(frame):
    return dict(modelspec.fit(frame, "y").metrics)


def _analyze(rows):
    x, fresh = np.linspace(-3, 3, rows), np.linspace(-3, 3, 2_000)
    return lambda: modelspec.analyze(x, np.sin, noise_sd=0.3, test_inputs=fresh).expected_error


def _suggest(rows):
    candidates = table(rows)[["a", "b"]]
    return lambda: modelspec.suggest(
        candidates, n=30, basis={"kind": "tensor", "family": "polynomial"}
    )


def _round_trip(model, path):
    model.save(path)
    return lambda: (model.save(path), modelspec.load(path))


def _read(rows, path):
    write = {".parquet": pd.DataFrame.to_parquet, ".xlsx": pd.DataFrame.to_excel}
    write.get(path.suffix, pd.DataFrame.to_csv)(table(rows), path, index=False)
    return lambda: File(path=str(path), target="y").load(Needs())
