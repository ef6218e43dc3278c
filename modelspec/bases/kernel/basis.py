"""The kernel basis as users declare it."""

from typing import Annotated, Literal, Self, cast

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from modelspec.bases.basis import Basis, CellSizes, Learned, Training
from modelspec.bases.kernel.textbook import Widths
from modelspec.bases.kernel.warped import Warps
from modelspec.core.limits import MAX_COEFFICIENTS, require_memory
from modelspec.core.notes import Note
from modelspec.data.thinning import equal_inputs
from modelspec.terms.kernel import Centres
from modelspec.terms.stationary import TextbookName

CHOICES_A_CENTRE = 5
PLANNED_CENTRES = 400  # a design is searched with matrices of this side
FEW_CENTRES = 500  # up to here coefficients are solved for as in any basis, and have a covariance
MOST_CENTRES = 3_000  # where cells do not apply: a fit takes a few seconds
MOST_CENTRES_OTHER_LOSSES = 400  # their solvers factorise many times, and gain most when n ≫ p
EXACT_ROWS = 5_000  # one cell of so many takes a second and 400 MB
CELL_WORK, SMALLEST_CELL = 2e10, 700  # rows times a cell's squared side, for a few seconds
MOST_ROWS_KEPT, MOST_VALUES_KEPT = 250_000, 10_000_000  # so that a model's file stays near 100 MB


class Kernel(Basis, kind="kernel"):
    """A surface in any number of inputs, which learns how much each one matters, and where."""

    function: TextbookName | Literal["product", "auto"] = "auto"
    """`matern` has smoothness 5/2, and `matern32` 3/2. `product` multiplies an exponential for each
    input. `auto` takes what the data favours, or `gaussian` when a width is given."""
    warp: bool | Literal["auto"] = "auto"
    """Learn a monotone warp of each input, in place of a width. With `auto` the data decides,
    unless the settings name a textbook kernel."""
    mixtures: Annotated[int, Field(ge=0, le=50)] = 6
    """With warps: how many further coordinates are learned, each a mixture of all the inputs."""
    width: PositiveFloat | dict[str, PositiveFloat] | Literal["auto"] = "auto"
    """In the user's units: one number, or one for each input by name."""
    centers: PositiveInt | Literal["auto"] = "auto"
    """How many training rows serve as centres. `auto` is all under L2 and the likelihoods, and
    else 400."""
    degree: int = Field(default=2, ge=1, le=10)
    """Of the polynomial kernel."""
    additive: bool | Literal["only"] = False
    """Add a one-input exponential kernel for each input, or use `only` those."""
    amplitudes: dict[str, NonNegativeFloat] | Literal["auto"] = "auto"
    """The weights of those one-input kernels, by name."""

    reads_targets = True
    is_screened = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        has_widths = self.width != "auto" or self.additive or self.function == "polynomial"
        if (self.warp is True or self.function == "product") and (has_widths or not self.warp):
            raise ValueError(
                "warps, which function=product needs, take the place of a width, of additive "
                "parts and of a polynomial."
            )
        if self.additive and self.function == "polynomial":
            raise ValueError("basis.additive does not go with basis.function=polynomial.")
        return self

    @property
    def title(self) -> str:
        name = "kernel" if self.function == "auto" else f"{self.function} kernel"
        name = (
            f"warped {name}" + " with no mixtures" * (not self.mixtures)
            if self.warp is True
            else name
        )
        return {False: name, True: f"{name} + additive kernel", "only": "additive kernel"}[
            self.additive
        ]

    def for_planning(self) -> Basis | None:
        if self.warp is True or self.function == "product":
            return None
        return self.but(
            warp=False, centers=PLANNED_CENTRES if self.centers == "auto" else self.centers
        )

    def learn(self, training: Training) -> Learned:
        learned = training.earlier or self._tuned(training)
        term = cast(Centres, learned.terms[0])
        count, cells = self._sizes(training, term)
        require_memory(40.0 * count**2, f"A kernel with {count:,} centres", "Lower basis.centers.")
        inputs = [axis.given if term.sees_missing else axis.values for axis in training.axes]
        chosen = np.isin(
            training.sample.index,
            training.sample.some(CHOICES_A_CENTRE * count, training.seed).index,
        )
        pool = np.column_stack(inputs)[chosen]
        term = term.but(centres=pool[np.sort(equal_inputs(pool)[1])], root=None).thinned(
            count, training.seed
        )
        used, rows = cells.total if cells else count, training.extent.count
        notes = [Note(f"The kernel's centres are {used:,} of the {rows:,} rows.")] * (used < rows)
        term = term if training.is_sparse else term.whitened()
        return Learned([term], learned.settled, notes, {}, learned.tuned_settings, cells)

    def shared_centres(self, training: Training) -> int:
        """How many there are where there are no cells."""
        is_direct = training.loss.is_squared and not training.is_sparse
        most = MOST_CENTRES if is_direct else MOST_CENTRES_OTHER_LOSSES
        return min(most if self.centers == "auto" else self.centers, len(training.sample))

    def _tuned(self, training: Training) -> Learned:
        is_open = self.function == "auto" and self.width == "auto" and not self.additive
        wants = self.warp is True or self.function == "product"
        may_warp = training.has_targets and (wants or (self.warp == "auto" and is_open))
        widths = None if wants and may_warp else Widths(self, training)
        if not may_warp or (widths and widths.suffice()):
            assert widths
            return widths.learned()
        warps = Warps(self, training)
        return widths.learned() if widths and widths.beat(warps) else warps.learned()

    def _sizes(self, training: Training, term: Centres) -> tuple[int, CellSizes | None]:
        """How many centres serve all the rows, and what cells add to them."""
        rows = training.extent.count
        is_complete = term.sees_missing or not training.extent.missing[term.columns].any()
        is_possible = training.allows_cells and is_complete and self.function != "polynomial"
        if self.centers == "auto":
            total = min(rows, MOST_ROWS_KEPT, MOST_VALUES_KEPT // len(term.columns))
        else:
            total = min(rows, self.centers)
            is_possible = is_possible and total >= min(rows, MAX_COEFFICIENTS)
        if not is_possible or total <= FEW_CENTRES:
            return self.shared_centres(training), None
        if rows <= EXACT_ROWS:
            return 1, CellSizes(total, total)
        side = max(SMALLEST_CELL, int(np.sqrt(CELL_WORK / total)))
        return side, CellSizes(total, side)
