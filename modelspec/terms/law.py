"""A formula f(x; θ) with parameters of its own.

It is fitted as its `Tangent`, f(x; θ) + Σⱼ δⱼ ∂f/∂θⱼ, which is linear in the step δ. So every loss,
solver and penalty takes it, and the covariance of δ at the optimum is that of the parameters.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from modelspec.core.arrays import Floats, Integers, Mask, Stored
from modelspec.core.notes import Doubt, Note
from modelspec.data.schema import Variable
from modelspec.formulas.derivatives import derivative
from modelspec.formulas.graph import Expression, entry, kept, substituted, times
from modelspec.formulas.parsing import as_text, parse
from modelspec.formulas.tape import Tape
from modelspec.terms.term import BasisFunction, Term

NOTHING = 1e-300  # what stands for a mean of zero, whose logarithm must be finite
# A fit may bring a mean to zero, but no further. Past the data it may fall, and is raised to zero.
FITTED_LINKS = {"log(y)": f"log(y + {NOTHING})"}
FLOORED_LINKS = {FITTED_LINKS["log(y)"]: f"log(max(y, {NOTHING}))"}
NO_EFFECT = 1e-140  # the variance that a smaller derivative leads to would overflow
ON_THE_BOUND = 1e-8  # of the target's scale: an interior point method stops about this far inside


class Parametric(Term):
    formula: str
    definitions: dict[str, str] = {}  # noqa: RUF012  (a record copies its defaults)
    """Formulas of the inputs, for names in `formula`."""
    link: str = "y"
    """The term's value, as a formula of the law's value y."""
    inputs: list[str]
    """What the formula calls the first of `columns`. With `levels`, the last is their category."""
    parameters: list[str]
    shared: list[str]
    """Those that all the `levels` have in common."""
    levels: list[str]
    theta: Stored
    """A row for each output: each parameter in turn, once for every level unless it is shared."""
    scale: Stored
    """Likewise, the size of each derivative."""

    has_parameters = True

    @cached_property
    def labels(self) -> list[str]:
        """Of the entries of θ."""
        return [
            name if level is None else f"{name}[{level}]"
            for name in self.parameters
            for level in self._levels_of(name)
        ]

    @cached_property
    def spans(self) -> list[slice]:
        """Each parameter's entries of θ."""
        ends = np.cumsum([0, *(len(self._levels_of(name)) for name in self.parameters)]).tolist()
        return list(map(slice, ends, ends[1:]))

    @property
    def equation(self) -> str:
        named = (f", where {name} = {as_text(text)}" for name, text in self.definitions.items())
        return as_text(self.formula) + "".join(named)

    @property
    def is_mean(self) -> bool:
        return self.link != "y"

    def functions(self, inputs: Sequence[Variable]) -> dict[str, BasisFunction]:
        factor = {"kind": "parameter", "formula": self.equation}
        return dict.fromkeys(self.labels, BasisFunction([factor]))

    def value_at(self, x: Floats, output: int) -> Floats:
        return np.broadcast_to(self._run(x, output, False)[0], len(x))

    def write_slopes(self, x: Floats, output: int, out: Floats) -> None:
        """n × entries of θ: the derivatives, each over its scale."""
        for span, slope in zip(self.spans, self._run(x, output, True)[1:], strict=True):
            # Where a law has levelled off, as at a dose of 0, its slopes come out as 0 · ∞.
            slope = np.where(np.isfinite(slope), slope, 0)[..., None] / self.scale[output, span]
            if (count := span.stop - span.start) > 1:
                slope = slope * (self._codes(x)[:, None] == np.arange(count))
            out[:, span] = slope

    @property
    def _expression(self) -> Expression:
        return _composed(self.formula, self.link, (*self.definitions.items(),))

    def _levels_of(self, name: str) -> Sequence[str | None]:
        return self.levels if self.levels and name not in self.shared else [None]

    def _codes(self, x: Floats) -> Integers:
        return x[:, self.columns[-1]].astype(int)

    def _tables(self, output: int) -> list[Any]:
        """Each parameter's value, or that of each level and last the median, for an unseen one."""
        parts = (self.theta[output, span] for span in self.spans)
        return [np.append(own, np.median(own)) if len(own) > 1 else own[0] for own in parts]

    @np.errstate(all="ignore")
    def _run(self, x: Floats, output: int, with_slopes: bool) -> list[Any]:
        tape = _tape(self._expression, (*self.inputs,), (*self.parameters,), with_slopes)
        columns = [x[:, column] for column in self.columns[: len(self.inputs)]]
        theta = [own[self._codes(x)] if own.ndim else own for own in self._tables(output)]
        registers = tape.run(0, [*columns, *theta])
        return [registers[place] for place in tape.outputs]


