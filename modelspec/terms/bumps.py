"""Gaussian bumps."""

from typing import Any

import numpy as np

from modelspec.core.arrays import Floats, Stored
from modelspec.data.schema import Variable
from modelspec.formulas.graph import kept, substituted
from modelspec.formulas.parsing import parse
from modelspec.terms.factor import Factor, Form
from modelspec.terms.term import BasisFunction


class Bumps(Factor, kind="bumps"):
    """exp(−(x − centreⱼ)² / (2 widthⱼ²))."""

    centres: Stored
    widths: Stored

    is_numbered = True

    @property
    def size(self) -> int:
        return len(self.centres)

    @property
    def roughness(self) -> Floats:
        return np.ones(self.size)

    def design(self, x: Floats) -> Floats:
        return np.exp(-(((x[:, None] - self.centres) / self.widths) ** 2) / 2)

    def readable(self) -> tuple[list[str], Floats]:
        names = [f"R{j + 1}/{self.size}({self.name})" for j in range(self.size)]
        return names, np.eye(self.size)

    def described(self, variable: Variable) -> list[BasisFunction]:
        return [
            BasisFunction([{"kind": "bump", "input": variable.name, "centre": c, "width": w}])
            for c, w in zip(self.centres.tolist(), self.widths.tolist(), strict=True)
        ]

    def form(self, variable: Variable) -> Form:
        bumps = [
            substituted(parse("exp(-0.5*((x-c)/w)^2)"), {"x": variable.name, "c": c, "w": w})
            for c, w in zip(self.centres.tolist(), self.widths.tolist(), strict=True)
        ]
        return Form(np.eye(self.size)[None], functions=[kept(bump, "bump") for bump in bumps])

    @property
    def geometry(self) -> dict[str, Any]:
        return {"centres": self.centres, "widths": self.widths}
