"""A warped kernel's coordinates and weights, by variational inference on small batches.

The cost is that of `evidence.py`, on a batch, scaled up to all the rows. Each step of Adam takes
its gradient at a draw from a Gaussian around the settings, whose precision follows the squared
gradients. So a setting that the data hardly determines stays near its prior, and is not overfitted.
Single precision is enough for this, and twice as fast.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from modelspec.core.arrays import Floats, Integers, Mask
from modelspec.core.lapack import in_place
from modelspec.objective.losses import Loss
from modelspec.terms.radial import PROFILES
from modelspec.terms.warped import KernelPart, Places, Points, Warped

BATCH_ROWS = 256  # a step takes about 2 ms
STEPS, MORE_STEPS = 100, 250  # the latter where many rows or little noise determine more
MANY_ROWS, LITTLE_NOISE = 5_000, 0.01  # of the target's variance
BROAD_STEPS = 20  # before which the kernel cannot tell what a neighbourhood is
RATE = 0.1  # in a logarithm; it falls to zero over the second half
MOMENTUM, MEMORY, RECENCY = 0.9, 0.99, 0.9  # of the gradients, their squares, and the precisions
REFRESH = 10  # steps between searches for neighbourhoods
FIRST_DISTANCE = 0.5  # that a deviation in every input makes, at the prior's centre
FIRST_MIXING = 0.3
NOISES = np.exp(np.linspace(-9, 2, 23))  # the best of these starts the search
ROUNDING = 1e-5  # of a kernel's values in single precision, once it is factorised

# The priors' deviations. All but the mixing are of logarithms.
PRIORS = {
    "scale": 2.0,  # of all of a part's coordinates
    "relevance": 1.5,  # of an input
    "steps": 0.75,  # of one stretch between knots, or one level, within its input
    "mixing": 1.0,
    "amplitude": 3.0,
    "trend": 3.0,
    "group": 3.0,
    "noise": 5.0,
}
DRAWN = ("relevance", "steps", "mixing")  # the others are few, and well determined
Settings = dict[tuple[str, int], Floats]


@dataclass(frozen=True)
class TunedWarps:
    """`noise` is at a weight of 1, and `freedom` counts the settings that the data determined."""

    kernel: Warped
    noise: float
    freedom: float


class WarpTuner:
    """`kernel` has its grid, and each part's function and number of mixtures."""

    def __init__(
        self,
        kernel: Warped,
        inputs: Floats,
        targets: Floats,
        w: Floats,
        groups: Floats | None,
        loss: Loss,
        seed: int,
    ) -> None:
        grid, places = kernel.grid, kernel.grid.places(inputs)
        self.kernel, self.groups, self.loss, self.w = kernel, groups, loss, w / w.mean()
        self.places = Places(places.slots, places.fractions.astype(np.float32), places.codes)
        self.targets, self.random = targets.astype(np.float32), np.random.default_rng(seed)
        self.residuals = targets[:, 0].copy()
        self.owners = np.repeat(np.arange(len(grid.starts) - 1), np.diff(grid.starts))
        self.on_line = self.owners < grid.line_count
        self.firsts = grid.starts[self.owners]
        self.shares = self._on_slots(self.places, np.full(places.slots.shape, 1 / len(w)))
        rises = np.diff(kernel.standard, prepend=0) * (np.arange(len(self.owners)) > self.firsts)
        self.first_steps = np.where(self.on_line, rises, 1).astype(np.float32).astype(float)
        sizes = {("noise", 0): 1, ("trend", 0): 1, ("group", 0): 1}
        for k, part in enumerate(kernel.parts):
            sizes |= {("scale", k): 1, ("relevance", k): len(grid.starts) - 1, ("amplitude", k): 1}
            sizes |= {("steps", k): len(self.owners), ("mixing", k): part.mixing.size}
        ends = np.cumsum(list(sizes.values()))
        self.layout = {
            key: slice(end - sizes[key], end) for key, end in zip(sizes, ends, strict=True)
        }
        self.names = np.repeat([name for name, _ in sizes], list(sizes.values()))
        self.mean = np.zeros(len(self.names))

    def tuned(self) -> TunedWarps:
        names, count = self.names, len(self.w)
        rows, prior = min(BATCH_ROWS, count), np.array([PRIORS[name] for name in names]) ** -2.0
        is_drawn, is_mixing = np.isin(names, DRAWN), names == "mixing"
        # Each of the few that all the others lean on may move faster.
        rates, mean = np.where(is_drawn, RATE, 2 * RATE), self.mean
        mean[is_mixing] = FIRST_MIXING * self.random.normal(size=is_mixing.sum())
        mean[self.layout["noise", 0]] = self._first_noise(self.random.permutation(count)[:rows])
        momentum, squares, precision = np.zeros((3, len(mean)))
        steps = STEPS
        for step, batch in enumerate(self._batches(rows), 1):
            if step == STEPS // 2 and (count > MANY_ROWS or self._noise() < LITTLE_NOISE):
                steps = MORE_STEPS
            if step > steps:
                break
            draw = is_drawn * self.random.normal(size=len(mean)) / np.sqrt(prior + precision)
            gradient = self._gradient(mean + draw, batch)
            precision += (1 - RECENCY) * (gradient**2 * count / rows / 2 - precision)
            gradient = gradient * count / rows + prior * mean
            momentum += (1 - MOMENTUM) * (gradient - momentum)
            squares += (1 - MEMORY) * (gradient**2 - squares)
            size = np.sqrt(squares / (1 - MEMORY**step)) + 1e-8
            slowing = min(1, 2 * (steps + 1 - step) / steps)
            mean -= slowing * rates * momentum / (1 - MOMENTUM**step) / size
        # A length is the mean of its log-normal posterior, which is above the median.
        self.mean = mean + (is_drawn & ~is_mixing) / (prior + precision) / 2
        settings = self._named(self.mean)
        parts, trend = self._parts(settings)[0], float(np.exp(settings["trend", 0][0]))
        noise = float(np.exp(settings["noise", 0][0])) + ROUNDING
        freedom = float(np.sum(precision / (prior + precision)))
        return TunedWarps(self.kernel.but(parts=parts, trend=trend), noise, freedom)

    def cost(self, batch: Integers) -> float:
        """Of the tuned settings on these rows, as `Evidence` has it."""
        settings = self._named(self.mean)
        sizes, squares = self._spectrum(settings, batch)
        return float(self._costs(sizes, squares, np.exp(settings["noise", 0]))[0])

    def _noise(self) -> float:
        return float(np.mean(self.w * self.residuals**2))

    def _first_noise(self, batch: Integers) -> float:
        costs = self._costs(*self._spectrum(self._named(self.mean), batch), NOISES)
        return float(np.log(NOISES[costs.argmin()]))

    def _spectrum(self, settings: Settings, batch: Integers) -> tuple[Floats, Floats]:
        """The weighted kernel's eigenvalues, and the targets' squares along its eigenvectors."""
        roots = np.sqrt(self._weights(batch))[:, None]
        sizes, axes = np.linalg.eigh(roots * _Batch(self, settings, batch).matrix * roots.T)
        return sizes.clip(0), np.square(axes.T @ (roots * self.targets[batch])).sum(axis=1)

    def _costs(self, sizes: Floats, squares: Floats, noises: Floats) -> Floats:
        totals = sizes[:, None] + noises + ROUNDING
        costs = len(sizes) * np.log(squares @ (1 / totals) + 1e-300) + np.log(totals).sum(axis=0)
        return np.asarray(costs * self.targets.shape[1] / 2)

    def _weights(self, batch: Integers) -> Floats:
        """With the outliers that the loss would resist weighted down."""
        w = self.w[batch]
        factors = self.loss.outlier_factors(self.residuals[batch], w)
        return np.asarray(np.maximum(self.loss.squared_weights(w) * factors, 1e-20), np.float32)

    def _batches(self, rows: int) -> Iterator[Integers]:
        """Random ones show the broad shape. Later every other one is a neighbourhood."""
        count, waiting, near = len(self.w), np.arange(0), list[Integers]()
        for step in itertools.count():
            if step % 2 and step >= BROAD_STEPS and count > rows:
                near = near or self._neighbourhoods(rows)
                yield near.pop()
                continue
            if len(waiting) < rows:
                waiting = np.append(
                    waiting, np.setdiff1d(self.random.permutation(count), waiting, True)
                )
            yield waiting[:rows]
            waiting = waiting[rows:]

    def _neighbourhoods(self, rows: int) -> list[Integers]:
        part, places = self._parts(self._named(self.mean))[0][0], self.places
        anchors = places[self.random.integers(len(self.w), size=REFRESH // 2)]
        points = [part.points(p, p.on_lines(self.kernel.standard)) for p in (anchors, places)]
        return list(part.distances(*points).argpartition(rows - 1)[:, :rows])

    def _named(self, flat: Floats) -> Settings:
        return {key: flat[span] for key, span in self.layout.items()}

    def _parts(self, settings: Settings) -> tuple[list[KernelPart], list[Floats]]:
        """With each one's steps from knot to knot, and its levels' lengths."""
        parts, steps, inputs = [], [], max(len(self.kernel.grid.starts) - 1, 1)
        for k, part in enumerate(self.kernel.parts):
            logs = (
                settings["scale", k] + settings["relevance", k][self.owners] + settings["steps", k]
            )
            first = FIRST_DISTANCE / (inputs**0.5 if part.is_squared else inputs)
            steps.append(first * self.first_steps * np.exp(logs))
            along = steps[k].cumsum()
            along -= np.bincount(self.owners, self.shares * along)[self.owners]
            amplitude = float(np.exp(settings["amplitude", k][0])) / len(self.kernel.parts)
            mixing = settings["mixing", k].reshape(part.mixing.shape) * FIRST_MIXING / inputs**0.5
            table = np.where(self.on_line, along, steps[k])
            parts.append(part.but(amplitude=amplitude, table=table, mixing=mixing))
        return parts, steps

    def _on_slots(self, places: Places, slopes: Floats) -> Floats:
        """From slopes in the points' positions to those in a table."""
        slots, ahead, count = places.slots.ravel(), slopes * places.fractions, len(self.owners)
        behind = np.bincount(slots, (slopes - ahead).ravel(), count)
        return np.asarray(behind + np.bincount(slots + 1, ahead.ravel(), count), float)

    def _gradient(self, flat: Floats, rows: Integers) -> Floats:
        from modelspec.terms.distances import pull_back

        settings, gradient = self._named(flat), np.zeros(len(flat))
        batch, slopes, targets = (
            _Batch(self, settings, rows),
            self._named(gradient),
            self.targets[rows],
        )
        noises = float(np.exp(settings["noise", 0][0])) / self._weights(rows)
        inverse = batch.matrix.T
        np.fill_diagonal(inverse, inverse.diagonal() * (1 + ROUNDING) + noises)
        if not (in_place("potrf", inverse) and in_place("potri", inverse)):
            slopes["noise", 0][:] = -1
            return gradient
        inverse = np.where(_is_lower(len(rows)), inverse, inverse.T)
        alpha = inverse @ targets
        self.residuals[rows] = alpha[:, 0] / inverse.diagonal()
        pull = inverse * (targets.shape[1] / 2)
        pull -= (targets.size / 2 / max(float(np.vdot(alpha, targets)), 1e-20) * alpha) @ alpha.T
        slopes["noise", 0][:] = pull.diagonal() @ noises
        slopes["group", 0][:] = 0 if batch.shared is None else np.vdot(pull, batch.shared)
        on_trend = batch.trend * batch.points[0].positions @ pull
        slopes["trend", 0][:] = np.vdot(on_trend, batch.points[0].positions)
        lines, codes, count = len(batch.standard), batch.places.codes, len(self.owners)
        for k, (part, points) in enumerate(zip(batch.parts, batch.points, strict=True)):
            slopes["amplitude", k][:] = part.amplitude * np.vdot(pull, batch.values[k])
            on_positions, on_lengths = (
                np.empty_like(points.positions),
                np.empty_like(points.lengths),
            )
            pull_back(
                pull * batch.declines[k],
                part.is_squared,
                points.positions,
                codes,
                on_positions,
                on_lengths,
            )
            on_positions = -part.amplitude * on_positions + (0 if k else 2 * on_trend)
            along = self._on_slots(batch.places, on_positions[:lines])
            along -= self.shares * np.bincount(self.owners, along)[self.owners]
            lengths = np.bincount(codes.ravel(), (on_lengths * points.lengths).ravel(), count)
            logs = along[::-1].cumsum()[::-1] * batch.steps[k] * self.on_line
            logs -= part.amplitude * (1 + part.is_squared) * lengths
            slopes["steps", k][:], slopes["scale", k][:] = logs, logs.sum()
            slopes["relevance", k][:] = np.bincount(self.owners, logs)
            if part.mixing.size:
                mixed = (
                    on_positions[lines:] * FIRST_MIXING / (len(self.kernel.grid.starts) - 1) ** 0.5
                )
                own = slopes["mixing", k].reshape(part.mixing.shape)
                own[:, :lines] = mixed @ batch.standard.T
                for row, values in zip(own if len(codes) else [], mixed, strict=False):
                    row += np.bincount(
                        (codes + len(row) - count).ravel(), np.tile(values, len(codes)), len(row)
                    )
        return gradient


class _Batch:
    """The kernel on some rows, with what its gradient needs."""

    def __init__(self, tuner: WarpTuner, settings: Settings, rows: Integers) -> None:
        self.places, (self.parts, self.steps) = tuner.places[rows], tuner._parts(settings)
        self.standard = self.places.on_lines(tuner.kernel.standard)
        self.points: list[Points] = [part.points(self.places, self.standard) for part in self.parts]
        self.trend, first = float(np.exp(settings["trend", 0][0])), self.points[0].positions
        self.matrix, self.values, self.declines = (self.trend * first.T) @ first + 1, [], []
        for part, points in zip(self.parts, self.points, strict=True):
            values, declines = PROFILES[part.function].with_decline(part.distances(points, points))
            self.matrix += part.amplitude * values
            self.values.append(values)
            self.declines.append(declines)
        self.shared = None
        if tuner.groups is not None:
            # With an effect of its own, what a group shares is not taken for a short length.
            is_shared = tuner.groups[rows] == tuner.groups[rows, None]
            self.shared = np.exp(settings["group", 0][0], dtype=np.float32) * is_shared
            self.matrix += self.shared


@cache
def _is_lower(side: int) -> Mask:
    return np.tri(side, dtype=bool)
