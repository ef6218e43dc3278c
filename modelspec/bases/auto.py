"""`basis=auto`: the candidates that suit the data's size, within a budget of work."""

from typing import Any

from pydantic import PositiveFloat

from modelspec.bases.basis import Basis, Choice, Declaration, Training
from modelspec.bases.chaos import Chaos
from modelspec.bases.kernel import Kernel
from modelspec.bases.kernel.basis import EXACT_ROWS
from modelspec.bases.linear import Linear
from modelspec.bases.products import Additive

MORE_MIXTURES = 12
KERNELS, COSTLY = 5, 2  # what a budget of 1 buys, and where each must be fitted in folds


class Auto(Declaration, Choice, kind="auto"):
    """Try lines, splines and kernels. Take the simplest of the best, or blend them if that wins."""

    budget: PositiveFloat = 1.0
    """Estimated work. Below 1 it drops kernels, the costliest candidates; under 0.2 there is none.
    It is not clock time, so a seed still fixes the result."""

    reads_targets = True
    blends = True

    def options(self, training: Training) -> list[Basis]:
        options: list[Basis] = [Linear(inputs=self.inputs), Additive(inputs=self.inputs)]
        if KERNELS * self.budget >= 1 and (chaos := Chaos(inputs=self.inputs)).suits(training):
            options.append(chaos)
        return options + [Kernel(inputs=self.inputs)] * (KERNELS * self.budget >= 1)

    def rescaled(self, training: Training) -> list[tuple[Any, float]]:
        """The most useful kernels come first."""
        usual, count = Kernel(inputs=self.inputs), KERNELS if training.allows_cells else COSTLY
        warped, kernels = usual.but(warp=True), [(usual, 0.25)]
        if training.axes[1:] and training.extent.count > EXACT_ROWS:
            # Many rows determine more mixtures, and show how rough the function is.
            rough = warped.but(function="exponential", mixtures=MORE_MIXTURES)
            kernels = [(rough, 1.0), (warped, 0.25)]
        elif training.axes[1:]:
            unmixed, smooth = warped.but(mixtures=0), warped.but(function="matern32")
            kernels = [(unmixed, 0.25), (warped, 0.5), (smooth, 0.25), (warped, 0.25)]
        further = max(int(count * self.budget) - 1, 0)
        return [(Additive(inputs=self.inputs), 0), *kernels[:further]]
