"""What a model shows of itself in a terminal."""

from typing import Any

import numpy as np

from modelspec.core.wording import columns, number, precise
from modelspec.explain.coefficients import coefficient_table
from modelspec.explain.effects import effect_names, effect_of, input_of
from modelspec.explain.formula import formula
from modelspec.explain.importance import importance
from modelspec.explain.verdict import weakness
from modelspec.model.fitted import FittedModel, Metrics, TermSummary
from modelspec.terms.term import Term

MOST_TERMS = 11
MOST_EFFECTS = 100  # more would take a noticeable time to print
MOST_COEFFICIENTS = 30
FEWEST_DIGITS, ALL_DIGITS = 7, 11  # of a law's parameters

_ERRORS = {
    "rmse": "RMSE",
    "mae": "MAE",
    "max": "max",
    "r2": "R²",
    "auc": "AUC",
    "brier": "Brier",
    "error": "0/1 error",
}


def describe(model: FittedModel) -> list[str]:
    """The function: its formula and coefficients where they are few, else a table of its terms."""
    if model.predictor.expansion.has_parameters:
        return _laws(model)
    common = [t for t in model.predictor.expansion.terms if t.varies_by is None]
    if len(common) == len(model.predictor.expansion.terms):
        lines = formula(model)
        if lines:
            return [*lines, *_coefficients(model, None)]
        return [*_terms(model.account.terms), *_ratios(model)]
    deviations = [
        f"{term.label}: the levels' {'slopes' if term.columns[1:] else 'intercepts'} have a "
        f"standard deviation of {summary.deviation:.4g}"
        for term, summary in zip(model.predictor.expansion.terms, model.account.terms, strict=True)
        if summary.deviation is not None
    ]
    return [
        *_terms(model.account.terms),
        *(_coefficients(model, common) or _ratios(model)),
        *deviations,
    ]


def has_other_scale(model: FittedModel) -> bool:
    """Whether a number was fitted through a link or a formula, which may bias its total."""
    target, response = model.schema.target, model.predictor.response
    return not model.classes and bool(response.ratio_name(target) or target.formula)


def _laws(model: FittedModel) -> list[str]:
    """Their equation, the table of any other terms, and their parameters."""
    terms, response = model.predictor.expansion.terms, model.predictor.response
    laws, subject = [term for term in terms if term.has_parameters], model.schema.subject
    addends = " + ".join(term.equation or term.label for term in terms)
    lines = [f"{subject.name if laws[0].is_mean else response.scale(subject)} = {addends}"]
    lines += ["", *_terms(model.account.terms)] * (len(laws) < len(terms))
    names = {name for law in laws for name in law.names}
    rows = [row for row in coefficient_table(model) if row["name"] in names]
    if len(rows) > MOST_COEFFICIENTS:  # those that the levels share come first
        rows.sort(key=lambda row: "[" in row["name"])
    table = [
        ["", "value", "standard error"],
        *(_cells(row, _digits(row), 4) for row in rows[:MOST_COEFFICIENTS]),
    ]
    more = [f"and {len(rows) - MOST_COEFFICIENTS:,} more"] * (len(rows) > MOST_COEFFICIENTS)
    return [*lines, "", *columns([row[: 2 + model.has_errors] for row in table]), *more]


def _digits(row: dict[str, Any]) -> int:
    """A parameter stands in no formula of numbers, so it shows two digits of its own error."""
    if not (row["standard_error"] and row["value"]):
        return ALL_DIGITS
    known = np.log10(abs(row["value"]) / row["standard_error"])
    return int(np.clip(known + 3, FEWEST_DIGITS, ALL_DIGITS))


def _cells(row: dict[str, Any], digits: int = 6, error_digits: int = 3) -> list[str]:
    name, error = "|".join(filter(None, [row["name"], row.get("output")])), row["standard_error"]
    value = f"{row['value']:.{digits}g}"
    return [name, value, "not determined" if error is None else f"{error:.{error_digits}g}"]


