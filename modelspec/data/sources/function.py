"""The user's own function, to be approximated over a range."""

from functools import cached_property
from itertools import product
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.random import Generator
from pydantic import BeforeValidator, Field, NonNegativeFloat, field_validator, model_validator

from modelspec.core.arrays import Floats
from modelspec.core.errors import ConfigError
from modelspec.core.limits import require_memory
from modelspec.data.dataset import Dataset, Needs
from modelspec.data.given import dataset_from
from modelspec.data.sources.known import even_points
from modelspec.data.sources.source import Source
from modelspec.formulas.graph import Expression, evaluate, names_in
from modelspec.formulas.parsing import parse, spell_out

CHECKED_POINTS = 100_001
INTEGRATION_POINTS = 16_384
DENSER = 10  # times the fitted points, at the least
STEEP = 1.2  # times the slope further in, at which an end counts as steep
# The errors of a ratio of polynomials peak at distances from such an end that shrink by a factor.
CROWDED, CROWDED_SHARE, MOST_CROWDED = (1e-16, 1e-3), 10, 2_000
SHORTEST_SIDE = 20  # a coarser grid would leave the high degrees undetermined


def _number(value: Any) -> Any:
    """An end of a range may be a formula, such as `pi/2`."""
    if not isinstance(value, str):
        return value
    if names_in(tree := parse(value)):
        raise ValueError(f"got {value!r}; an end is a number, or a formula such as pi/2.")
    return float(evaluate(tree, {}))


def _ends(value: Any) -> list[float]:
    ends = list(map(_number, value)) if isinstance(value, list | tuple) else []
    is_pair = len(ends) == 2 and all(isinstance(end, int | float) for end in ends)
    if not (is_pair and -np.inf < ends[0] < ends[1] < np.inf):
        raise ValueError(f"got {value!r}; give the lower end and then the higher, as in [0,1].")
    return ends


def _ranges(value: Any) -> Any:
    return {k: _ends(v) for k, v in value.items()} if isinstance(value, dict) else _ends(value)


