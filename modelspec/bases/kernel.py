"""The kernel basis as users declare it."""

from dataclasses import replace
from typing import Annotated, Literal, cast

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from modelspec.bases.basis import Basis, Learned, Training
from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError
from modelspec.core.limits import MAX_COEFFICIENTS, require_memory
from modelspec.core.notes import Note
from modelspec.core.progress import progress
from modelspec.data.thinning import in_patches, without_copies
from modelspec.terms.kernel import Centres, KernelName
from modelspec.terms.radial import RADIAL
from modelspec.tuning.evidence import Evidence, Hyperparameters
from modelspec.tuning.outliers import robust_weights

FIRST_ROWS = 400  # tuning on these costs a hundredth of what it does on the most
TUNING_ROWS = 2_000  # a step takes a third of a second
STAGE_SLACK = 1.5  # a stage of tuning that is less than this larger than the last gains nothing
TUNING_CELLS = 40_000_000  # distances held at once: 320 MB
FIRST_PARTS, FIRST_NOISE = 0.1, 0.03  # variances beside the joint kernel's, where tuning starts
IDLE_WIDTH, IDLE_AMPLITUDE = 30, 1e-3  # past these an input moves the kernel by under 0.1%
CHOICES_A_CENTRE = 5
PLANNED_CENTRES = 400  # a design is searched with matrices of this side
MOST_CENTRES = 3_000  # a fit takes a few seconds
MOST_CENTRES_OTHER_LOSSES = 400  # their solvers factorise many times, and gain most when n ≫ p


