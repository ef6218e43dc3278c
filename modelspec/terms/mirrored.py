"""An even or odd curve, from one that is fitted on the input's absolute value."""

from dataclasses import replace

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.data.schema import Variable
from modelspec.formulas.graph import call, substituted
from modelspec.terms.factor import Factor, Form


class Mirrored(Factor, kind="mirrored"):
    """The functions of `half` at |x|, and if it `is_odd`, times the sign of x."""

    half: Factor
    is_odd: bool

    is_numbered = True

    @property
    def size(self) -> int:
        return self.half.size

    @property
    def roughness(self) -> Floats | None:
        return self.half.roughness

    def design(self, x: Floats) -> Floats:
        return self.half.design(np.abs(x)) * (np.sign(x)[:, None] if self.is_odd else 1)

    def readable(self) -> tuple[list[str], Floats]:
        names, conversion = self.half.readable()
        return [f"sign({self.name})*" * self.is_odd + name for name in names], conversion

    def form(self, variable: Variable) -> Form | None:
        x, form = variable.name, self.half.form(variable)
        if not (form and form.case and form.base):
            return None
        folded = {x: call("abs", x, hint=f"abs_{x}")}
        case, base = (substituted(part, folded) for part in (form.case, form.base))
        return replace(form, case=case, base=base, factor=call("sign", x) if self.is_odd else 1.0)