def goodness(model: FittedModel) -> list[str]:
    """The totals that a textbook gives, and a classifier's positive class."""
    metrics, response, lines = model.account.metrics, model.predictor.response, []
    spare = f" on {metrics.get('residual_freedom') or 0:,.6g} degrees of freedom"
    if (deviance := metrics.get("deviance")) is not None:
        dispersion = metrics.get("dispersion")
        lines.append(
            f"deviance {precise(deviance)}{spare}"
            + (f"; dispersion {dispersion:.4g}" if dispersion else "")
        )
    if (chi2 := metrics.get("chi2")) is not None:
        chance = metrics.get("chi2_probability")
        lines.append(
            f"χ² {chi2:,.5g}{spare}"
            + (f"; a larger one has the probability {chance:.2g}" if chance is not None else "")
        )
    if model.predictor.expansion.has_parameters and (aicc := metrics.get("aicc")) is not None:
        lines.append(f"AICc {aicc:,.2f}")
    if model.classes and len(response.outputs) == 1:
        threshold = getattr(response, "threshold", None)
        lines.append(
            f"the positive class is {response.outputs[0]}"
            + (f", predicted above a probability of {threshold:g}" if threshold else "")
        )
    return lines


def _coefficients(model: FittedModel, terms: list[Term] | None) -> list[str]:
    """Each with its standard error: of these terms, if people can read them, or else of all."""
    if terms is not None:
        functions = model.predictor.expansion.but(terms=terms).functions(model.schema.inputs)
        if len(functions) > MOST_COEFFICIENTS or any(
            f.graph is None for _, f in functions.values()
        ):
            return []
    if not model.has_errors:
        return [f"no standard errors: {model.posterior.objection}"] if model.posterior else []
    ratio = model.predictor.response.ratio_name(model.schema.target)
    rows = [["", "value", "standard error", *[ratio or ""] * bool(ratio)]]
    for row in coefficient_table(model):
        if terms is None or row["name"] in functions:
            cells = _cells(row)
            with np.errstate(over="ignore"):
                rows.append(cells + [f"{np.exp(row['value']):.4g}"] * bool(ratio))
    return ["", *columns(rows)]


def _ratios(model: FittedModel) -> list[str]:
    """Where effects multiply: the extremes of the most important, against the input's median."""
    ratio = model.predictor.response.ratio_name(model.schema.target)
    if not ratio or len(model.predictor.response.outputs) > 1 or len(model.inputs) > MOST_EFFECTS:
        return []
    shares = importance(model)
    largest = sorted(effect_names(model), key=lambda n: -shares[input_of(model, n)])[:MOST_TERMS]
    effects = {name: effect_of(model, name, level=None) for name in largest}
    rows = [["effect", f"lowest {ratio}", "at", f"highest {ratio}", "at"]]
    for name in largest:
        ratios, values = effects[name].ratio, effects[name].values
        rows.append([name])
        for place in (ratios.argmin(), ratios.argmax()):
            value = number(values[place]) if values.dtype != object else values[place]
            rows[-1] += [f"{ratios[place]:#.3g}", "missing" if value is None else str(value)]
    return ["", *columns(rows)] if largest else []


def as_text(model: FittedModel) -> str:
    return "\n".join([_heading(model), *_body(model)])


def _heading(model: FittedModel) -> str:
    return f"Model of {model.schema.target.name}: {model.account.title}"


def _body(model: FittedModel) -> list[str]:
    account, is_rescaled = model.account, has_other_scale(model)
    errors = {
        f"training ({account.rows['used']:,} rows)": _errors(account.metrics, "train", is_rescaled)
    }
    if model.assessment and model.assessment.title:
        errors[f"held out ({model.assessment.title})"] = _errors(
            model.assessment.metrics, "test", is_rescaled
        )
    width = max(map(len, errors))
    lines = [f"{rows:<{width}}  {text}" for rows, text in errors.items()]
    return ["", *describe(model), "", *lines, *goodness(model), *weakness(model), *account.notes]


def _errors(metrics: Metrics, prefix: str, is_rescaled: bool) -> str:
    titles = ({"loss": "log loss"} if f"{prefix}_brier" in metrics else {}) | _ERRORS
    if metrics.get(f"{prefix}_total_ratio") and is_rescaled:
        titles["total_ratio"] = "predicted / observed total"
    values = {title: metrics.get(f"{prefix}_{name}") for name, title in titles.items()}
    return "  ".join(f"{title} {value:.4g}" for title, value in values.items() if value is not None)


def _terms(terms: list[TermSummary]) -> list[str]:
    if len(terms) > MOST_TERMS:
        terms = _condensed(terms)
    rows = [("term", "size", "degrees of freedom")] + [
        (term.label, f"{term.size:,}", "" if term.freedom is None else f"{abs(term.freedom):,.1f}")
        for term in terms
    ]
    return columns([row[:2] if terms[0].freedom is None else row for row in rows])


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
