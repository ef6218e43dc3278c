"""What a model shows of itself in a terminal and in a notebook."""

from html import escape

from modelspec.explain.formula import formula
from modelspec.model.fitted import FittedModel, Metrics, TermSummary

MOST_TERMS = 11

_ERRORS = {"rmse": "RMSE", "mae": "MAE", "max": "max", "error": "0/1 error"}


def describe(model: FittedModel) -> list[str]:
    """The function: its formula where that is short, else a table of its terms."""
    return formula(model) or _terms(model.account.terms)


def as_text(model: FittedModel) -> str:
    return "\n".join([_heading(model), *_body(model)])


def as_html(model: FittedModel) -> str:
    body = "\n".join(_body(model)[1:])
    return f"<div><strong>{escape(_heading(model))}</strong><pre>{escape(body)}</pre></div>"


def _heading(model: FittedModel) -> str:
    return f"Model of {model.schema.target.name}: {model.account.title}"


def _body(model: FittedModel) -> list[str]:
    account = model.account
    errors = {f"training ({account.rows['used']:,} rows)": _errors(account.metrics, "train")}
    if model.assessment and model.assessment.title:
        errors[f"held out ({model.assessment.title})"] = _errors(model.assessment.metrics, "test")
    width = max(map(len, errors))
    lines = [f"{rows:<{width}}  {text}" for rows, text in errors.items()]
    return ["", *describe(model), "", *lines, *account.notes]


def _errors(metrics: Metrics, prefix: str) -> str:
    values = {title: metrics.get(f"{prefix}_{name}") for name, title in _ERRORS.items()}
    return "  ".join(f"{title} {value:.4g}" for title, value in values.items() if value is not None)


def _terms(terms: list[TermSummary]) -> list[str]:
    if len(terms) > MOST_TERMS:
        terms = _condensed(terms)
    rows = [("term", "size", "degrees of freedom")] + [
        (term.label, f"{term.size:,}", "" if term.freedom is None else f"{abs(term.freedom):,.1f}")
        for term in terms
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    if terms[0].freedom is None:
        return [f"{label:<{widths[0]}}  {size:>{widths[1]}}" for label, size, _ in rows]
    return [f"{a:<{widths[0]}}  {b:>{widths[1]}}  {c:>{widths[2]}}" for a, b, c in rows]


def _condensed(terms: list[TermSummary]) -> list[TermSummary]:
    """Those that use the most freedom, in their order, and one line for all the others."""
    places = sorted(range(len(terms)), key=lambda place: -(terms[place].freedom or 0))
    others = [terms[place] for place in places[MOST_TERMS - 1 :]]
    rest = TermSummary(
        label=f"{len(others):,} other terms",
        size=sum(term.size for term in others),
        freedom=None if others[0].freedom is None else sum(term.freedom or 0 for term in others),
    )
    return [*(terms[place] for place in sorted(places[: MOST_TERMS - 1])), rest]
