"""Where to measure next, and what that will gain."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.random import Generator
from pydantic import Field, PositiveFloat

from modelspec.core.arrays import Floats, Integers
from modelspec.core.errors import ConfigError
from modelspec.core.registry import Record
from modelspec.fitting.specification import Specification
from modelspec.theory.alice import alice, weighted_error
from modelspec.theory.assumptions import assume, planned_basis
from modelspec.theory.criteria import Determinant, Optimality
from modelspec.theory.exchange import exchange
from modelspec.theory.improvement import Prospects, has_enough_targets, seek, uncertainty_of
from modelspec.theory.inputs import Inputs
from modelspec.theory.relaxation import relax
from modelspec.theory.space import Space
from modelspec.theory.spreading import spread

RANDOM_DESIGNS = 101

SIGNS = {"minimum": -1.0, "maximum": 1.0}

Aim = Literal["error", "d", "a", "alice"]


class Request(Record):
    """What is asked of a design."""

    n: int = Field(default=20, ge=1, le=100_000)
    """How many runs to add. An input may be chosen more than once."""
    criterion: Literal[Aim, "minimum", "maximum"] = "error"
    """`error` is the expected generalization error, `d` the determinant of the coefficients'
    covariance, and `a` its trace. `alice` is for a model that may be wrong, and gives weights.
    `minimum` and `maximum` seek the target's optimum, by the expected improvement."""
    noise_sd: PositiveFloat | None = None
    """The noise's deviation, which only scales the errors. By default measured targets give it."""
    signal: PositiveFloat = 10.0
    """The target's deviation over the noise's. It sets a penalty that no targets can tune."""


@dataclass(frozen=True)
class Suggestion:
    """`rows` index the candidates, and `weights` are for the later fit: all 1 but under ALICE.

    No n candidates are better by the criterion than this design over its `efficiency`. The errors
    are those of a model that is right, in units of σ² when `noise_sd` is None, and None where the
    model is undetermined. `error_random` is a median, since the mean is often infinite.

    A search for an optimum has `prospects` in place of those figures, and a space-filling design
    has neither.
    """

    rows: Integers
    weights: Floats = field(repr=False)
    notes: list[str]
    efficiency: float | None = None
    error_before: float | None = None
    error_after: float | None = None
    error_random: float | None = None
    noise_sd: float | None = None
    terms: int | None = None
    prospects: Prospects | None = None

    @property
    def metrics(self) -> dict[str, float | None]:
        names = ("efficiency", "error_before", "error_after", "error_random", "noise_sd", "terms")
        metrics = {name: getattr(self, name) for name in names}
        if found := self.prospects:
            metrics |= {"best": found.best, "expected_improvement": float(found.improvement[0])}
        return metrics


def plan(spec: Specification, inputs: Inputs, request: Request) -> Suggestion:
    if spec.loss.has_classes:
        raise ConfigError(f"loss={spec.loss.kind}: a design is for a regression, not for classes.")
    if request.criterion not in SIGNS:
        if inputs.has_targets or planned_basis(spec):
            return _optimal(spec, inputs, request)
        reason = f"No target has taught the basis, {spec.basis.title}"
    elif has_enough_targets(inputs):
        return _toward_optimum(spec, inputs, request)
    else:
        reason = f"Too few targets are known to seek a {request.criterion}"
    rows = spread(inputs, request.n, np.random.default_rng([spec.seed, 3]))
    return Suggestion(rows, np.ones(request.n), [f"{reason}, so these runs fill the space."])


def _toward_optimum(spec: Specification, inputs: Inputs, request: Request) -> Suggestion:
    uncertainty, notes = uncertainty_of(spec, inputs), []
    found = seek(uncertainty, inputs, request.n, SIGNS[request.criterion])
    expansion = uncertainty.predictor.expansion
    if len(inputs.schema.inputs) > 1 and spec.basis.kind in ("linear", "additive"):
        notes.append("This basis has no interactions. basis=kernel suits most searches better.")
    return Suggestion(found.rows, np.ones(request.n), notes, terms=expansion.size, prospects=found)


def _optimal(spec: Specification, inputs: Inputs, request: Request) -> Suggestion:
    assumed = assume(spec, inputs, request.n, request.signal)
    space = Space.of(request.n, inputs, assumed.expansion, assumed.ridge)
    random, notes = np.random.default_rng([spec.seed, 3]), list(assumed.notes)
    criteria: dict[str, Optimality] = {"d": Determinant(), "a": space.coefficients}
    criterion = criteria.get(request.criterion, space.error)
    relaxed = relax(space, criterion, random)
    if request.criterion == "alice":
        if inputs.test is not None:
            raise ConfigError(
                "criterion=alice takes the candidates as the test distribution, so it takes no "
                "test inputs. Give those as the candidates."
            )
        rows, weights = alice(space, random)
        value = weighted_error(space, rows, weights)
    else:
        rows, weights = exchange(space, criterion, relaxed, random), np.ones(space.n)
        value = criterion.value(space.information(rows))
    if not np.isfinite(value):
        raise ConfigError(f"n: got {space.n}; no design found determines the model. Raise n.")
    if space.size < assumed.expansion.size:
        notes.append(
            f"These inputs tell apart only {space.size} of the {assumed.expansion.size} terms, "
            "and the design is for those."
        )
    after, at_random = weighted_error(space, rows, weights), _median_at_random(space, random)
    if request.criterion in ("a", "d") and after > at_random:
        notes.append("Random runs would predict better. For predictions, use criterion=error.")
    noise_sd = request.noise_sd or assumed.noise_sd

    def scaled(error: float) -> float | None:
        return error * (noise_sd or 1.0) ** 2 if np.isfinite(error) else None

    return Suggestion(
        rows,
        weights,
        efficiency=min(relaxed.bound / value, 1.0),
        error_before=scaled(space.error.value(space.known)),
        error_after=scaled(after),
        error_random=scaled(at_random),
        noise_sd=noise_sd,
        terms=space.size,
        notes=notes,
    )


def _median_at_random(space: Space, random: Generator) -> float:
    draws = random.integers(len(space.candidates), size=(RANDOM_DESIGNS, space.n))
    return float(np.median([space.error.value(space.information(rows)) for rows in draws]))
