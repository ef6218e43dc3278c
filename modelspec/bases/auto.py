"""`basis=auto`: the candidates that suit the data's size, within a budget of work."""

from typing import Any

from pydantic import PositiveFloat

from modelspec.bases.basis import Basis, Choice, Declaration, Training
from modelspec.bases.chaos import Chaos
from modelspec.bases.kernel import Kernel
from modelspec.bases.kernel.basis import EXACT_ROWS, MOST_ROWS_KEPT
from modelspec.bases.linear import Linear
from modelspec.bases.products import MOST_FOR_ALL_PRODUCTS, Additive, Tensor

MORE_MIXTURES = 12
KERNELS, COSTLY = 6, 2  # what a budget of 1 buys under L2, and where each takes many solves


class Auto(Declaration, Choice, kind="auto"):
    """Try lines, splines, a tensor and kernels. Take the simplest of the best, or their blend."""

    budget: PositiveFloat = 1.0
    """Estimated work. Below 1 it drops the tensor, and then kernels; under 1/6 there is none.
    It is not clock time, so a seed still fixes the result."""

    reads_targets = True
    blends = True

    def options(self, training: Training) -> list[Basis]:
        options: list[Basis] = [Linear(inputs=self.inputs), Additive(inputs=self.inputs)]
        if KERNELS * self.budget >= 1 and (chaos := Chaos(inputs=self.inputs)).suits(training):
            options.append(chaos)
        # On fewer inputs a tensor has all the products, which a kernel follows for less work.
        has_tensor = len(training.axes) > MOST_FOR_ALL_PRODUCTS and self.budget >= 1
        options += [Tensor(inputs=self.inputs)] * (has_tensor and training.loss.is_smooth)
        return options + [Kernel(inputs=self.inputs)] * (KERNELS * self.budget >= 1)

    def rescaled(self, training: Training) -> list[tuple[Any, float]]:
        """The most useful kernels come first."""
        usual, count = Kernel(inputs=self.inputs), KERNELS if training.loss.is_squared else COSTLY
        warped, kernels = usual.but(warp=True), [(usual, 0.25)]
        smooth = warped.but(function="matern32")
        if training.axes[1:] and training.extent.count > EXACT_ROWS:
            # Many rows determine more mixtures, and show how rough the function is. On very many,
            # each kernel takes minutes, and one leaves little to gain.
            rough = warped.but(function="exponential", mixtures=MORE_MIXTURES)
            kernels = [(rough, 1.0), (warped, 0.25), (smooth, 0.25)]
            kernels *= training.extent.count <= MOST_ROWS_KEPT
        elif training.axes[1:]:
            unmixed = warped.but(mixtures=0)
            kernels = [(smooth, 0.25), (unmixed, 0.25), (warped, 0.5), (warped, 0.25)]
            kernels.append((warped.but(function="product"), 1.0))
        further = max(int(count * self.budget) - 1, 0)
        return [(Additive(inputs=self.inputs), 0), *kernels[:further]]
