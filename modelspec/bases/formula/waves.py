"""Sines and cosines in a law. Each turn that they make over the data is a valley of its own."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.formulas.graph import Call, Expression, evaluate

WAVES = ("sin", "cos", "tan")
SPARSEST = 10  # times their own number: the most steps that clustered values count for
PROBED_ROWS = 30


def angles_in(node: Expression) -> list[Expression]:
    if not isinstance(node, Call):
        return []
    inner = [angle for argument in node.arguments for angle in angles_in(argument)]
    return [*inner, *node.arguments] if node.name in WAVES else inner


def half_turns(columns: Mapping[str, Floats]) -> float:
    """The most that the data can show: one from each value to the next."""
    gaps = [own for values in columns.values() if (own := np.diff(np.unique(values))).size]
    return max((min(g.sum() / np.median(g), SPARSEST * len(g)) for g in gaps), default=1.0)


def ranges(node: Expression, columns: Mapping[str, Floats], values: Mapping[str, Any]) -> Floats:
    """How much a formula varies over the rows, for each set of parameters."""
    ends = [end(own) for own in columns.values() for end in (np.argmin, np.argmax)]
    spread = np.linspace(0, len(next(iter(columns.values()))) - 1, PROBED_ROWS).astype(int)
    probes = {name: own[[*ends, *spread], None] for name, own in columns.items()}
    return np.asarray(np.ptp(np.atleast_2d(evaluate(node, {**values, **probes})), axis=0))
