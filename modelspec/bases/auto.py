"""`basis=auto`: the candidates that suit the data's size, within a budget of work."""

from math import comb
from typing import Literal

from pydantic import PositiveFloat

from modelspec.bases.basis import Basis, Choice, Declaration, Training
from modelspec.bases.kernel import TUNING_ROWS, Kernel
from modelspec.bases.linear import Linear
from modelspec.bases.products import Additive, Tensor
from modelspec.bases.sum import Sum

OPERATIONS = 3e12  # what a budget of 1 buys: about a minute on two cores
MOST_CENTRES = 9_000  # they take 3.7 GB
MOST_PAIRS = 45  # of 10 inputs: more would leave each pair too few functions
# Rough counts of operations: an additive model's Gram matrix for each row, REML on a pairwise
# model, and a kernel's tuning in factorisations.
ADDITIVE_WORK, PAIRWISE_WORK, TUNING_STEPS = 200.0**2, 50 * 800.0**3, 40.0


class Auto(Declaration, Choice, kind="auto"):
    """Try linear, additive, pairwise and kernel models, and take the simplest of the best."""

    budget: PositiveFloat = 1.0
    """Estimated work, where 1 is about a minute or two on two cores. It limits the candidates and
    a kernel's centres. It is not clock time, so a seed still fixes the result."""

    reads_targets = True

    def options(self, training: Training) -> list[Basis]:
        rows, inputs = training.extent.count, len(training.axes)
        allowance = self.budget * OPERATIONS
        kernel = Kernel(inputs=self.inputs, centers=self._centres(training))
        tuning = TUNING_STEPS * min(rows, TUNING_ROWS) ** 3
        offers: list[tuple[Basis, float]] = [(Additive(inputs=self.inputs), rows * ADDITIVE_WORK)]
        if 0 < comb(inputs, 2) <= MOST_PAIRS:
            offers.append((Tensor(inputs=self.inputs, interactions=2), PAIRWISE_WORK))
        offers.append((kernel, tuning))
        if inputs > 1:
            offers.append((kernel.but(additive=True), tuning))
        if inputs > 1 and rows <= TUNING_ROWS:
            # A second kernel, with widths of its own, picks up what acts on a finer scale.
            terms: dict[str, Declaration] = {"main": kernel.but(additive=True), "detail": kernel}
            offers.append((Sum(inputs=self.inputs, terms=terms), 3 * tuning))
        chosen: list[Basis] = [Linear(inputs=self.inputs)]
        for basis, work in offers:
            if work <= allowance:
                chosen.append(basis)
                allowance -= work
        return chosen

    def _centres(self, training: Training) -> int | Literal["auto"]:
        if not training.loss.is_squared or training.is_sparse:
            return "auto"
        affordable = int((self.budget * OPERATIONS / training.extent.count) ** 0.5)
        return max(100, min(MOST_CENTRES, affordable))
