"""The network basis as users declare it."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from modelspec.bases.basis import Basis, Learned, Training
from modelspec.bases.network.descent import Descent
from modelspec.bases.network.misfit import Misfit
from modelspec.core.errors import ConfigError
from modelspec.core.limits import require_memory
from modelspec.core.notes import Note
from modelspec.core.progress import progress
from modelspec.terms.network import Units

FEWEST_UNITS, MOST_UNITS = 4, 50
USUAL_WEIGHTS, MOST_WEIGHTS = 1_000, 6_000  # each step factorises a matrix of this side
RACE_ROWS, RACE_STEPS = 2_000, 20  # enough to tell a good start from a bad one
STEEPNESSES = (1.0, 2.0, 0.5)  # of the starts in turn: gentle units mistake fast waves for noise
SCREENING_STEPS = 30
WILDEST_TARGET = 1e30  # its square must not overflow


class Network(Basis, kind="network"):
    """One hidden layer of tanh units, trained under a weight decay that tunes itself."""

    units: Annotated[int, Field(ge=1, le=1_000)] | Literal["auto"] = "auto"
    """How many tanh units. `auto` is 4 to 50: more with more rows, and fewer with many inputs."""
    restarts: int = Field(3, ge=1, le=100)
    """How many random starts get a short run. The best one continues."""
    iterations: int = Field(150, ge=1, le=100_000)
    """The most steps that the best start takes, its short run included."""

    reads_targets = True

    @property
    def title(self) -> str:
        return "network" if self.units == "auto" else f"network of {self.units} units"

    def learn(self, training: Training) -> Learned:
        settled, notes = (
            self,
            [Note("The network's optimum is local: another seed may find another.")],
        )
        if self.units == "auto":
            if len(names := _worthwhile_inputs(training)) < len(training.axes):
                notes.append(Note(
                    f"The network uses {len(names):,} of the {len(training.axes):,} inputs: those "
                    "that a small one found most useful. Set basis.units to use them all."
                ))  # fmt: skip
                settled, training = self.but(inputs=names), training.on(names)
            units = min(_wanted_units(training), _affordable_units(training))
        else:
            units = self.units
        run = _trained(training, units, self.restarts, self.iterations)
        hidden = run.theta[: units * _width(training)].reshape(units, -1)
        if not training.intercept:  # one flat unit does the work that the output's bias did
            hidden = np.vstack([hidden, np.eye(1, hidden.shape[1], hidden.shape[1] - 1)])
        guess = float(run.decay[-1] * training.extent.weight / training.extent.observations)
        return Learned(
            [_untrained(training).but(hidden=hidden, guess=guess)],
            settled.but(units=units),
            notes,
            curves={"network_loss": list(enumerate(run.curve, 1))},
            tuned_settings=float(run.freedom[:-1].sum()),
        )


def _trained(training: Training, units: int, restarts: int, steps: int) -> Descent:
    """Race the starts on a few rows, and continue the one with the best evidence on them all."""
    _check_size(training, units)
    owners = np.repeat(np.arange(len(training.axes)), [a.levels or 1 for a in training.axes])
    random = np.random.default_rng(training.seed)
    few, runs = _misfit(training, units, RACE_ROWS), []
    for steepness in progress(np.resize(STEEPNESSES, restarts), "Comparing starts"):
        runs.append(Descent.start(few, owners, steepness, random))
        runs[-1].advance(few, training.loss, min(steps, RACE_STEPS))
    best = min(runs, key=lambda run: run.cost)
    every = _misfit(training, units, len(training.sample))
    best.advance(every, training.loss, steps - len(best.curve))
    return best


def _worthwhile_inputs(training: Training) -> list[str]:
    """All, unless they allow few units: then drop some that a small network ignores."""
    axes, wanted = training.axes, _wanted_units(training)
    if 2 * _affordable_units(training) < wanted:
        freedom = _trained(training, FEWEST_UNITS, 1, SCREENING_STEPS).freedom[: len(axes)]
        count = max(USUAL_WEIGHTS // wanted, np.count_nonzero(freedom > 0.5))
        axes = [axes[place] for place in np.sort(np.argsort(-freedom)[:count])]
    return [axis.variable.name for axis in axes]


def _wanted_units(training: Training) -> int:
    return int(np.clip(np.sqrt(training.extent.observations), FEWEST_UNITS, MOST_UNITS))


def _affordable_units(training: Training) -> int:
    return max(FEWEST_UNITS, USUAL_WEIGHTS // (_width(training) + training.targets.shape[1]))


def _check_size(training: Training, units: int) -> None:
    weights = units * _width(training) + (units + 1) * training.targets.shape[1]
    advice = "Lower basis.units, or name fewer basis.inputs."
    if weights > MOST_WEIGHTS:
        raise ConfigError(
            f"basis.units: {units:,} units on {_width(training) - 1:,} inputs and levels have "
            f"{weights:,} weights, and the limit is {MOST_WEIGHTS:,}. {advice}"
        )
    needed = 40.0 * (weights**2 + len(training.sample) * (units + _width(training)))
    require_memory(needed, f"A network of {weights:,} weights", advice)


def _untrained(training: Training) -> Units:
    origin, spreads = training.scaling
    return Units(
        label="network",
        columns=[axis.column for axis in training.axes],
        levels=[axis.levels for axis in training.axes],
        origin=origin,
        spreads=spreads,
        hidden=np.zeros(0),
    )


def _misfit(training: Training, units: int, count: int) -> Misfit:
    """On `count` rows, each weighted by the number of observations that it stands for."""
    sample, extent = training.sample, training.extent
    chosen = np.isin(sample.index, sample.some(count, training.seed).index)
    w = training.loss.squared_weights(sample.w[chosen] / sample.w.mean())
    w = w / w.mean() * extent.observations / extent.count
    points = _untrained(training).points(sample.x[chosen])
    targets = training.targets[chosen].clip(-WILDEST_TARGET, WILDEST_TARGET)
    # Training magnifies the last digits, which depend on the user's units: we round them away.
    return Misfit(points.round(7), targets.round(7), w.astype(np.float32).astype(float), units)


def _width(training: Training) -> int:
    """The weights of one unit: one for each number and each level, and a bias."""
    return sum(axis.levels or 1 for axis in training.axes) + 1
