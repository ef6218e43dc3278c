"""How good a model is and what to doubt, in sentences for people who did not make it."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from modelspec.core.arrays import Floats
from modelspec.core.notes import Doubt
from modelspec.core.wording import alike, counted, percent
from modelspec.explain.importance import importance
from modelspec.model.fitted import FittedModel

NO_GAIN = 0.001  # of the constant model's loss: a fit that was shrunk to nothing is this near it
SMALL_GAIN = 0.05  # less leaves the errors of single rows as good as unchanged
VAGUE = 0.3  # the relative standard error of a mean squared error, and so 15% of an RMSE
DOMINANT = 0.25  # of the squared error, in a single row
MANY_ROWS = 50  # among fewer, one row often has that share by chance
FEW_ROWS = 30
MANY_LEFT_OUT = 0.05
TWINS, LEADING = 0.8, 6  # the correlation of two of the most important inputs


def gain(model: FittedModel) -> float | None:
    """The share of the constant model's held-out loss that it saves."""
    own, constant = (model.metrics.get(f"{side}_loss") for side in ("test", "constant"))
    return 1 - own / constant if own is not None and constant else None


def weakness(model: FittedModel) -> list[str]:
    """A plain word, if the inputs tell little or nothing."""
    saved = gain(model)
    if saved is None or saved >= SMALL_GAIN:
        return []
    if saved <= NO_GAIN:
        return ["This model is no better than the constant one, which ignores the inputs."]
    return [
        "This model is only a little better than the constant one, which ignores the inputs: "
        f"its held-out loss is {percent(saved)} lower."
    ]


def performance(model: FittedModel) -> list[str]:
    """Against the constant model, on held-out rows."""
    metrics = model.metrics
    measure = "error" if model.classes else "mae"
    own, constant = (metrics.get(f"{side}_{measure}") for side in ("test", "constant"))
    if own is None or constant is None:
        return []
    if model.classes:
        return [
            f"On rows that it had not seen, it gives the wrong label to {percent(own)}. "
            f"Always giving the same label is wrong for {percent(constant)}."
        ]
    if model.schema.exposure and (saved := gain(model) or 0) > NO_GAIN:
        return [
            f"On rows that it had not seen, its misfit is {percent(saved)} lower than that of one "
            f"rate for all. {_total(model)}"
        ]
    lines = [
        "On rows that it had not seen, it is off by {} on average. A constant, which ignores the "
        "inputs, is off by {}.".format(*alike([own, constant]))
    ]
    if (explained := metrics.get("test_r2") or 0) >= SMALL_GAIN:
        share = "over 99.9%" if explained > 0.999 else percent(explained)
        lines.append(f"It accounts for {share} of the variation.")
    return lines


def _total(model: FittedModel) -> str:
    ratio = model.metrics.get("test_total_ratio")
    return f"Its predictions add up to {ratio:.1%} of the observed total." if ratio else ""


def doubts(model: FittedModel) -> list[str]:
    """The gravest first."""
    noted = [str(note) for note in model.account.notes if isinstance(note, Doubt)]
    return [*weakness(model), *noted, *_on_errors(model), *_on_data(model)]


def _on_errors(model: FittedModel) -> Iterator[str]:
    metrics, assessment = model.metrics, model.assessment
    if assessment and not assessment.title:
        yield "No rows were held out, so errors on new rows may be larger than those shown here."
    if model.classes:
        own, constant = metrics.get("test_error"), metrics.get("constant_error")
        if own and constant and own >= constant and (gain(model) or 0) > NO_GAIN:
            yield "Its labels are no better than the commonest one. Use its scores to rank rows."
        return
    error, spread = metrics.get("generalization_error"), metrics.get("generalization_error_se")
    if (share := _share_of_the_worst(model)) > DOMINANT:
        yield (
            f"One row makes {percent(share)} of the held-out squared error. Check the worst rows: "
            "they may be mistakes, or cases that the inputs do not describe."
        )
    elif error and spread and spread > VAGUE * error and model.account.rows["used"] >= FEW_ROWS:
        yield (
            "The held-out RMSE rests on few rows, or on a few large misses. It is itself "
            f"uncertain, by about {percent(spread / error / 2)}."
        )


def _share_of_the_worst(model: FittedModel) -> float:
    """Of the held-out squared error, where the rows are at hand and weigh the same."""
    splits = model.assessment.splits if model.assessment else []
    count, metrics = sum(len(split.rows) for split in splits), model.metrics
    rmse, largest = metrics.get("test_rmse"), metrics.get("test_max")
    if count < MANY_ROWS or any(split.weight != len(split.rows) for split in splits):
        return 0.0
    return (largest / rmse) ** 2 / count if rmse and largest else 0.0


def _on_data(model: FittedModel) -> Iterator[str]:
    account = model.account
    if (used := account.rows["used"]) < FEW_ROWS:
        yield f"It rests on only {counted(used, 'row')}, so its figures are rough."
    if (left_out := sum(account.left_out.values())) > MANY_LEFT_OUT * account.rows["read"]:
        yield (
            f"It left out {counted(left_out, 'row')} of {account.rows['read']:,}. "
            "If those differ from the rest, the model does not speak for them."
        )
    if account.background is None or not model.inputs[1:]:
        return
    leading = [name for name, share in importance(model).items() if share > SMALL_GAIN][:LEADING]
    numbers = {
        v.name: (set(v.columns), values)
        for v, values in zip(model.schema.inputs, model.background.T, strict=True)
        if v.name in leading and v.levels is None
    }
    for (first, (own, a)), (second, (other, b)) in combinations(numbers.items(), 2):
        if not own & other and abs(_correlation(a, b)) > TWINS:
            yield (
                f"{first} and {second} move together in the data, so it is hard to say how much "
                "of their effect belongs to each."
            )


def _correlation(a: Floats, b: Floats) -> float:
    a, b = np.array([a, b])[:, ~np.isnan(a + b)]
    return float(np.corrcoef(a, b)[0, 1]) if len(a) > MANY_ROWS and np.ptp(a) and np.ptp(b) else 0.0
