"""A design problem as matrices, in coordinates where an average design has information I."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from modelspec.core.arrays import Floats, Integers
from modelspec.core.errors import ConfigError, DataError
from modelspec.core.linalg import gram
from modelspec.terms.expansion import Expansion
from modelspec.theory.criteria import Trace
from modelspec.theory.inputs import Inputs
from modelspec.theory.matrices import design_at, determines, whitening_of

UNKNOWN = 1e-12  # a direction's known information, relative to an average design's


@dataclass(frozen=True)
class Space:
    """Choose `n` rows z of `candidates`. `known` is M₀, from the measured rows and the penalty.

    `error` is the expected generalization error, and `coefficients` the summed variance of the
    coefficients that users read, both in units of σ².
    """

    n: int
    candidates: Floats
    known: Floats
    error: Trace
    coefficients: Trace

    @classmethod
    def of(cls, n: int, inputs: Inputs, expansion: Expansion, ridge: Floats) -> "Space":
        count, weights = len(inputs.candidates), inputs.measured.w
        phi = design_at(expansion, np.vstack([inputs.candidates, inputs.measured.x]))
        whitening = whitening_of(phi, w=np.append(np.full(count, n / count), weights), ridge=ridge)
        test = phi[:count] if inputs.test is None else design_at(expansion, inputs.test)
        if not determines(phi, whitening, np.vstack([test, np.diag(ridge > 0)])):
            raise DataError(
                "No choice among these candidates determines the model at the test inputs. "
                "Add candidates, or use fewer terms or a penalty."
            )
        root = whitening.matrix
        if not (test @ root).any():
            raise DataError("The basis is zero at every test input, so no design is better.")
        readable = np.array(list(expansion.readable(root).values()))
        space = cls(
            n,
            np.asfortranarray(phi[:count] @ root),
            gram(phi[count:] @ root, weights) + gram(root, ridge),
            Trace.over(test @ root / np.sqrt(len(test))),
            Trace.over(readable),
        )
        if n < (needed := int(np.sum(np.linalg.eigvalsh(space.known) < UNKNOWN))):
            raise ConfigError(
                f"n: got {n}; {needed} coefficients are still undetermined, and they need at "
                f"least {needed} runs. Raise n, or use fewer terms or a penalty."
            )
        return space

    @property
    def size(self) -> int:
        return len(self.known)

    def information(self, rows: Integers, weights: Floats | None = None) -> Floats:
        w = np.ones(len(rows)) if weights is None else weights
        return self.known + gram(self.candidates[rows], w)

    @staticmethod
    def draw(chances: Floats, count: int, random: Generator) -> Integers:
        """Systematic sampling: each place comes within one of its expected number of times."""
        ends = np.cumsum(chances)
        marks = (np.arange(count) + random.random()) / max(count, 1) * ends[-1]
        return np.asarray(ends[:-1].searchsorted(marks))
