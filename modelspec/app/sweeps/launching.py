"""A sweep's jobs in other processes, through Hydra's launchers.

A launcher gives its results only at the end, and none if a worker dies. So each job leaves its
outcome as a letter, which the sweep reads while the others still run.
"""

import pickle
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any

from modelspec.app.composing import Composer, job_number
from modelspec.app.outcomes import Outcome
from modelspec.app.planning import Planned
from modelspec.app.running import Occasion, perform, reused, unfinished
from modelspec.app.sweeps.sweep import Sweep
from modelspec.core.disk import write_atomically
from modelspec.core.errors import ModelspecError
from modelspec.core.registry import load_plugins
from modelspec.core.threads import own_cores, share_cores

POLL = 0.2  # seconds between looks for letters


@dataclass(frozen=True)
class Mailbox:
    """A folder that the sweep and its workers all see."""

    folder: Path
    occasion: Occasion
    at_once: int
    """How many jobs share one machine's cores."""

    def run(self, number: int, planned: Planned) -> Outcome:
        """One job, in a worker."""
        load_plugins()  # `solver=auto` chooses among those that are loaded
        with share_cores(self.at_once):
            outcome = reused(planned.job) or perform(planned.job, self.occasion)
        write_atomically(self.folder / f"{number}.letter", pickle.dumps((number, planned, outcome)))
        return outcome

    def order(self, number: int, planned: Planned) -> None:
        write_atomically(self.folder / f"{number}.order", pickle.dumps(planned))

    def fulfil(self, numbers: list[int], config: Any) -> None:
        """The task function: a launcher numbers its jobs from 0."""
        number = numbers[job_number()]
        self.run(number, pickle.loads((self.folder / f"{number}.order").read_bytes()))

    @contextmanager
    def read_by(self, sweep: Sweep) -> Iterator[None]:
        """In a thread, since a launcher needs the main one to hear of an interrupt."""
        is_over = Event()

        def read() -> None:
            is_last = False
            while not is_last:
                is_last = is_over.wait(POLL)
                for letter in sorted(self.folder.glob("*.letter"), key=lambda path: int(path.stem)):
                    sweep.take(*pickle.loads(letter.read_bytes()))
                    letter.unlink()

        with ThreadPoolExecutor(1) as pool:
            reading = pool.submit(read)
            try:
                yield
            finally:
                is_over.set()
                reading.result()


def launch(composer: Composer, sweep: Sweep, jobs: Mapping[int, Planned]) -> None:
    """Give the sweep an outcome for each job, by its number."""
    started, numbers = time.time(), list(jobs)
    with mailbox_for(composer, sweep, len(jobs)) as mailbox:
        # Submitit's local mode has no queue: it starts all that it is given.
        length = mailbox.at_once if _is(composer.launcher, "LocalLauncher") else len(jobs)
        length = min(length, composer.sweeper.get("max_batch_size") or length)
        waves = [numbers[k : k + length] for k in range(0, len(jobs), length)]
        for number, planned in jobs.items():
            mailbox.order(number, planned)
        while waves:
            wave = waves.pop(0)
            try:
                with mailbox.read_by(sweep):
                    _launch_wave(composer, mailbox, {number: jobs[number] for number in wave})
            except BrokenProcessPool:
                # Joblib ends all its workers with the one that died. Alone, the culprit shows.
                left = [k for k in wave if k not in sweep.runs] if len(wave) > 1 else []
                suspects, others = left[: mailbox.at_once], left[mailbox.at_once :]
                waves = [*filter(None, [*([k] for k in suspects), others]), *waves]
        problem = "Its worker died, as when it runs out of memory or time."
        if logs := [path for path in mailbox.folder.parent.iterdir() if path != mailbox.folder]:
            problem += f" The launcher's logs are in {logs[0]}."
    for number in (number for number in numbers if number not in sweep.runs):
        lost = unfinished(jobs[number].job, sweep.occasion, "FAILED", problem, started)
        sweep.take(number, jobs[number], lost)


@contextmanager
def mailbox_for(composer: Composer, sweep: Sweep, jobs: int) -> Iterator[Mailbox]:
    """It lies in a new folder for the launcher's own files."""
    launcher = composer.launcher
    count = -1 if _is(launcher, "LocalLauncher") else launcher.get("n_jobs") or 1
    slots = max(1, count if count > 0 else own_cores() + 1 + count)  # a cluster's job has its own
    if "n_jobs" in launcher:  # Joblib's own count of the cores misses nested cgroups
        composer.root.hydra.launcher.n_jobs = slots
    folder = sweep.job.tracking.new_folder("launcher")
    try:
        with TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as letters:
            yield Mailbox(Path(letters), sweep.occasion, min(jobs, slots))
    finally:
        # Submitit's pickles hold the whole config, with any password in it.
        for file in folder.rglob("*.pkl"):
            file.unlink(missing_ok=True)
        with suppress(OSError):
            folder.rmdir()  # unless the launcher left its logs there


def _launch_wave(composer: Composer, mailbox: Mailbox, jobs: Mapping[int, Planned]) -> None:
    folder, work = mailbox.folder.parent, partial(mailbox.fulfil, list(jobs))
    try:
        composer.launch(work, [planned.overrides for planned in jobs.values()], folder)
    except BrokenProcessPool:
        raise
    except Exception as error:
        if not (_is(composer.launcher, "submitit") and _await_submitted(composer, folder, error)):
            raise ModelspecError(f"hydra/launcher: it failed with {error!r}.") from error


def _await_submitted(composer: Composer, folder: Path, error: Exception) -> bool:
    """Hydra stops waiting for Submitit at the first job that died, while the others still run.

    It keeps the jobs to itself, so they are found again by Submitit's files. False if the error is
    not a job's death.
    """
    import psutil
    from submitit import SlurmJob
    from submitit.core.utils import UncompletedJobError

    if not isinstance(error, UncompletedJobError):
        return False
    for file in folder.rglob("*_submitted.pkl"):
        job_id = file.name.removesuffix("_submitted.pkl")
        if not _is(composer.launcher, "LocalLauncher"):
            SlurmJob(file.parent, job_id).wait()
        else:  # a local job's id is that of its process
            psutil.wait_procs([p for p in psutil.Process().children() if str(p.pid) == job_id])
    return True


def _is(launcher: dict[str, Any], name: str) -> bool:
    return name in launcher["_target_"]
