"""`basis=auto`: the candidates that suit the data's size, within a budget of work."""

from math import comb
from typing import Literal

from pydantic import PositiveFloat

from modelspec.bases.basis import Basis, Learned, Training
from modelspec.bases.kernel.basis import TUNING_ROWS, Kernel
from modelspec.bases.linear import Linear
from modelspec.bases.products import Additive, Tensor
from modelspec.bases.sum import Sum
from modelspec.objective.losses import L2

OPERATIONS = 3e12  # what a budget of 1 buys: about a minute on two cores
MOST_CENTRES = 9_000  # they take 3.7 GB
MOST_PAIRS = 45


class Auto(Basis, kind="auto"):
    """Try linear, additive, pairwise and kernel models, and take the simplest of the best."""

    budget: PositiveFloat = 1.0
    """Estimated work, where 1 is about a minute or two on two cores. It limits the candidates and
    a kernel's centres. It is not clock time, so a seed still fixes the result."""

    def learn(self, training: Training) -> Learned:
        raise NotImplementedError("basis=auto only yields candidates")

    def candidates(self, training: Training) -> list[Basis]:
        rows, inputs = training.extent.count, len(training.axes)
        allowance = self.budget * OPERATIONS
        kernel = Kernel(inputs=self.inputs, centers=self._centres(training))
        tuning = 40.0 * min(rows, TUNING_ROWS) ** 3
        options: list[tuple[Basis, float]] = [(Additive(inputs=self.inputs), rows * 200.0**2)]
        if 0 < comb(inputs, 2) <= MOST_PAIRS:
            options.append((Tensor(inputs=self.inputs, interactions=2), 50 * 800.0**3))
        options.append((kernel, tuning))
        if inputs > 1:
            options.append((kernel.but(additive=True), tuning))
        if inputs > 1 and rows <= TUNING_ROWS:
            # A second kernel, with widths of its own, picks up what acts on a finer scale.
            terms: dict[str, Basis] = {"main": kernel.but(additive=True), "detail": kernel}
            options.append((Sum(inputs=self.inputs, terms=terms), 3 * tuning))
        chosen: list[Basis] = [Linear(inputs=self.inputs)]
        for basis, work in options:
            if work <= allowance:
                chosen.append(basis)
                allowance -= work
        return chosen

    def _centres(self, training: Training) -> int | Literal["auto"]:
        if not isinstance(training.loss, L2) or training.plain:
            return "auto"
        affordable = int((self.budget * OPERATIONS / training.extent.count) ** 0.5)
        return max(100, min(MOST_CENTRES, affordable))
