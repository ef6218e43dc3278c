"""Which structure a problem can use, and whether it is then small enough."""

import numpy as np

from modelspec.core.errors import ConfigError
from modelspec.core.limits import MAX_COEFFICIENTS, require_memory
from modelspec.data.rows import Examples
from modelspec.fitting.specification import Specification
from modelspec.objective.losses import Subproblem
from modelspec.solvers.tabulated import Structure
from modelspec.terms.expansion import Expansion
from modelspec.terms.term import Roughness, Term
from modelspec.tuning.reml import WIDE

ADVICE = "Use fewer inputs or levels, a lower degree or size, or fewer centres."


def structure_of(
    spec: Specification,
    expansion: Expansion,
    parts: list[Roughness],
    posed: Subproblem,
    examples: Examples,
) -> Structure:
    """A structure needs a penalty on every term, which leaves no direction open."""
    size, width = expansion.size, len(posed.null)
    is_plain = not any(term.is_process or term.has_parameters for term in expansion.terms)
    is_plain = is_plain and spec.solver.kind == "auto" and not spec.constraints and width == 1
    strengths = np.nan_to_num(spec.penalty.given(parts), nan=1.0)
    if is_plain and (strengths @ np.reshape([p.diagonal for p in parts], (-1, size)))[1:].all():
        if spec.penalty.is_sparse and posed.loss.is_squared and size > WIDE * len(examples):
            require_memory(120.0 * size * len(examples), f"A basis of {size:,} terms", ADVICE)
            return Structure(is_wide=True)
        is_smooth = spec.penalty.is_quadratic and posed.loss.is_smooth
        if is_smooth and (term := _eliminated(expansion, examples)):
            _check_size(size - term.size, term.size)
            return Structure(eliminated=term)
    _check_size(size * width, 0)
    return Structure()


def _eliminated(expansion: Expansion, examples: Examples) -> Term | None:
    # Errors allow for groups only in a dense problem, which is kept for as long as it can be.
    if examples.sample.group is not None and expansion.size <= MAX_COEFFICIENTS:
        return None
    large = [term for term in expansion.terms if term.is_indicators]
    return max(large, key=lambda term: term.size, default=None)


def _check_size(size: int, levels: int) -> None:
    if size > MAX_COEFFICIENTS:
        raise ConfigError(
            f"basis: it has {size:,} coefficients, and the limit is {MAX_COEFFICIENTS:,}. {ADVICE} "
            "One shrunk category under a smooth loss, or a lasso under L2, may have more."
        )
    require_memory(40.0 * size * (size + 2 * levels), f"A basis of {size + levels:,} terms", ADVICE)