class Kernel(Basis, kind="kernel"):
    """A smooth surface in any number of inputs, with one width for each."""

    function: KernelName | Literal["auto"] = "auto"
    """`matern` has smoothness 5/2, and `matern32` 3/2. `auto` takes the one that the data favours,
    or `gaussian` when a width is given."""
    width: PositiveFloat | dict[str, PositiveFloat] | Literal["auto"] = "auto"
    """In the user's units: one number, or one for each input by name."""
    centers: Annotated[int, Field(ge=1, lt=MAX_COEFFICIENTS)] | Literal["auto"] = "auto"
    """How many training rows serve as centres. `auto` is all, up to 3,000 (400 unless L2)."""
    degree: int = Field(default=2, ge=1, le=10)
    """Of the polynomial kernel."""
    additive: bool | Literal["only"] = False
    """Add a one-input exponential kernel for each input, or use `only` those."""
    amplitudes: dict[str, NonNegativeFloat] | Literal["auto"] = "auto"
    """The weights of those one-input kernels, by name."""

    reads_targets = True

    @property
    def title(self) -> str:
        name = "kernel" if self.function == "auto" else f"{self.function} kernel"
        return {False: name, True: f"{name} + additive kernel", "only": "additive kernel"}[
            self.additive
        ]

    def for_planning(self) -> Basis:
        return self.but(centers=PLANNED_CENTRES) if self.centers == "auto" else self

    def learn(self, training: Training) -> Learned:
        axes, sample = training.axes, training.sample
        origin, spreads = training.scaling
        columns = [axis.column for axis in axes]
        start, count = self._start(training, spreads), self._centre_count(training)
        has_evidence = training.has_targets and len(sample) > 3
        setting, is_tuned = start, bool(start.is_free[:-1].any()) and has_evidence
        if is_tuned and self.function != "polynomial":
            points = (sample.x[:, columns] - origin) / spreads
            if sample.group is None:
                setting = self._tuned(start, points, training, count)
            else:
                # With an effect of its own, what a group shares is not taken for a narrow width.
                points = np.column_stack([points, sample.group])
                setting = self._tuned(start.with_groups(), points, training, count).without_groups()
        pool = sample.some(CHOICES_A_CENTRE * count, training.seed).x[:, columns]
        names = [axis.variable.name for axis in axes]
        settled = self.but(
            function=self.function if self.function == "polynomial" else setting.function,
            width=dict(zip(names, (setting.widths * spreads).tolist(), strict=True)),
            amplitudes=dict(zip(names, setting.amplitudes.tolist(), strict=True))
            if self.additive
            else self.amplitudes,
        )
        term = Centres(
            label="kernel",
            columns=columns,
            function=cast(KernelName, settled.function),
            degree=self.degree,
            levels=[axis.levels for axis in axes],
            origin=origin,
            spreads=spreads,
            widths=setting.widths * spreads,
            joint=setting.joint,
            amplitudes=setting.amplitudes,
            centres=np.unique(pool, axis=0),
            guess=setting.noise * float(sample.w.mean()) if is_tuned else None,
        )
        notes = []
        if count < training.extent.count:
            notes.append(Note(f"Nyström centres: {count:,} of the {training.extent.count:,} rows."))
        relevant = np.sum(setting.widths < IDLE_WIDTH) * setting.joint
        relevant += np.sum(setting.amplitudes > IDLE_AMPLITUDE)
        term = term.thinned(count, training.seed)
        whitened = term if training.is_sparse else term.whitened()
        return Learned([whitened], settled, notes, tuned_settings=is_tuned * float(relevant))

    def _centre_count(self, training: Training) -> int:
        if self.centers == "auto":
            is_direct = training.loss.is_squared and not training.is_sparse
            count = MOST_CENTRES if is_direct else MOST_CENTRES_OTHER_LOSSES
        else:
            count = self.centers
        count = min(count, len(training.sample), TUNING_ROWS if training.is_trial else count)
        require_memory(40.0 * count**2, f"A kernel with {count:,} centres", "Lower basis.centers.")
        return count

    def _start(self, training: Training, spreads: Floats) -> Hyperparameters:
        """Where tuning starts, with what the user gave held fixed."""
        count = len(spreads)
        widths: Floats
        if isinstance(self.width, dict):
            widths = _by_name(self.width, training, "basis.width") / spreads
        else:
            widths = (np.nan if self.width == "auto" else self.width) / spreads
        amplitudes: Floats = np.full(count, np.nan if self.additive else 0.0)
        if self.additive and self.amplitudes != "auto":
            amplitudes = _by_name(self.amplitudes, training, "basis.amplitudes")
        if self.function == "polynomial":
            if self.additive:
                raise ConfigError("basis.additive: it does not go with basis.function=polynomial.")
            widths = np.nan_to_num(widths, nan=1.0)
        if self.additive == "only":
            widths = np.ones(count)
        given = np.concatenate([widths, amplitudes, [np.nan]])
        guesses = np.concatenate(
            [np.full(count, np.sqrt(count)), np.full(count, FIRST_PARTS / count), [FIRST_NOISE]]
        )
        with np.errstate(divide="ignore"):
            logs = np.log(np.where(np.isnan(given), guesses, given))
        function = self.function if self.function in RADIAL else "gaussian"
        return Hyperparameters(
            function, logs, np.isnan(given), joint=float(self.additive != "only")
        )

    def _tuned(
        self, start: Hyperparameters, points: Floats, training: Training, centres: int
    ) -> Hyperparameters:
        """Settle on a few rows, which is cheap, and then refine on more."""
        most = min(TUNING_ROWS, int(np.sqrt(TUNING_CELLS / points.shape[1])))
        counts = [min(most, len(points))]
        while counts[0] > STAGE_SLACK * FIRST_ROWS:
            counts.insert(0, max(FIRST_ROWS, counts[0] // 3))
        chooses = self.function == "auto" and start.is_free[: points.shape[1]].any()
        functions = (
            ["matern", "gaussian", "matern32", "exponential"] if chooses else [start.function]
        )
        settings = [replace(start, function=function) for function in functions]
        for count in progress(counts, "Tuning the kernel"):
            evidence = _evidence(points, training, count, centres, start, settings[0])
            if count == counts[0]:
                for place, setting in enumerate(settings):
                    nearest = replace(setting, logs=settings[0 if place < 3 else 2].logs)
                    settings[place] = evidence.optimised(nearest, 60 if place == 0 else 25)
                settings.sort(key=lambda setting: setting.cost)
            else:
                # Roughness shows only with enough rows, so the functions are compared again.
                settings = [evidence.optimised(s, 2) for s in settings[:2]] if chooses else settings
                settings.sort(key=lambda setting: setting.cost)
                settings[0] = evidence.optimised(settings[0], 20)
        return settings[0]


def _evidence(
    points: Floats,
    training: Training,
    count: int,
    centres: int,
    prior: Hyperparameters,
    current: Hyperparameters,
) -> Evidence:
    """On `count` rows, with the outliers that the loss would resist weighted down."""
    sample = training.sample
    resolvable = centres**2 / training.extent.count
    patches = in_patches(without_copies(sample), count, resolvable, training.seed)
    chosen = np.isin(sample.index, patches.index)
    targets, w = training.targets[chosen], sample.w[chosen] / sample.w.mean()
    is_category = np.array([*(axis.is_category for axis in training.axes), True])
    evidence = Evidence(points[chosen], is_category, targets, w, prior)

    def refit(weights: Floats) -> Floats:
        nonlocal current
        evidence.weights = np.maximum(weights, 1e-30)
        if current.cost == np.inf or count <= STAGE_SLACK * FIRST_ROWS:
            current = evidence.optimised(current, 10)
        return evidence.left_out_residuals(current)

    evidence.weights = np.maximum(robust_weights(training.loss, targets[:, 0], w, refit, 3), 1e-30)
    return evidence


def _by_name(values: dict[str, float], training: Training, setting: str) -> Floats:
    """One for each input, and NaN for those not named."""
    ordered = np.full(len(training.axes), np.nan)
    for name, value in values.items():
        ordered[training.place_of(name, setting)] = value
    return ordered