class Function(Source, kind="function"):
    """A formula, fitted on a grid that includes the ends and checked on a much denser one."""

    expression: str = Field(coerce_numbers_to_str=True)
    """Such as `exp(x)` or `sin(a)*b`. Each name in it is an input."""
    range: Annotated[list[float] | dict[str, list[float]], BeforeValidator(_ranges)]
    """`[low, high]` for all the inputs, or such a pair for each input's name."""
    weights: Literal["relative"] | None = None
    """`relative` minimises the relative error."""
    size: int = Field(default=4_001, ge=2)
    """The most points to fit on."""
    noise_sd: NonNegativeFloat = 0.0
    """The deviation of Gaussian noise on each value."""

    @field_validator("expression")
    @classmethod
    def _parses(cls, text: str) -> str:
        parse(spell_out(text, ()))
        return text

    @model_validator(mode="after")
    def _check(self) -> Self:
        used = set(names_in(self._tree))
        if not used:
            raise ValueError(f'"{self.expression}" has no input. Write one such as exp(x).')
        if used != set(self.names):
            raise ValueError(
                f"{self.expression} is a function of {', '.join(sorted(used))}, "
                f"and data.range is given for {', '.join(self.names) or 'nothing'}."
            )
        return self

    @property
    def names(self) -> list[str]:
        """The inputs: in the order of `range` if it names them, or else of the alphabet."""
        if isinstance(self.range, dict):
            return list(self.range)
        return sorted(set(names_in(self._tree)))

    @property
    def input_count(self) -> int:
        return len(self.names)

    def truth(self, x: Floats) -> Floats:
        values = evaluate(self._tree, dict(zip(self.names, x.T, strict=True)))
        if not (is_defined := np.isfinite(values)).all():
            raise ConfigError(
                f"data.expression: {self.expression} is undefined at "
                f"{self._point(x[is_defined.argmin()])}. Narrow data.range."
            )
        return values

    def draw_inputs(self, random: Generator, count: int) -> Floats:
        return self._stretched(random.random((count, self.input_count)))

    def draw_noise(self, random: Generator, count: int) -> Floats:
        return self.noise_sd * random.standard_normal(count)

    def integration_points(self, count: int = INTEGRATION_POINTS) -> Floats:
        """Equally weighted points whose mean stands for an integral over the range."""
        return self._stretched(even_points(count, self.input_count))

    def load(self, needs: Needs) -> Dataset:
        if needs.classes:
            raise ConfigError("data=function has no classes. Give a classifier data=file.")
        dense = DENSER * self.size
        require_memory(
            64.0 * dense * (self.input_count + 2), f"data.size={self.size:,}", "Lower it."
        )
        random = np.random.default_rng(needs.seed)
        target = "f" if "y" in self.names and "f" not in self.names else "y"
        target += "_" * (target in self.names)

        def examples(x: Floats, is_noisy: bool, weights: Floats | None = None) -> Dataset:
            y = self.truth(x) + is_noisy * self.draw_noise(random, len(x))
            columns = dict(zip(self.names, x.T, strict=True)) | {target: y}
            return dataset_from(columns, target, weights, None, None, "fill", needs)

        cube = _grid(self.size, self.input_count)
        # The peaks of a minimax error crowd toward the ends, as Chebyshev's points do.
        x = self._stretched(np.sin(np.pi * (cube - 0.5)) / 2 + 0.5 if needs.worst_case else cube)
        checked = self._stretched(_grid(max(CHECKED_POINTS, dense), self.input_count))
        if needs.worst_case and self.input_count == 1:
            x, checked = self._crowded(x, self.size), self._crowded(checked, len(checked))
        weights = self._relative_weights(x, needs.loss_degree) if self.weights else None
        noise = f"noise of deviation {self.noise_sd:g}" if self.noise_sd else "no noise"
        return examples(x, True, weights).but(
            name=self.expression,
            notes=[f"a grid with {noise}", *["weighted for relative error"] * bool(self.weights)],
            test=examples(checked, True).but(name=f"a grid of {len(checked):,} points"),
            truth=examples(self.integration_points(max(INTEGRATION_POINTS, dense)), False).examples,
            is_relative=bool(self.weights),
        )

    @cached_property
    def _tree(self) -> Expression:
        named = self.range if isinstance(self.range, dict) else ()
        return parse(spell_out(self.expression, named))

    def _stretched(self, cube: Floats) -> Floats:
        """From the unit cube to the range, with the ends exact."""
        ranges = list(self.range.values()) if isinstance(self.range, dict) else [self.range]
        low, high = np.array(ranges).T
        return np.asarray(np.clip((1 - cube) * low + cube * high, low, high))

    def _crowded(self, x: Floats, size: int) -> Floats:
        """With some of its points moved toward any end that is steep, as that of sqrt(x) is."""
        distances = np.geomspace(*CROWDED, min(size // CROWDED_SHARE, MOST_CROWDED))[:, None]
        for end, side in ((0, 1), (1, -1)):
            at, near, far = self.truth(
                self._stretched(end + side * np.array([[0], [1e-9], [1e-5]]))
            )
            rounding = 1e-13 * abs(at)
            if len(distances) and abs(near - at) > STEEP * 1e-4 * abs(far - at) + rounding:
                spare = np.linspace(0, len(x) - 1, len(distances) + 2).astype(int)[1:-1]
                x = np.vstack(
                    [np.delete(x, spare, axis=0), self._stretched(end + side * distances)]
                )
                x = np.sort(x, axis=0)
        return x

    def _relative_weights(self, x: Floats, degree: float) -> Floats:
        """w such that w ℓ(r) = ℓ(r / y)."""
        y = self.truth(x)
        if y.min() <= 0 <= y.max():
            raise ConfigError(
                f"data.weights=relative: {self.expression} reaches zero near "
                f"{self._point(x[np.abs(y).argmin()])}, where no relative error is defined. "
                "Narrow data.range, or divide the zero out of the expression."
            )
        if degree * np.abs(np.log10(np.abs(y))).max() > 150:
            raise ConfigError(
                f"data.weights=relative: {self.expression} is too far from 1 for this loss, and "
                "its weights overflow. Rescale it, or narrow data.range."
            )
        return np.abs(y) ** -degree

    def _point(self, row: Floats) -> str:
        return ", ".join(f"{name} = {value:g}" for name, value in zip(self.names, row, strict=True))


def _grid(count: int, dimensions: int) -> Floats:
    """At most `count` points that fill the unit cube, its faces and corners included."""
    side = int(count ** (1 / dimensions) + 1e-9)
    if side >= SHORTEST_SIDE or dimensions == 1:
        axes = np.meshgrid(*[np.linspace(0, 1, side)] * dimensions, indexing="ij")
        return np.column_stack([axis.ravel() for axis in axes])
    corners = list(product((0, 1), repeat=dimensions)) if 2**dimensions <= count / 2 else []
    # Points from a slightly larger cube land on the faces and edges, where errors peak.
    inner = np.clip(1.04 * even_points(count - len(corners), dimensions) - 0.02, 0, 1)
    return np.vstack([*corners, inner])
