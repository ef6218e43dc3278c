"""Which jobs a sweep runs: every combination, or those that a sweeper plugin asks for."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

from modelspec.app.composing import Composer, job_number, job_under_way
from modelspec.app.outcomes import Outcome
from modelspec.app.planning import Agenda, Planned
from modelspec.app.running import reused
from modelspec.app.sweeps.launching import launch, mailbox_for
from modelspec.app.sweeps.ranking import ANY_LOSS
from modelspec.app.sweeps.sweep import Sweep
from modelspec.app.tracking import Tracking
from modelspec.core.errors import ConfigError, ModelspecError
from modelspec.core.progress import progress
from modelspec.fitting.metrics import HIGHER_IS_BETTER


class TrialError(ModelspecError):
    """Tells a sweeper that a job has no value. The sweep itself lists the reason."""


def run_sweep(composer: Composer, plan: Agenda, command: str) -> int:
    """The exit status. A job that fails does not stop the others."""
    if composer.has_sweeper:
        _check_search(composer, plan)
    sweep = Sweep(plan, composer.axes, command)
    work = _search if composer.has_sweeper else _combine
    return sweep.conduct(partial(work, composer, plan, sweep))


def _combine(composer: Composer, plan: Agenda, sweep: Sweep) -> None:
    jobs = dict(enumerate(plan.jobs))
    if not composer.has_launcher:
        for number in progress(jobs, "Runs"):
            sweep.run(number, jobs[number])
        return
    for number, planned in enumerate(plan.jobs):
        if outcome := reused(planned.job):
            sweep.take(number, jobs.pop(number), outcome)
    if jobs:
        launch(composer, sweep, jobs)


@dataclass(frozen=True)
class Objective:
    """A sweeper's task function: it runs one job, and returns the metric that ranks it."""

    plan: Agenda
    tracking: Tracking
    metric: str | None
    run: Callable[[int, Planned], Outcome]

    def __call__(self, config: Any) -> float:
        outcome = self.run(job_number(), self.plan.trial(job_under_way(config), self.tracking))
        metric = self.metric or outcome.measure or ANY_LOSS
        if outcome.status:
            raise TrialError(outcome.problem)
        if (value := outcome.metrics.get(metric)) is None:
            raise ConfigError(f"rank_by: {outcome.name} has no {metric} to give the sweeper.")
        return value


def _search(composer: Composer, plan: Agenda, sweep: Sweep) -> None:
    # The metric must be fixed before the first job, so it cannot wait to see the losses.
    keys: Sequence[str] = [*composer.axes, *composer.sweeper.get("parametrization", ())]
    share_a_loss = not any(key.startswith(("loss", "experiment")) for key in keys)
    sweep.metric = sweep.job.rank_by or (None if share_a_loss else ANY_LOSS)
    at_once = composer.sweeper.get("n_jobs") or len(plan.jobs)
    with mailbox_for(composer, sweep, at_once) as mailbox:
        run = mailbox.run if composer.has_launcher else sweep.run
        objective = Objective(plan, sweep.job.tracking, sweep.metric, run)
        try:
            with mailbox.read_by(sweep) if composer.has_launcher else nullcontext():
                composer.search(objective, mailbox.folder.parent)
        except TrialError:
            raise ModelspecError("hydra/sweeper: it gave up, as jobs failed.") from None
        except ModelspecError:
            raise
        except Exception as error:
            raise ModelspecError(f"hydra/sweeper: it failed with {error!r}.") from error


def _check_search(composer: Composer, plan: Agenda) -> None:
    job, direction = plan.jobs[0].job, composer.sweeper.get("direction")
    if not job.task.takes("rank_by"):
        raise ConfigError(f"hydra/sweeper: task={job.task.kind} has no metric to search on.")
    wanted = "maximize" if job.rank_by in HIGHER_IS_BETTER else "minimize"
    if direction and getattr(direction, "name", direction) != wanted:
        metric = job.rank_by or "an error"
        raise ConfigError(f"hydra.sweeper.direction: for {metric}, it must be {wanted}.")
