import io
import os
import socket
import subprocess
import sys
import time
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from modelspec.api.fit import fit_dataset
from modelspec.core.errors import ConfigError, DataError
from modelspec.core.threads import blas_for
from modelspec.data.dataset import Needs
from modelspec.data.engines import Adaptive, Dask, Memory, Stream
from modelspec.data.engines.remote import Batch, ClusterError
from modelspec.data.rows import BLOCK_ROWS, Rows
from modelspec.data.sources import File, Synthetic
from modelspec.fitting.specification import Specification
from modelspec.tables import parquet

ROWS = 60_000

# Run first in every process of a test cluster.
LOOPBACK_ONLY = """
import os, sys

def refuse(event, arguments):
    if event in ("socket.bind", "socket.connect", "socket.sendto"):
        if isinstance(address := arguments[1], tuple) and address[0] != "127.0.0.1":
            with open(os.path.join(os.path.dirname(__file__), "refused"), "a") as file:
                print(event, address, file=file)
            raise OSError("loopback only")

sys.addaudithook(refuse)
"""


def numbers(rows):
    random = np.random.default_rng(0)
    a, b = random.uniform(-1, 1, (2, rows))
    return pd.DataFrame({"a": a, "b": b, "y": np.sin(3 * a) + a * b + random.normal(0, 0.1, rows)})


def saved(frame, path, group_rows=5_000):
    pq.write_table(pa.Table.from_pandas(frame), path, row_group_size=group_rows)
    return File(path=str(path), target="y")


def fitted(engine, source, **settings):
    spec = Specification.checked(settings)
    with blas_for(), engine.open(source, spec.needs) as dataset:
        model = fit_dataset(spec, dataset)
        return dict(model.metrics), dataset.examples.blocks.runner.usage()


def everything(engine, source):
    with engine.open(source, Needs()) as dataset:
        sets = filter(None, [dataset, dataset.test])
        return dataset, [Rows.join(one.examples.blocks.collect(partial(Rows.but))) for one in sets]


