"""Sines and cosines."""

from math import tau
from typing import Any

import numpy as np

from modelspec.core.arrays import Floats, Integers
from modelspec.data.schema import Variable
from modelspec.formulas.graph import Call, call, times
from modelspec.terms.factor import Factor, Form
from modelspec.terms.term import BasisFunction


class Harmonics(Factor, kind="harmonics"):
    """sin θ, cos θ, …, sin kθ, cos kθ, with θ = 2π x / period."""

    degree: int
    period: float
    operand: str

    @property
    def size(self) -> int:
        return 2 * self.degree

    @property
    def degrees(self) -> Integers:
        return np.arange(self.size) // 2 + 1

    def design(self, x: Floats) -> Floats:
        angles = np.outer(np.arange(1, self.degree + 1), x % self.period * (tau / self.period))
        return np.stack([np.sin(angles), np.cos(angles)], axis=1).reshape(self.size, len(x)).T

    def readable(self) -> tuple[list[str], Floats]:
        angles = map(self._angle, range(1, self.degree + 1))
        return [f"{f}({angle})" for angle in angles for f in ("sin", "cos")], np.eye(self.size)

    def described(self, variable: Variable) -> list[BasisFunction]:
        return [
            BasisFunction(
                [{"kind": wave.name, "input": variable.name, "period": self.period / k}], wave
            )
            for k, wave in zip(self.degrees.tolist(), self._waves(variable.name), strict=True)
        ]

    def form(self, variable: Variable) -> Form:
        return Form(np.eye(self.size)[None], functions=self._waves(variable.name))

    @property
    def geometry(self) -> dict[str, Any]:
        return {"period": self.period}

    def _waves(self, x: str) -> list[Call]:
        angle = call("*", call("fmod", x, self.period), tau / self.period, hint=f"angle_{x}")
        return [
            call(wave, times(float(k), angle), hint=f"{wave}{k}_{x}")
            for k in range(1, self.degree + 1)
            for wave in ("sin", "cos")
        ]

    def _angle(self, multiple: int) -> str:
        if self.period == tau:
            return f"{multiple}*{self.operand}" if multiple > 1 else self.name
        return f"{2 * multiple}*pi*{self.operand}/{self.period:.15g}".removesuffix("/1")
