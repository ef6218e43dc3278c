"""The formula basis as users declare it."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from modelspec.bases.basis import Axis, Basis, Learned, Training
from modelspec.bases.formula.background import beside
from modelspec.bases.formula.finder import Finder
from modelspec.bases.formula.names import Wording, wording_of
from modelspec.bases.formula.projection import Observations
from modelspec.bases.formula.search import Optimum
from modelspec.core.errors import ConfigError, suggestion
from modelspec.core.notes import Doubt, Note
from modelspec.formulas.graph import names_in
from modelspec.formulas.parsing import parse, spell_out
from modelspec.objective.responses import IDENTITY
from modelspec.terms.expansion import Expansion
from modelspec.terms.law import FITTED_LINKS, Tangent
from modelspec.terms.term import Intercept

MOST_PARAMETERS = 2_000  # with every level's: each step factorises a matrix of this side


class Formula(Basis, kind="formula"):
    """Your own law, such as `Vm*conc/(K+conc)`. Its parameters need no starting values."""

    expression: str
    """Names that are not columns are parameters. It gets no intercept, and no penalty."""
    start: dict[str, float] = Field(default_factory=dict)
    """Where parameters start. With all the nonlinear ones, the nearest optimum is taken."""
    bounds: dict[str, tuple[float | None, float | None]] = Field(default_factory=dict)
    """`[low, high]` by a parameter's name, with `null` for an open end."""
    by: str | None = None
    """A category. Each of its levels gets its own parameters."""
    shared: list[str] = Field(default_factory=list)
    """With `by`: the parameters that all the levels have in common."""

    model_config = Basis.model_config | {"allow_inf_nan": True}
    reads_targets = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.shared and not self.by:
            raise ValueError("parameters are shared among levels, so set basis.by too.")
        for name in (*self.bounds, *self.start):
            low, high = self._limits(name)
            if not low < high:
                raise ValueError(f"give the lower bound of {name}, and then a higher one.")
            if name in self.start and not (
                low <= self.start[name] <= high and np.isfinite(self.start[name])
            ):
                raise ValueError(f"the start of {name} must be finite, and within its bounds.")
        return self

    @property
    def title(self) -> str:
        return f"formula {self.expression}" + f" by {self.by}" * bool(self.by)

    @property
    def is_law(self) -> bool:
        return True

    @property
    def categories(self) -> list[str]:
        return [self.by] if self.by else []

    @property
    def selection(self) -> list[str] | None:
        return None

    def named_among(self, columns: Sequence[str], target: str) -> list[str]:
        others = [column for column in columns if column != target]
        inputs = self._wording(others).inputs
        if target in names_in(parse(spell_out(self.expression, columns))):
            raise ConfigError(
                f'basis.expression: "{target}" is the target. Solve the law for it, or if it is '
                "a parameter, rename it."
            )
        return self._within_inputs(inputs)

    def for_planning(self) -> Basis | None:
        return self if self.start else None

    @np.errstate(all="ignore")  # a search tries parameters at which the law is undefined
    def learn(self, training: Training) -> Learned:
        if training.loss.has_classes:
            raise ConfigError("basis=formula fits numbers, not classes. For 0 and 1, set loss=l2.")
        wording = self._wording([axis.variable.name for axis in training.axes])
        axes = [training.axes[training.place_of(n, "basis.expression")] for n in wording.inputs]
        if labels := [axis.name for axis in axes if axis.is_category]:
            raise ConfigError(
                f'basis.expression: "{labels[0]}" holds labels, and a formula takes numbers. '
                f"Set basis.by={labels[0]} to give each label its own parameters."
            )
        group = self._group(training, wording)
        is_mean = not training.loss.is_residual and training.beside is None
        if training.has_targets:
            levels, note = self._found(training, wording, axes, group, is_mean)
        elif missing := [name for name in wording.parameters if name not in self.start]:
            raise ConfigError(f"basis.start: with no measured targets, give {missing[0]} a value.")
        else:
            levels, note = [self.start] * (group.levels if group else 1), []
        entries = [
            (level[name], *self._limits(name))
            for name in wording.parameters
            for level in (levels[:1] if name in self.shared else levels)
        ]
        theta, lower, upper = np.array(entries).T
        link = getattr(training.loss, "link", IDENTITY) if is_mean else IDENTITY
        term = Tangent.model_construct(
            label="formula",
            columns=[axis.column for axis in [*axes, *filter(None, [group])]],
            formula=wording.formula,
            link=FITTED_LINKS.get(link, link),
            inputs=list(wording.inputs),
            parameters=list(wording.parameters),
            shared=self.shared,
            levels=list(map(str, group.variable.levels or [])) if group else [],
            theta=theta[None],
            scale=np.ones((1, len(theta))),
            lower=lower,
            upper=upper,
        )
        return Learned([term.scaled_on(training.sample.x)], self, note)

    def _found(
        self,
        training: Training,
        wording: Wording,
        axes: list[Axis],
        group: Axis | None,
        is_mean: bool,
    ) -> tuple[list[dict[str, float]], list[Note]]:
        """Each level's parameters, and what to say of the search."""
        points, others = _points(training, axes)
        is_whole = ~np.isnan(sum((axis.given for axis in axes), np.zeros(1)))
        if not is_whole.any():
            raise ConfigError("basis.expression: no row has all the columns that it names.")
        points = points if is_whole.all() else points[is_whole]
        bounds = {name: self._limits(name) for name in wording.parameters}
        random = np.random.default_rng(training.seed)
        finder = Finder(wording, bounds, training.loss, is_mean, True, random, np.zeros(0))
        if others:
            finder, pooled = beside(others, finder, points, self.start)
        else:
            pooled = finder.optimum(points, self.start)
        if not np.isfinite(list(pooled.values.values())).all() or pooled.cost == np.inf:
            need = " and above zero" * is_mean
            raise ConfigError(
                f"basis.expression: no parameters were found at which {self.expression} is "
                f"defined{need} for every row. Mend it, or give basis.start."
            )
        if not group:
            return [pooled.values], self._notes(finder, points, [pooled])
        codes = group.values[is_whole].astype(int)
        present = np.unique(codes).tolist()
        found = finder.by_level([points[codes == code] for code in present], self.shared, pooled)
        own = {code: optimum.values for code, optimum in zip(present, found, strict=True)}
        levels = [own.get(code, found[0].values) for code in range(group.levels)]
        return levels, self._notes(finder, points, [pooled, *found])

    def _notes(self, finder: Finder, points: Observations, optima: list[Optimum]) -> list[Note]:
        if not finder.projection(points).arrangement.nonlinear and not finder.is_mean:
            return []
        if not (searched := [optimum for optimum in optima if optimum.tried]):
            return [Note("The optimum is the nearest to the start. Another may fit better.")]
        least = min(searched, key=lambda optimum: optimum.agreed / optimum.tried)
        text = (
            f"The optimum is the best found, and is not proven: {least.agreed} of {least.tried} "
            f"starts reached it{', in the level where fewest did' * (least is not optima[0])}."
        )
        return [Note(text) if least.agreed > 1 else Doubt(f"{text} Try another seed, or a start.")]

    def _wording(self, columns: Sequence[str]) -> Wording:
        settings = {"start": [*self.start], "bounds": [*self.bounds], "shared": self.shared}
        declared = tuple(name for names in settings.values() for name in names)
        try:
            wording = wording_of(self.expression, tuple(columns), declared)
        except ConfigError as error:
            reason = str(error).removeprefix("basis.expression: ")
            raise ConfigError(f"basis.expression: {reason}") from None
        for setting, names in settings.items():
            for name in (name for name in names if name not in wording.parameters):
                hint = suggestion(name, wording.parameters)
                hint = "It is a column, so rename one of the two." if name in columns else hint
                raise ConfigError(f'basis.{setting}: no parameter "{name}". {hint}')
        return wording

    def _group(self, training: Training, wording: Wording) -> Axis | None:
        if not self.by:
            return None
        group = training.axes[training.place_of(self.by, "basis.by")]
        if not group.is_category:
            raise ConfigError(f'basis.by: "{group.name}" must be a column of labels.')
        if not (own := set(wording.parameters) - set(self.shared)):
            raise ConfigError("basis.shared: it has every parameter. Drop one, or drop basis.by.")
        if (count := len(own) * group.levels) > MOST_PARAMETERS:
            raise ConfigError(
                f'basis.by: the levels of "{group.name}" have {count:,} parameters, and the limit '
                f"is {MOST_PARAMETERS:,}. Share more of them, or fit fewer levels at a time."
            )
        return group

    def _limits(self, name: str) -> tuple[float, float]:
        low, high = self.bounds.get(name, (None, None))
        return -np.inf if low is None else low, np.inf if high is None else high


def _points(training: Training, axes: list[Axis]) -> tuple[Observations, Expansion | None]:
    """With the terms beside the law, if there are any. In a sum it is a part of the score."""
    sample, loss = training.sample, training.loss
    x, w = np.column_stack([axis.values for axis in axes]), loss.squared_weights(sample.w)
    y = sample.y if training.beside is None else loss.linearised(sample.y, sample.w)[:, 0]
    if not (terms := [*[Intercept()] * training.intercept, *(training.beside or [])]):
        return Observations(x, y, w, np.zeros((len(y), 0))), None
    others = Expansion(terms=terms, fill=np.zeros(sample.x.shape[1]))
    offset = others.offset(sample.x)
    return Observations(x, y if offset is None else y - offset, w, others.design(sample.x)), others
