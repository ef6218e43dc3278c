"""The derivative of a formula, as a formula."""

from modelspec.formulas.graph import Call, Expression, names_in, plus, substituted, times
from modelspec.formulas.parsing import parse

# The slope of each call in each of its arguments, a and then b.
_SLOPES = {
    "+": ("1", "1"),
    "-": ("1", "-1"),
    "*": ("b", "a"),
    "/": ("1/b", "-a/b/b"),
    "^": ("b*a^(b-1)", "a^b*log(a+(1-sign(a)^2))"),  # 0^b is flat in b, though log 0 is undefined
    "abs": ("sign(a)",),
    "sign": ("0",),
    "sqrt": ("0.5/sqrt(a)",),
    "cbrt": ("1/(3*cbrt(a)^2)",),
    "exp": ("exp(a)",),
    "expm1": ("exp(a)",),
    "log": ("1/a",),
    "log1p": ("1/(1+a)",),
    "log2": ("1/(a*log(2))",),
    "log10": ("1/(a*log(10))",),
    "sin": ("cos(a)",),
    "cos": ("-sin(a)",),
    "tan": ("1+tan(a)^2",),
    "asin": ("1/sqrt(1-a^2)",),
    "acos": ("-1/sqrt(1-a^2)",),
    "atan": ("1/(1+a^2)",),
    "sinh": ("cosh(a)",),
    "cosh": ("sinh(a)",),
    "tanh": ("1-tanh(a)^2",),
    "erf": ("2/sqrt(pi)*exp(-a^2)",),
    "erfc": ("-2/sqrt(pi)*exp(-a^2)",),
    "min": ("(1-sign(a-b))/2", "(1+sign(a-b))/2"),
    "max": ("(1+sign(a-b))/2", "(1-sign(a-b))/2"),
}


def derivative(expression: Expression, name: str) -> Expression:
    if not isinstance(expression, Call) or name not in names_in(expression):
        return float(expression == name)
    if expression.name == "^" and expression.arguments[1] == 2.0:  # a general power is slow
        base = expression.arguments[0]
        return times(derivative(base, name), times(2.0, base))
    arguments = dict(zip("ab", expression.arguments, strict=False))
    total: Expression = 0.0
    for argument, slope in zip(expression.arguments, _SLOPES[expression.name], strict=True):
        total = plus(total, times(derivative(argument, name), substituted(parse(slope), arguments)))
    return total
