"""A sweep's jobs in other processes, through Hydra's launchers.

A launcher gives up all its results when one worker dies, so each job leaves its outcome in a file.
"""

import pickle
import time
from collections.abc import Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from modelspec.app.composing import Composed, Composer
from modelspec.app.job import Job
from modelspec.app.running import FAILURE, Outcome, log_unfinished, run_job
from modelspec.core.disk import write_atomically
from modelspec.core.errors import ModelspecError
from modelspec.core.registry import load_plugins
from modelspec.core.threads import own_cores, share_cores


def launch(composer: Composer, planned: Sequence[tuple[Composed, Job]]) -> list[Outcome]:
    """Each job's outcome, in order."""
    jobs, started = [job for _, job in planned], time.time()
    slots = _jobs_at_once(composer.launcher)
    if "n_jobs" in composer.launcher:  # Joblib's own count of the cores misses nested cgroups
        composer.root.hydra.launcher.n_jobs = slots
    at_once = min(len(jobs), slots)
    # Submitit's local mode has no queue: it starts all that it is given.
    length = at_once if _is(composer.launcher, "LocalLauncher") else len(jobs)
    waves = [list(range(len(jobs))[k : k + length]) for k in range(0, len(jobs), length)]
    folder = jobs[0].tracking.new_folder("launcher")
    with _mailbox_in(folder) as mailbox, _awaiting_all(composer.launcher):
        letters = [Path(mailbox, str(number)) for number in range(len(jobs))]
        while waves:
            wave = waves.pop(0)
            work = partial(_run_elsewhere, [(jobs[k], letters[k]) for k in wave], at_once)
            try:
                composer.launch(work, [planned[k][0] for k in wave], folder)
            except BrokenProcessPool:
                # Joblib ends all its workers with the one that died. Alone, the culprit shows.
                left = [k for k in wave if not letters[k].exists()] if len(wave) > 1 else []
                waves = [*filter(None, [*([k] for k in left[:at_once]), left[at_once:]]), *waves]
            except Exception as error:
                raise ModelspecError(f"hydra/launcher: it failed with {error!r}.") from error
        outcomes = [_read(*pair, started) for pair in zip(jobs, letters, strict=True)]
    with suppress(OSError):
        folder.rmdir()  # unless the launcher left its logs there
    return outcomes


@contextmanager
def _mailbox_in(folder: Path) -> Iterator[str]:
    try:
        with TemporaryDirectory(dir=folder) as mailbox:
            yield mailbox
    finally:
        # Submitit's pickles hold each job's whole config, with any password in it.
        for file in folder.rglob("*.pkl"):
            file.unlink(missing_ok=True)


def _is(launcher: dict[str, Any], name: str) -> bool:
    return name in launcher["_target_"]


def _jobs_at_once(launcher: dict[str, Any]) -> int:
    """How many jobs share one machine's cores. A cluster gives each job its own."""
    count = -1 if _is(launcher, "LocalLauncher") else launcher.get("n_jobs") or 1
    return max(1, count if count > 0 else own_cores() + 1 + count)


def _run_elsewhere(work: Sequence[tuple[Job, Path]], at_once: int, number: int) -> None:
    job, letter = work[number]
    load_plugins()  # `solver=auto` chooses among those that are loaded
    with share_cores(at_once):
        outcome = run_job(job, alone=False)
    write_atomically(letter, pickle.dumps(outcome))


def _read(job: Job, letter: Path, started: float) -> Outcome:
    if letter.exists():
        outcome: Outcome = pickle.loads(letter.read_bytes())
        return outcome
    problem = "Its worker died, as when it runs out of memory or time."
    if logs := [path for path in letter.parents[1].iterdir() if path != letter.parent]:
        problem += f" The launcher's logs are in {logs[0]}."
    log_unfinished(job, "FAILED", problem, started)
    return Outcome(job.run_name, FAILURE, problem)


@contextmanager
def _awaiting_all(launcher: dict[str, Any]) -> Iterator[None]:
    """Hydra stops waiting for Submitit at the first job that died, while the others still run."""
    if not _is(launcher, "submitit"):
        yield
        return
    from submitit import Job as Submitted
    from submitit.core.utils import UncompletedJobError

    results = Submitted.results

    def results_or_none(job: Any) -> Any:
        with suppress(UncompletedJobError):
            return results(job)
        return [None]

    Submitted.results = results_or_none  # type: ignore[method-assign,assignment]
    try:
        yield
    finally:
        Submitted.results = results  # type: ignore[method-assign]
