"""How uncertain the coefficients are, and so any linear function of them."""

from modelspec.core.arrays import Floats, Stored
from modelspec.core.linalg import squared_lengths
from modelspec.core.registry import Record


class Posterior(Record):
    """`root` R has R Rᵀ = (ΦᵀWΦ + S)⁻¹, and the coefficients' covariance is `dispersion` R Rᵀ.

    `dispersion` is None where the fit has no such covariance. `freedom` is that of its estimate.
    """

    root: Stored
    dispersion: float | None
    freedom: float
    largest_leverage: float

    def leverages(self, phi: Floats) -> Floats:
        return squared_lengths(phi @ self.root)

    def standard_errors(self, functions: Floats) -> Floats:
        """Of each row's combination of the coefficients."""
        return ((self.dispersion or 0.0) * self.leverages(functions)) ** 0.5

    def critical(self, level: float) -> float:
        """The half width of a confidence interval, in standard errors."""
        from scipy.special import stdtrit

        return float(stdtrit(max(self.freedom, 1), (1 + level) / 2))
