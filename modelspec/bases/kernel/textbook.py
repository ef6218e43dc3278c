"""Learning a textbook kernel: its function, and a width for each input."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from modelspec.bases.basis import Learned, Training
from modelspec.bases.kernel.warped import Warps
from modelspec.core.arrays import Floats
from modelspec.core.progress import progress
from modelspec.data.rows import Rows
from modelspec.data.thinning import in_patches, without_copies
from modelspec.terms.radial import PROFILES
from modelspec.terms.stationary import Textbook
from modelspec.tuning.evidence import LOG_NOISE, Evidence, Hyperparameters
from modelspec.tuning.outliers import robust_weights

FIRST_ROWS = 250  # a step on these takes 2 ms
TUNING_ROWS = 2_000  # a step takes a third of a second
STAGE_SLACK = 1.5  # a stage of tuning that is less than this larger than the last gains nothing
TUNING_CELLS = 40_000_000  # distances held at once: 320 MB
FIRST_PARTS, FIRST_NOISE = 0.1, 0.03  # variances beside the joint kernel's, where tuning starts
IDLE_WIDTH, IDLE_AMPLITUDE = 30, 1e-3  # past these an input moves the kernel by under 0.1%
MOST_INPUTS = 30  # a table with more is no smooth function's, and is left to the warps
NEARLY_EXACT = 1e-4  # of the variance: where so little is unexplained, warps could only add kinks
# Widths follow a few large residuals more than warps do. That matters when the residuals' kurtosis,
# which is 3 for Gaussian noise, is HEAVY, unless the share of the variance in them is QUIET.
HEAVY, QUIET = 4.5, 0.01
FAINT = 1e-4  # of the kernel's variance, in noise that may well be none
UNPROVEN = 6.0  # in log likelihood: a smaller gain is no proof of such noise
LUCK = 2  # in log likelihood, for each width: twice Akaike's, as they are tuned on those very rows
FEWEST_FOR_WARPS = 30
FEW_INPUTS, NARROWER = 2, (1, 8, 64)  # in more inputs, few rows are within such widths of another


class Widths:
    """Tuning settles on a few rows, which is cheap, and then refines on more."""

    def __init__(self, basis: Any, training: Training) -> None:
        self.basis, self.training, sample = basis, training, training.sample
        self.origin, self.spreads = training.scaling
        self.columns = [axis.column for axis in training.axes]
        self.start, self.points = (
            self._start(),
            (sample.x[:, self.columns] - self.origin) / self.spreads,
        )
        if sample.group is not None:
            # With an effect of its own, what a group shares is not taken for a narrow width.
            self.start = self.start.with_groups()
            self.points = np.column_stack([self.points, sample.group])
        most = min(TUNING_ROWS, int(np.sqrt(TUNING_CELLS / self.points.shape[1])))
        self.counts = [min(most, len(sample))]
        while self.counts[0] > STAGE_SLACK * FIRST_ROWS:
            self.counts.insert(0, max(FIRST_ROWS, self.counts[0] // 3))

    def suffice(self) -> bool:
        """Whether warps are not worth a try."""
        if len(self.columns) == 1 or len(self.training.sample) < FEWEST_FOR_WARPS:
            return True
        return len(self.columns) <= MOST_INPUTS and bool(self._squares.mean() < NEARLY_EXACT)

    def beat(self, warps: Warps) -> bool:
        """By Akaike's criterion on the first rows, where a Gaussian likelihood can be trusted."""
        if len(self.columns) > MOST_INPUTS:
            return False
        mean = self._squares.mean()
        if mean > QUIET and np.mean(self._squares**2) > HEAVY * mean**2:
            return False
        best = min(
            self._functions[:2], key=_cost
        )  # the smooth ones, since warps do the rough better
        return best.cost + LUCK * _relevant(best) < warps.cost(self._first[0].index)

    def learned(self) -> Learned:
        basis, training, setting = self.basis, self.training, self.start
        is_tuned = (
            training.has_targets and len(training.sample) > 3 and basis.function != "polynomial"
        )
        setting = self._tuned() if is_tuned else setting
        setting = setting if training.sample.group is None else setting.without_groups()
        names, widths = (
            [axis.variable.name for axis in training.axes],
            setting.widths * self.spreads,
        )
        amplitudes = dict(zip(names, setting.amplitudes.tolist(), strict=True))
        settled = basis.but(
            function=basis.function if basis.function == "polynomial" else setting.function,
            warp=False,
            width=dict(zip(names, widths.tolist(), strict=True)),
            amplitudes=amplitudes if basis.additive else basis.amplitudes,
        )
        term = Textbook(
            label="kernel",
            columns=self.columns,
            function=settled.function,
            degree=basis.degree,
            levels=[axis.levels for axis in training.axes],
            origin=self.origin,
            spreads=self.spreads,
            widths=widths,
            joint=setting.joint,
            amplitudes=setting.amplitudes,
            centres=np.zeros(0),
            guess=setting.noise * float(training.sample.w.mean()) if is_tuned else None,
        )
        return Learned([term], settled, tuned_settings=is_tuned * _relevant(setting))

    def _start(self) -> Hyperparameters:
        """Where tuning starts, with what the user gave held fixed."""
        basis, training, spreads, count = self.basis, self.training, self.spreads, len(self.spreads)
        widths: Floats
        if isinstance(basis.width, dict):
            widths = _by_name(basis.width, training, "basis.width") / spreads
        else:
            widths = (np.nan if basis.width == "auto" else basis.width) / spreads
        amplitudes: Floats = np.full(count, np.nan if basis.additive else 0.0)
        if basis.additive and basis.amplitudes != "auto":
            amplitudes = _by_name(basis.amplitudes, training, "basis.amplitudes")
        if basis.function == "polynomial":
            widths = np.nan_to_num(widths, nan=1.0)
        if basis.additive == "only":
            widths = np.ones(count)
        given = np.concatenate([widths, amplitudes, [np.nan]])
        guesses = np.concatenate(
            [np.full(count, np.sqrt(count)), np.full(count, FIRST_PARTS / count), [FIRST_NOISE]]
        )
        with np.errstate(divide="ignore"):
            logs = np.log(np.where(np.isnan(given), guesses, given))
        function = basis.function if basis.function in PROFILES else "gaussian"
        return Hyperparameters(
            function, logs, np.isnan(given), joint=float(basis.additive != "only")
        )

    @property
    def _chooses(self) -> bool:
        return self.basis.function == "auto" and bool(self.start.is_free[: len(self.columns)].any())

    @cached_property
    def _first(self) -> tuple[Rows, Evidence, Hyperparameters]:
        start = replace(self.start, function="matern") if self._chooses else self.start
        rows, evidence = self._evidence(self.counts[0], start)
        # From wide widths a season looks like noise, so with few inputs narrow ones are tried too.
        count = len(self.columns)
        narrowing = np.append(start.is_free[:count], np.zeros(len(start.logs) - count))
        factors = NARROWER if count <= FEW_INPUTS and narrowing.any() else NARROWER[:1]
        starts = [replace(start, logs=start.logs - np.log(f) * narrowing) for f in factors]
        start = min((evidence.optimised(s, 3) for s in starts), key=_cost) if starts[1:] else start
        return rows, evidence, evidence.optimised(start, 60)

    @cached_property
    def _squares(self) -> Floats:
        """Of the first rows' left-out residuals, for a target of variance 1."""
        _, evidence, setting = self._first
        return evidence.left_out_residuals(setting) ** 2

    @cached_property
    def _functions(self) -> list[Hyperparameters]:
        """Each function's best setting on the first rows."""
        _, evidence, setting = self._first
        settings = [setting]
        for function in ["gaussian", "matern32", "exponential"] * self._chooses:
            nearest = settings[-1 if function == "exponential" else 0]
            settings.append(evidence.optimised(replace(nearest, function=function), 25))
        return settings

    def _tuned(self) -> Hyperparameters:
        settings = list(self._functions)
        for count in progress(self.counts[1:], "Tuning the kernel"):
            settings.sort(key=_cost)
            evidence = self._evidence(count, settings[0])[1]
            # Roughness shows only with enough rows, so the functions are compared again.
            settings = (
                [evidence.optimised(s, 2) for s in settings[:2]] if self._chooses else settings
            )
            settings.sort(key=_cost)
            settings[0] = evidence.optimised(settings[0], 20)
        best = min(settings, key=_cost)
        return best if best.noise > FAINT or self.counts[1:] else self._with_faint_noise(best)

    def _with_faint_noise(self, best: Hyperparameters) -> Hyperparameters:
        """Or with none: a few runs of a simulator can pass its weakest effects off as noise."""
        optimised = partial(self._first[1].optimised, iterations=60)
        # Another function's widths are too far off here to start a Gaussian from.
        fresh = [replace(self.start, function="gaussian")] * self._chooses
        best = min([best, *map(optimised, fresh)], key=_cost)
        starts = [best, replace(best, logs=np.minimum(best.logs, np.log(IDLE_WIDTH))), *fresh]
        starts = [replace(s, logs=np.append(s.logs[:-1], LOG_NOISE[0])) for s in starts]
        exact = min(map(optimised, starts), key=_cost)
        return exact if exact.cost < best.cost + UNPROVEN else best

    def _evidence(self, count: int, current: Hyperparameters) -> tuple[Rows, Evidence]:
        """On `count` rows, with the outliers that the loss would resist weighted down."""
        training, sample = self.training, self.training.sample
        resolvable = len(sample) if training.allows_cells else _resolvable(self.basis, training)
        patches = in_patches(without_copies(sample), count, resolvable, training.seed)
        chosen = np.isin(sample.index, patches.index)
        targets, w = training.targets[chosen], patches.w / sample.w.mean()
        is_category = np.array([*(axis.is_category for axis in training.axes), True])
        evidence = Evidence(self.points[chosen], is_category, targets, w, self.start)

        def refit(weights: Floats) -> Floats:
            nonlocal current
            evidence.weights = np.maximum(weights, 1e-30)
            if count == self.counts[0]:
                current = evidence.optimised(current, 10)
            return evidence.left_out_residuals(current)

        weights = robust_weights(training.loss, targets[:, 0], w, refit, 3)
        evidence.weights = np.maximum(weights, 1e-30)
        return patches, evidence


def _cost(setting: Hyperparameters) -> float:
    return setting.cost


def _resolvable(basis: Any, training: Training) -> float:
    """How many rows are about as dense as the centres can follow."""
    return float(basis.shared_centres(training) ** 2 / training.extent.count)


def _relevant(setting: Hyperparameters) -> float:
    """How many tuned settings make a difference."""
    count = len(setting.widths)
    widths = np.sum((setting.widths < IDLE_WIDTH) & setting.is_free[:count]) * setting.joint
    return float(widths + np.sum((setting.amplitudes > IDLE_AMPLITUDE) & setting.is_free[count:-1]))


def _by_name(values: dict[str, float], training: Training, setting: str) -> Floats:
    """One for each input, and NaN for those not named."""
    ordered = np.full(len(training.axes), np.nan)
    for name, value in values.items():
        ordered[training.place_of(name, setting)] = value
    return ordered