def assert_same_rows(engine, source):
    (expected, wanted), (dataset, found) = everything(Memory(), source), everything(engine, source)
    assert dataset.roles == expected.roles
    assert (dataset.read, dataset.left_out) == (expected.read, expected.left_out)
    assert sorted(dataset.notes) == sorted(expected.notes)
    assert list(dataset.lines) == list(expected.lines)
    for rows, other in zip(found, wanted, strict=True):
        np.testing.assert_equal(vars(rows), vars(other))
    return dataset


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """One file for each 15,000 rows, so that a cluster has several shards."""
    folder, frame = tmp_path_factory.mktemp("plain"), numbers(ROWS)
    for part in range(4):
        saved(frame[part * ROWS // 4 : (part + 1) * ROWS // 4], folder / f"{part}.parquet")
    return File(path=str(folder), target="y")


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """A partitioned folder whose first rows mislead about most of its columns."""
    folder, frame, row = tmp_path_factory.mktemp("awkward"), numbers(ROWS), np.arange(ROWS)
    frame["year"] = 2020 + row // 20_000
    frame["late"] = np.where(row < 45_000, np.nan, frame.a**2)
    frame["cut"] = np.where(row % 3, "Good", np.where(row < 21_000, "fair", "Fair"))
    frame.loc[59_000:, "cut"] = "Rare"
    frame["shop"] = pd.Categorical(np.where(row < 50_000, None, np.where(row % 2, "N", "S")))
    frame["day"] = np.datetime64("2020-01-01") + (row // 50).astype("m8[D]")
    frame["price"] = [f"${value % 700}.50" for value in row]
    frame["flag"], frame["same"], frame["id"] = row % 5 == 0, 1.0, row
    frame["code"] = [f"k-{value}x" for value in row]
    frame["w"] = row % 4
    frame.loc[::1_000, "y"] = np.nan
    frame.to_parquet(folder / "train", partition_cols=["year"], index=False)
    frame[::7].to_parquet(folder / "test.parquet", index=False)
    paths = {"path": str(folder / "train"), "test_path": str(folder / "test.parquet")}
    return File(**paths, target="y", weights="w")


@pytest.mark.parametrize(
    ("basis", "loss"),
    [
        ("additive", "l2"),
        ("linear", "l1"),
        ("linear", {"kind": "quantile", "tau": 0.9}),
        ({"kind": "tensor", "family": {"kind": "polynomial", "degree": 3}}, "linf"),
        ({"kind": "kernel", "centers": 30, "width": 0.5}, "l2"),
    ],
)
def test_a_stream_finds_the_optimum_and_errors_of_memory(plain, basis, loss):
    expected, _ = fitted(Memory(), plain, basis=basis, loss=loss)
    metrics, usage = fitted(Stream(), plain, basis=basis, loss=loss)
    assert usage["kind"] == "stream"
    assert metrics["objective"] == pytest.approx(expected["objective"], rel=1e-8)
    assert metrics["test_rmse"] == pytest.approx(expected["test_rmse"], rel=1e-4)


def assert_same_cells(engine, source, monkeypatch):
    for name, value in {"MOST_ROWS_KEPT": 1_000, "SMALLEST_CELL": 100, "CELL_WORK": 1}.items():
        monkeypatch.setattr(f"modelspec.bases.kernel.basis.{name}", value)
    settings = {"basis": {"kind": "kernel", "warp": True}, "loss": "l2", "evaluation": "none"}
    expected, found = (fitted(one, source, **settings)[0] for one in (Memory(), engine))
    assert found["gap"] < 1e-6
    assert found["objective"] == pytest.approx(expected["objective"], rel=1e-6)


def assert_same_beside_many_levels(engine, folder, loss):
    frame, random = numbers(30_000), np.random.default_rng(1)
    codes = random.integers(2_000, size=len(frame))
    frame["area"] = [f"a{code}" for code in codes]
    frame["y"] = random.poisson(np.exp(frame.y + random.normal(0, 0.4, 2_000)[codes]))
    source, settings = saved(frame, folder / "areas.parquet"), {"loss": loss, "evaluation": "none"}
    expected, found = (fitted(one, source, **settings)[0] for one in (Memory(), engine))
    assert found["objective"] == pytest.approx(expected["objective"], rel=1e-7)


@pytest.mark.parametrize("loss", ["l2", "negative_binomial"])
def test_a_stream_eliminates_a_category_as_memory_does(tmp_path, loss):
    assert_same_beside_many_levels(Stream(), tmp_path, loss)


def test_a_stream_solves_the_cells_of_memory(plain, monkeypatch):
    assert_same_cells(Stream(), plain, monkeypatch)


@pytest.mark.parametrize("loss", ["l1", "linf"])
def test_few_passes_are_needed(plain, loss):
    assert fitted(Stream(), plain, basis="linear", loss=loss, evaluation="none")[1]["passes"] <= 15


@pytest.mark.parametrize("loss", ["negative_binomial", "tweedie"])
def test_a_stream_fits_counts_over_an_exposure_as_memory_does(tmp_path, loss):
    frame, random = numbers(30_000), np.random.default_rng(1)
    frame["y"] = random.poisson((2 + frame.b) * np.exp(frame.y))
    source = saved(frame, tmp_path / "counts.parquet").but(exposure="2+b")
    settings = {"basis": "linear", "loss": loss, "evaluation": "none"}
    expected, found = (fitted(engine, source, **settings)[0] for engine in (Memory(), Stream()))
    assert found["deviance"] == pytest.approx(expected["deviance"], rel=1e-9)


def test_a_stream_reads_awkward_columns_as_memory_does(awkward):
    inputs = {v.name: v for v in assert_same_rows(Stream(), awkward).schema.inputs}
    assert set(inputs) == {"a", "b", "year", "late", "cut", "shop", "day", "price", "flag"}
    assert inputs["cut"].levels == ["Fair", "Good", "Rare"]
    assert_same_rows(Stream(), awkward.but(inputs=("log(YEAR)", "late"), missing="drop"))


@pytest.mark.parametrize("bad", [np.inf, "oops"])
def test_an_error_names_the_row_that_memory_names(tmp_path, bad):
    frame = numbers(40_000).astype({"a": type(bad)})
    frame.loc[33_333, "a"] = bad
    for engine in (Memory(), Stream()):
        with pytest.raises(DataError, match=r"bad\.parquet, (row|line) 33334\b"):
            everything(engine, saved(frame, tmp_path / "bad.parquet"))


def test_memory_does_not_grow_with_one_huge_row_group(tmp_path):
    def peak(rows):
        source = saved(numbers(rows), tmp_path / f"{rows}.parquet", group_rows=rows)
        tracemalloc.start()
        try:
            with Stream().open(source, Needs()) as dataset:
                seen = dataset.examples.blocks.collect(
                    lambda r: (len(r), pa.total_allocated_bytes())
                )
            longest, in_arrow = np.max(seen, axis=0)
            assert longest <= BLOCK_ROWS
            return tracemalloc.get_traced_memory()[1] + in_arrow
        finally:
            tracemalloc.stop()

    assert peak(600_000) + 5e6 > peak(2_400_000)  # which has 43 MB more


def test_a_pass_reads_only_its_columns(plain, monkeypatch):
    asked, blocks = [], parquet.Part._blocks
    monkeypatch.setattr(
        parquet.Part, "_blocks", lambda p: asked.append(p.schema.names) or blocks(p)
    )
    everything(Stream(), plain.but(inputs=("a",)))
    assert asked[1:] == [["y"]] * 4 + [["y", "a"]] * 8


def test_a_terminal_shows_progress(plain, monkeypatch):
    import tqdm

    class Terminal(io.StringIO):
        def isatty(self):
            return True

    bar = tqdm.tqdm
    monkeypatch.setattr(tqdm, "tqdm", lambda *given, **named: bar(*given, **named | {"delay": 0}))
    monkeypatch.setattr(sys, "stderr", Terminal())
    everything(Stream(), plain)
    assert "Pass 2" in sys.stderr.getvalue()


def test_auto_streams_only_what_would_crowd_the_memory(plain, monkeypatch, tmp_path):
    assert everything(Adaptive(), plain)[0].examples.blocks.runner.kind == "memory"
    monkeypatch.setattr("modelspec.core.limits.ALWAYS_FITS", 0)
    monkeypatch.setattr("modelspec.core.limits.free_memory", lambda: 5e6)
    assert everything(Adaptive(), plain)[0].examples.blocks.runner.kind == "stream"
    numbers(ROWS).to_csv(tmp_path / "large.csv", index=False)
    for engine in (Adaptive(), Stream()):
        with pytest.raises(ConfigError, match="Convert it to Parquet"):
            everything(engine, File(path=str(tmp_path / "large.csv"), target="y"))


def test_a_file_that_changes_between_passes_is_refused(tmp_path):
    with Stream().open(saved(numbers(100), tmp_path / "a.parquet"), Needs()) as dataset:
        saved(numbers(200), tmp_path / "a.parquet")
        with pytest.raises(DataError, match="has changed"):
            dataset.examples.blocks.reduce(len)


def test_a_large_file_is_told_by_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr("modelspec.data.sources.file.MOST_BYTES_HASHED", 5_000)
    digests = {saved(numbers(n), tmp_path / "a.parquet").digest(None) for n in (9000, 9000, 9001)}
    assert len(digests) == 2


@pytest.mark.parametrize("most", [1, 3, 8, 100])
def test_batches_are_even_and_cover_each_block_once(most):
    batches = [list(b) for b in Batch.even([range(1), range(1, 20), [], range(20, 23)], most)]
    assert [block for batch in batches for block in batch] == list(range(23))
    assert len(batches) == min(most, 23)
    assert np.ptp([len(batch) for batch in batches]) <= 1


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


@pytest.fixture(scope="module")
def confined(tmp_path_factory):
    """The environment of processes that may use loopback alone."""
    folder = tmp_path_factory.mktemp("confined")
    (folder / "sitecustomize.py").write_text(LOOPBACK_ONLY)
    path = os.pathsep.join([str(folder), *sys.path])
    yield os.environ | {"PYTHONPATH": path, "DASK_TEMPORARY_DIRECTORY": str(folder)}
    assert not (folder / "refused").exists(), (folder / "refused").read_text()


@pytest.fixture(scope="module")
def cluster(confined):
    address = free_address()
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = ["dask_worker", address, "--no-nanny", "--nthreads", "1", "--memory-limit", "2GB"]
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", f"distributed.cli.{program}", *arguments, *common],
            env=confined,
            stderr=subprocess.DEVNULL,
        )
        for program, *arguments in (["dask_scheduler", "--port", address[16:]], worker, worker)
    ]
    yield Dask(address=address, workers=2, timeout=30), processes[1:]
    for process in processes:
        process.kill()
        process.wait()


class TestOneCluster:
    """In order: the last test ends the workers."""

    def test_workers_read_what_memory_reads(self, cluster, awkward):
        assert_same_rows(cluster[0], awkward)

    @pytest.mark.parametrize("loss", ["l2", "l1", "linf"])
    def test_workers_find_the_optimum_of_memory(self, cluster, plain, loss):
        expected, _ = fitted(Memory(), plain, loss=loss, basis="linear")
        metrics, usage = fitted(cluster[0], plain, loss=loss, basis="linear")
        assert metrics["objective"] == pytest.approx(expected["objective"], rel=1e-8)
        assert metrics["test_mae"] == pytest.approx(expected["test_mae"], rel=1e-4)
        assert np.median(usage["bytes"]) < 0.05 * 24 * ROWS

    def test_workers_solve_the_cells_of_memory(self, cluster, plain, monkeypatch):
        assert_same_cells(cluster[0], plain, monkeypatch)

    def test_workers_eliminate_a_category_as_memory_does(self, cluster, tmp_path):
        assert_same_beside_many_levels(cluster[0], tmp_path, "poisson")

    def test_generated_rows_go_to_the_workers(self, cluster):
        metrics, usage = fitted(cluster[0], Synthetic())
        assert usage["kind"] == "dask"
        assert metrics == pytest.approx(fitted(Memory(), Synthetic())[0], abs=1e-9)

    def test_a_mistake_in_the_data_comes_back_as_it_is(self, cluster, plain):
        with pytest.raises(DataError, match=r"log\(a\) is undefined"):
            everything(cluster[0], plain.but(inputs=("log(a)",)))

    def test_the_answer_outlives_a_worker_but_not_all(self, cluster, plain, monkeypatch):
        engine, workers = cluster
        settings = {"loss": "l1", "evaluation": "none"}
        spec = Specification.checked(settings)
        with engine.open(plain, spec.needs) as dataset:
            runner = dataset.examples.blocks.runner
            assert dataset.examples.blocks.is_kept
            pids, result = runner.client.run(os.getpid), runner._result
            (holder,) = runner.client.who_has(dataset.examples.blocks.sources[:1]).popitem()[1]

            def kill_in_the_fifth_pass(future):
                if runner.passes == 5 and holder in pids:
                    psutil.Process(pids.pop(holder)).kill()
                return result(future)

            monkeypatch.setattr(runner, "_result", kill_in_the_fifth_pass)
            objective = fit_dataset(spec, dataset).metrics["objective"]
            assert len(runner.client.nthreads()) == 1
            expected = fitted(Memory(), plain, **settings)[0]["objective"]
            assert objective == pytest.approx(expected, rel=1e-8)

            for worker in workers:
                worker.kill()
            runner.patience = 0.1
            with pytest.raises(ClusterError, match="0 of 1 workers"):
                dataset.examples.blocks.reduce(len)


def test_a_local_cluster_stays_on_loopback_admits_no_one_and_closes(plain, confined, tmp_path):
    script = f"""
from contextlib import suppress
from http.client import HTTPConnection
from types import SimpleNamespace

import proclimits, psutil
from distributed import Client, Security
from modelspec.data.dataset import Needs
from modelspec.data.engines import Dask
from modelspec.data.sources import File

proclimits.get_memory_budget = lambda: SimpleNamespace(available=3 * 10**9)
with Dask(workers=2).open(File(path={plain.path!r}, target="y"), Needs()) as dataset:
    client = dataset.examples.blocks.runner.client
    pids = client.run(lambda: psutil.Process().pid).values()
    print(len(dataset.examples), len(pids), end=" ")
    scheduler = client.scheduler_info()
    for worker in scheduler["workers"].values():
        assert worker["memory_limit"] == 1.5e9 and worker["nanny"].startswith("tls://")
    for node in (scheduler, *scheduler["workers"].values()):
        page = HTTPConnection("127.0.0.1", node["services"]["dashboard"])
        page.request("GET", "/health")
        assert page.getresponse().status == 404
    address = scheduler["address"].partition("://")[2]
    for scheme, security in (("tcp", None), ("tls", Security.temporary())):
        with suppress(OSError), Client(f"{{scheme}}://{{address}}", security=security, timeout=0.5):
            print("admitted")
print(any(map(psutil.pid_exists, pids)))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], env=confined, cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == (f"{ROWS} 2 False\n", ""), done.stderr
    assert not list(tmp_path.iterdir())


def test_a_scheduler_that_cannot_be_reached_is_told_at_once(plain):
    started = time.monotonic()
    with pytest.raises(ClusterError, match="cannot reach a Dask scheduler"):
        everything(Dask(address=free_address(), timeout=0.5), plain)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(ClusterError):
        everything(Dask(address=f"127.0.0.1:{silent.getsockname()[1]}", timeout=0.5), plain)
    assert time.monotonic() - started < 5
    with pytest.raises(ConfigError, match=r"engine\.address"):
        everything(Dask(address="nonsense://127.0.0.1:1"), plain)


def test_a_missing_extra_is_named(plain, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed.utils", None)
    with pytest.raises(ConfigError, match=r"clone: pip install '\.\[dask\]'"):
        everything(Dask(), plain)
