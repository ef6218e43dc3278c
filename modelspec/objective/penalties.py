"""Penalties: Σₜ λₜ Pₜ(α). Every basis is laid out so that each Pₜ weighs single coefficients."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import NonNegativeFloat

from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError, suggestion
from modelspec.core.registry import Component
from modelspec.terms.expansion import Expansion
from modelspec.terms.term import Roughness

Strength = NonNegativeFloat | Literal["auto"]

ALL_TERMS = ""  # the label of a part that spans all terms, which no term can have


class Penalty(Component, group="penalty"):
    """What a fit pays for its coefficients. `diagonal` is Σₜ λₜ dₜ, one entry a coefficient."""

    is_quadratic: ClassVar[bool] = False
    is_sparse: ClassVar[bool] = False
    """Whether it is Σ diagonalⱼ |αⱼ|, whose zeros must fall on the columns that users read."""

    @abstractmethod
    def parts(self, expansion: Expansion) -> list[Roughness]:
        """The dₜ, each with a strength of its own."""

    @abstractmethod
    def value(self, alpha: Floats, diagonal: Floats) -> float: ...

    @abstractmethod
    def expression(self, alpha: Any, diagonal: Floats) -> Any:
        """`value` for cvxpy."""

    @property
    def tuned_by(self) -> str:
        return "auto"

    def given(self, parts: list[Roughness]) -> Floats:
        """The strengths that the user fixed, and NaN for those to be tuned."""
        return np.full(len(parts), np.nan)

    def check_names(self, parts: list[Roughness]) -> None:
        """Refuse a strength for a term that the model lacks. A fold may lack one, and is spared."""

    def settled(self, strengths: Mapping[str, float]) -> "Penalty":
        return self


class Quadratic(Penalty):
    """Σ weightsⱼ αⱼ²."""

    is_quadratic = True

    def value(self, alpha: Floats, diagonal: Floats) -> float:
        return float(np.sum(diagonal @ alpha**2))

    def expression(self, alpha: Any, diagonal: Floats) -> Any:
        import cvxpy as cp

        return cp.sum(diagonal @ cp.square(alpha))


class Adjustable(Penalty):
    """A penalty with strengths. By default it weighs every coefficient but the intercept alike."""

    strength: Strength | dict[str, Strength] = "auto"
    """λ on the scaled target: `auto`, one number for all terms, or a number for each term."""
    criterion: Literal["auto", "reml", "loo"] = "auto"
    """What tunes it. `loo` rescales REML's strengths on held-out rows. `auto` is `reml` where that
    applies, checked on folds if there are groups or a time order."""

    @property
    def tuned_by(self) -> str:
        return self.criterion

    def parts(self, expansion: Expansion) -> list[Roughness]:
        terms = expansion.penalisable()
        if isinstance(self.strength, dict) or not terms:
            return terms
        return [Roughness(ALL_TERMS, np.sum([term.diagonal for term in terms], axis=0))]

    def given(self, parts: list[Roughness]) -> Floats:
        return np.array([self._given(part) for part in parts], dtype=float)

    def check_names(self, parts: list[Roughness]) -> None:
        if isinstance(self.strength, dict):
            known = {name: None for part in parts for name in (part.label, part.alias)}
            for name in self.strength.keys() - known.keys():
                raise ConfigError(f'penalty.strength: no term "{name}". {suggestion(name, known)}')

    def settled(self, strengths: Mapping[str, float]) -> Penalty:
        if not strengths:
            return self
        return self.but(strength=strengths.get(ALL_TERMS, dict(strengths)))

    def _given(self, part: Roughness) -> float:
        strength = self.strength
        if isinstance(strength, dict):
            if part.label in strength:
                return np.nan if (own := strength[part.label]) == "auto" else own
            strength = strength.get(part.alias, "auto")
        if strength == "auto":
            return np.nan
        return 0.0 if part.only_when_tuned else strength


class Natural(Quadratic, Adjustable, kind="auto"):
    """What the basis calls for: roughness for splines, the norm for kernels, else none."""

    def parts(self, expansion: Expansion) -> list[Roughness]:
        return expansion.roughness()


class Unpenalised(Quadratic, kind="none"):
    """No penalty."""

    def parts(self, expansion: Expansion) -> list[Roughness]:
        return []


class Ridge(Quadratic, Adjustable, kind="ridge"):
    """The sum of the squared coefficients of the scaled basis."""


class Lasso(Adjustable, kind="lasso"):
    """The sum of the absolute coefficients of the scaled columns. It sets some exactly to zero."""

    is_sparse = True

    def value(self, alpha: Floats, diagonal: Floats) -> float:
        return float(np.sum(diagonal @ np.abs(alpha)))

    def expression(self, alpha: Any, diagonal: Floats) -> Any:
        import cvxpy as cp

        return cp.sum(diagonal @ cp.abs(alpha))
