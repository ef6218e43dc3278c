"""What a fit read, chose and missed, as lines that the console and the report both show."""

from collections.abc import Mapping
from typing import Any

from modelspec.core.wording import alike, columns, counted, number, percent, precise
from modelspec.explain.importance import importance
from modelspec.explain.summary import goodness, has_other_scale
from modelspec.model.fitted import FittedModel

MOST_CANDIDATES, MOST_NAMED, MOST_FILLED = 6, 4, 5
SLIGHT = 0.0005  # of the importance: it would be shown as 0.0%
IN_UNITS = {"rmse": "RMSE", "mae": "mean absolute error", "max": "largest error"}


def used_inputs(model: FittedModel) -> list[str]:
    places = {place for term in model.predictor.expansion.terms for place in term.columns}
    return [name for place, name in enumerate(model.inputs) if place in places]


def named(inputs: list[str]) -> str:
    return ", ".join(inputs) if 0 < len(inputs) <= MOST_NAMED else counted(len(inputs), "input")


def handling(model: FittedModel) -> list[str]:
    """What became of the inputs and the rows that were read."""
    account, used, parts = model.account, set(used_inputs(model)), []
    if unused := [name for name in model.inputs if name not in used]:
        parts.append(f"no term uses {named(unused)}")
    parts += [f"left out {counted(n, 'row')} with {why}" for why, n in account.left_out.items()]
    if filled := sorted(account.filled.items(), key=lambda pair: -pair[1]):
        each = ", ".join(f"{name} {count:,}" for name, count in filled[:MOST_FILLED])
        each += ", …" * (len(filled) > MOST_FILLED)
        parts.append(f"filled {counted(sum(account.filled.values()), 'missing input')} ({each})")
    if dates := [variable.name for variable in model.schema.inputs if variable.is_date]:
        parts.append(f"{', '.join(dates)} in years")
    return parts


def leading_inputs(model: FittedModel) -> list[str]:
    shares = list(importance(model).items())[:MOST_NAMED] if model.inputs[1:] else []
    text = ", ".join(f"{name} {percent(share)}" for name, share in shares if share >= SLIGHT)
    return [f"by importance: {text}"] if text else []


def candidates(model: FittedModel) -> list[str]:
    ranking = model.account.ranking
    shown = [e for place, e in enumerate(ranking) if place < MOST_CANDIDATES or e["chosen"]]
    rows = [
        [e["model"], score, f"{e['rows']:,}", f"{e['freedom']:.1f}", "chosen" * e["chosen"]]
        for e, score in zip(shown, alike([e["score"] for e in shown]), strict=True)
    ]
    return columns([["", "held-out loss", "rows", "freedom", ""], *rows]) if ranking else []


def errors(model: FittedModel, is_relative: bool) -> list[str]:
    """A table, in which all the errors in the target's units have one style of number."""
    metrics, title = model.metrics, model.assessment and model.assessment.title
    sides = {"test": "held out", "constant": "constant model"} if title else {}
    sides["train"] = "training"
    keys = [f"{side}_{measure}" for measure in IN_UNITS for side in sides]
    in_units = dict(zip(keys, alike([metrics.get(key) for key in keys]), strict=True))

    def cells(measure: str) -> list[str]:
        own = [f"{side}_{measure}" for side in sides]
        if measure in IN_UNITS:
            return [in_units[key] for key in own]
        values = [metrics.get(key) for key in own]
        return (
            ["–" if v is None else r_squared(v) for v in values]
            if measure == "r2"
            else alike(values)
        )

    rows = [[label, *cells(measure)] for measure, label in _measures(model, is_relative).items()]
    lines = columns([["", *sides.values()], *rows])
    if title:
        units = "" if model.classes else f", in the units of {model.schema.target.decoded_name}"
        lines.append(f"held out: {title}{units}")
    return lines + goodness(model)


def r_squared(value: float) -> str:
    return f"{value:z.4f}" if value > -10 else number(value)


def _measures(model: FittedModel, is_relative: bool) -> dict[str, str]:
    metrics, measures = model.metrics, IN_UNITS | {"r2": "R²"}
    if model.classes:
        measures = {"loss": "log loss", "auc": "AUC", "brier": "Brier score"}
        measures = measures if "train_brier" in metrics else {"auc": "AUC"}
        measures["error"] = "share of wrong labels"
    elif "deviance" in metrics or model.account.config["loss"]["kind"] == "quantile":
        measures["loss"] = "mean deviance" if "deviance" in metrics else "mean loss"
    if has_other_scale(model):
        measures["total_ratio"] = "predicted / observed total"
    if model.schema.target.formula:
        measures["relative_mean"] = "mean relative error"
    if is_relative:
        measures["relative_max"] = "largest relative error"
    return measures


def worst_rows(model: FittedModel) -> list[tuple[str, str, str]]:
    """Each one's place in its table, its observed target and its prediction."""
    worst = model.assessment.worst if model.assessment else []
    return [(_place(row), _cell(row["observed"]), _cell(row["predicted"])) for row in worst]


def _place(row: Mapping[str, Any]) -> str:
    return f"line {row['line']}" if "line" in row else f"row {row['row']}"


def _cell(value: Any) -> str:
    return precise(value) if isinstance(value, float) else str(value)
