"""Training a network: Levenberg-Marquardt steps, under a weight decay that tunes itself.

The steps minimise E(θ) + ½ Σ λⱼ θⱼ². As in MacKay's evidence framework, λ = σ² / s² for the noise
σ² and the prior variance s² of a group of weights. With H = Jᵀ W J + diag(λ), the data determines
γⱼ = 1 − λⱼ (H⁻¹)ⱼⱼ of weight j, and the evidence is stationary where s² = Σ θⱼ² / Σ γⱼ within each
group, and σ² = 2E / (n − Σ γⱼ). We count each γⱼ there `CAUTION` times.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from modelspec.bases.network.misfit import Misfit
from modelspec.core.arrays import Floats, Integers
from modelspec.core.linalg import cholesky, cholesky_solve, inverse_root, squared_lengths
from modelspec.core.progress import progress
from modelspec.core.threads import blas_for
from modelspec.data.rows import spans
from modelspec.objective.losses import Loss

STEPS_A_ROUND = 5
FIRST_NOISE = 0.1
LEAST_NOISE = 1e-12
PRIOR_WEIGHTS = 1e-6  # imagined in each group, so that no variance falls to zero for good
NOISE_GROWTH = 10  # at most, in a round: units that a sudden decay flattens never recover
CAUTION = 2  # units that seek out the noise absorb more of it than their linear model shows
SETTLED = 3e-4  # a round's change in the cost
LEAST_DAMPING, MOST_DAMPING = 1e-12, 1e12


@dataclass
class Descent:
    """One run from one start. `groups` has the group of each weight in θ.

    For each group, `variances` has s², `prior` its value with no data, and `freedom` Σ γⱼ. `cost`
    is −2 log evidence for each observation, and `curve` the mean squared error after each step.
    """

    theta: Floats
    groups: Integers
    prior: Floats
    variances: Floats
    freedom: Floats
    noise: float = FIRST_NOISE
    damping: float = 1.0
    cost: float = np.inf
    curve: list[float] = field(default_factory=list)

    @classmethod
    def start(
        cls, misfit: Misfit, owners: Integers, steepness: float, random: np.random.Generator
    ) -> "Descent":
        """Each input's weights are a group, as are the biases and the output weights.

        `owners` has the input that each coordinate of a point belongs to, but for the last.
        """
        inputs, outputs = owners.max() + 1, (misfit.units + 1) * misfit.targets.shape[1]
        hidden = np.tile(np.append(owners, inputs), misfit.units)
        groups = np.append(hidden, np.full(outputs, inputs + 1))
        prior = np.append(np.full(inputs, 1 / inputs), [1, 1])
        variances = prior * np.append(np.full(inputs + 1, steepness**2), 1)
        theta = random.normal(size=len(groups)) * np.sqrt(variances[groups])
        theta[-outputs:] *= 0.01  # from a flat function, so that no random shape has to be undone
        return cls(theta, groups, prior, variances, np.zeros(len(prior)))

    @property
    def decay(self) -> Floats:
        return self.noise / self.variances[self.groups]

    def advance(self, misfit: Misfit, loss: Loss, steps: int) -> None:
        """Take this many steps, or fewer if the evidence settles."""
        for span in progress(list(spans(steps, STEPS_A_ROUND)), "Training the network"):
            before = self.cost
            self._round(misfit, loss, span.stop - span.start)
            if abs(before - self.cost) < SETTLED:
                break

    def _round(self, misfit: Misfit, loss: Loss, steps: int) -> None:
        """Weight the outliers down, take a few steps, and retune the decay."""
        factors = loss.outlier_factors(misfit.forward(self.theta)[1][:, 0], misfit.w)
        weighted = replace(misfit, w=misfit.w * factors)
        with blas_for(len(self.theta)):
            for _ in range(steps):
                gradient, curvature = weighted.derivatives(self.theta)
                error = self._step(weighted, gradient, curvature)
                self.curve.append(2 * error / float(misfit.w.sum()))
            self._retune(curvature, error, float(misfit.w.sum()) * misfit.targets.shape[1])

    def _step(self, misfit: Misfit, gradient: Floats, curvature: Floats) -> float:
        """Damp the step until it helps, and less next time if the model held. Returns E."""
        decay, theta, error = self.decay, self.theta, misfit.value(self.theta)
        gradient = gradient + decay * theta
        damping = self.damping
        while damping < MOST_DAMPING:
            step = -cholesky_solve(cholesky(curvature, decay + damping), gradient)
            after = misfit.value(theta + step)
            gained = error - after - float(decay @ (step * (theta + step / 2)))
            if gained > 0:
                promised = float(step @ (damping * step - gradient)) / 2
                change = max(1 / 3, 1 - (2 * gained / promised - 1) ** 3)  # Nielsen's rule
                self.theta, self.damping = theta + step, max(damping * change, LEAST_DAMPING)
                return after
            damping *= 4
        return error

    def _retune(self, curvature: Floats, error: float, count: float) -> None:
        decay = self.decay
        root = cholesky(curvature, decay)
        squares = 2 * error + decay @ self.theta**2
        volume = 2 * np.log(root.diagonal()).sum() - np.log(decay).sum()
        self.cost = float(np.log(squares / count + LEAST_NOISE) + volume / count)
        determined = np.maximum(1 - decay * squared_lengths(inverse_root(root)), 0)
        self.freedom = np.bincount(self.groups, determined).astype(float)
        sizes = np.bincount(self.groups, self.theta**2)
        self.variances = (sizes + PRIOR_WEIGHTS * self.prior) / (self.freedom + PRIOR_WEIGHTS)
        spare = max(count - CAUTION * float(determined.sum()), 1)
        self.noise = min(max(2 * error / spare, LEAST_NOISE), NOISE_GROWTH * self.noise)
