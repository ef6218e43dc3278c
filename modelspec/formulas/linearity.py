"""The names in which a formula is linear."""

from collections.abc import Collection, Iterable

from modelspec.formulas.graph import Call, Expression, call, plus, times


def linear_names(expression: Expression, candidates: Iterable[str]) -> list[str]:
    """As many as can be taken in turn, such that the formula is f₀ + Σ name · fₙₐₘₑ."""
    taken: list[str] = []
    for name in candidates:
        if _degree(expression, [*taken, name]) == 1:
            taken.append(name)
    return taken


def constant_part(expression: Expression, linear: Collection[str]) -> Expression:
    """That f₀."""
    if not _degree(expression, linear):
        return expression
    if not isinstance(expression, Call):
        return 0.0
    left, right = (constant_part(argument, linear) for argument in expression.arguments)
    if expression.name in "+*":
        return (plus if expression.name == "+" else times)(left, right)
    is_left = right == 0.0 if expression.name == "-" else left == 0.0
    return left if is_left else call(expression.name, left, right)


def _degree(expression: Expression, names: Collection[str]) -> int:
    """As a polynomial in the names together: 0, 1, or more for anything else."""
    if not isinstance(expression, Call):
        return int(expression in names)
    degrees = [_degree(argument, names) for argument in expression.arguments]
    if expression.name in ("+", "-"):
        return max(degrees)
    if expression.name == "*" or (expression.name == "/" and not degrees[1]):
        return sum(degrees)
    return 2 * any(degrees)