class Law(Parametric, kind="law"):
    """For each output, the law and then its derivatives. A fit gives only the law a coefficient."""

    @property
    def size(self) -> int:
        return int(self.theta.size + len(self.theta))

    @property
    def anchors(self) -> Floats:
        return np.kron(np.eye(len(self.theta)), np.eye(1 + len(self.labels), 1))

    def write(self, x: Floats, out: Floats) -> None:
        for output, block in enumerate(np.split(out, len(self.theta), axis=1)):
            block[:, 0] = self.value_at(x, output)
            self.write_slopes(x, output, block[:, 1:])

    def values(self, x: Floats, coefficients: Floats) -> Floats:
        if coefficients.ndim == 1 or not np.array_equal(coefficients, self.anchors):
            return super().values(x, coefficients)
        return np.column_stack([self.value_at(x, output) for output in range(len(self.theta))])

    def readable(self, coefficients: Floats) -> tuple[list[str], Floats]:
        blocks = coefficients.reshape(len(self.theta), 1 + len(self.labels), -1)
        steps = (blocks[:, 1:] / self.scale[..., None]).sum(axis=0)
        return self.labels, self.theta.T @ blocks[:, 0] + steps

    def graph(self, inputs: Sequence[Variable], alpha: Floats) -> Expression:
        names: dict[str, Expression] = {
            own: inputs[j].name for own, j in zip(self.inputs, self.columns, strict=False)
        }
        output = int(np.argmax(alpha @ self.anchors))
        for name, own in zip(self.parameters, self._tables(output), strict=True):
            if not own.ndim:
                names[name] = float(own)
            else:
                level = inputs[self.columns[-1]].name
                names[name] = kept(entry(own, f"{name}_by_level", level), name)
        return times(float(alpha @ self.anchors[:, output]), substituted(self._expression, names))


class Tangent(Parametric):
    """The derivatives for one `output`, with the law itself as their offset. It is never saved."""

    lower: Stored
    upper: Stored
    output: int = 0

    @property
    def size(self) -> int:
        return len(self.labels)

    def write(self, x: Floats, out: Floats) -> None:
        self.write_slopes(x, self.output, out)

    def offset(self, x: Floats) -> Floats:
        return self.value_at(x, self.output)

    def readable(self, coefficients: Floats) -> tuple[list[str], Floats]:
        return self.labels, coefficients / self.scale[self.output, :, None]

    def finished(self, coefficients: Floats) -> tuple[Term, Floats]:
        law = Law.model_construct(**{name: getattr(self, name) for name in Law.model_fields})
        law = law.but(link=FLOORED_LINKS.get(self.link, self.link))
        blocks = np.zeros((len(self.theta), 1 + self.size, coefficients.shape[1]))
        blocks[self.output, 1:] = coefficients
        return law, blocks.reshape(law.size, -1)

    def scaled_on(self, x: Floats) -> "Tangent":
        """With derivatives of order 1 on these rows."""
        scale = self.scale.copy()
        scale[self.output] = 1
        sizes = np.fmax.reduce(np.abs(self.but(scale=scale).design(x)), initial=0)
        scale[self.output] = np.where(sizes > NO_EFFECT, sizes, 1)
        return self.but(scale=scale)

    def for_output(self, output: int) -> "Tangent":
        """One that has no parameters yet starts from those of the last."""
        rows = np.minimum(np.arange(max(output + 1, len(self.theta))), len(self.theta) - 1)
        return self.but(theta=self.theta[rows], scale=self.scale[rows], output=output)

    def moved(self, step: Floats) -> "Tangent":
        theta = self.theta.copy()
        reached = theta[self.output] + step / self.scale[self.output]
        theta[self.output] = np.clip(reached, self.lower, self.upper)
        return self.but(theta=theta)

    def room(self) -> tuple[Floats, Floats]:
        """The steps that would reach the lower bounds and the upper ones."""
        theta, scale = self.theta[self.output], self.scale[self.output]
        return (self.lower - theta) * scale, (self.upper - theta) * scale

    def on_bounds(self, unit: float) -> tuple[Mask, Mask]:
        """Which parameters lie on the lower bound and which on the upper, for a target's scale."""
        below, above = self.room()
        return -below <= ON_THE_BOUND * unit, above <= ON_THE_BOUND * unit

    def least_largest_error(self, x: Floats, errors: Floats) -> float | None:
        """From its weighted errors at these rows, what no parameters can beat, if that is known."""
        return None

    def doubts(self, unit: float) -> list[Note]:
        return [
            Doubt(
                f"{label} lies on its {side} bound, {bound:g}. The standard errors are those of "
                "a fit with no bounds."
            )
            for side, bounds, are_on in zip(
                ("lower", "upper"), (self.lower, self.upper), self.on_bounds(unit), strict=True
            )
            for label, bound, is_on in zip(self.labels, bounds, are_on, strict=True)
            if is_on
        ]


@lru_cache(maxsize=64)
def _composed(formula: str, link: str, definitions: tuple[tuple[str, str], ...]) -> Expression:
    named = {name: kept(parse(text), name) for name, text in definitions}
    return substituted(parse(link), {"y": substituted(parse(formula), named)})


@lru_cache(maxsize=64)
def _tape(
    law: Expression, inputs: tuple[str, ...], parameters: tuple[str, ...], with_slopes: bool
) -> Tape:
    slopes = [derivative(law, name) for name in parameters] if with_slopes else []
    return Tape.of([law, *slopes], [[*inputs, *parameters]])
