"""`basis=auto`: the candidates that suit the data's size, within a budget of work."""

from typing import Any

from pydantic import PositiveFloat

from modelspec.bases.basis import Basis, Choice, Declaration, Training
from modelspec.bases.kernel import Kernel
from modelspec.bases.linear import Linear
from modelspec.bases.products import Additive

KERNELS = 5  # what a budget of 1 buys


class Auto(Declaration, Choice, kind="auto"):
    """Try lines, splines and kernels. Take the simplest of the best, or blend them if that wins."""

    budget: PositiveFloat = 1.0
    """Estimated work. Below 1 it drops kernels, the costliest candidates; under 0.2 there is none.
    It is not clock time, so a seed still fixes the result."""

    reads_targets = True
    blends = True

    def options(self, training: Training) -> list[Basis]:
        options: list[Basis] = [Linear(inputs=self.inputs), Additive(inputs=self.inputs)]
        return options + [kernel for kernel, power in self._kernels(training) if power == 1]

    def rescaled(self, training: Training) -> list[tuple[Any, float]]:
        kernels = [(kernel, power) for kernel, power in self._kernels(training) if power != 1]
        return [(Additive(inputs=self.inputs), 0), *kernels]

    def _kernels(self, training: Training) -> list[tuple[Kernel, float]]:
        """With their targets' powers, the most useful first."""
        usual = Kernel(inputs=self.inputs)
        warped, product = usual.but(warp=True), usual.but(warp=True, function="product")
        kernels = [(usual, 1.0), (warped, 0.25), (product, 1.0), (warped, 0.5), (product, 0.25)]
        return (kernels if training.axes[1:] else [(usual, 1.0), (usual, 0.25)])[
            : int(KERNELS * self.budget)
        ]
