"""A fitted model's report: for a run's folder, for a file of the user's, and for a notebook."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from modelspec.core.notes import Doubt
from modelspec.core.wording import alike, counted, in_words, number, percent
from modelspec.explain import findings, verdict
from modelspec.explain.effects import has_bands
from modelspec.explain.formula import formula
from modelspec.explain.importance import importance
from modelspec.explain.summary import describe
from modelspec.model.fitted import FittedModel
from modelspec.pages.frame import render, tiles, write_page

MOST_BARS, MOST_NAMED = 12, 3
LONGEST_TITLE = 50  # letters of the inputs' names, beyond which the title only counts them
NOTABLE = 0.05  # of the importance, for an input to be named in the opening


@dataclass(frozen=True)
class Circumstances:
    """What a run knows beyond its model: the tables' names, and the commands that repeat it."""

    table: str = ""
    test_table: str = ""
    is_relative: bool = False
    commands: Sequence[str] = ()


@dataclass(frozen=True, repr=False)
class Report:
    """A notebook shows it, and `save` writes it as one HTML file."""

    content: Mapping[str, Any]

    def save(self, path: str | PathLike[str]) -> Path:
        return write_page(Path(path), "model.html", **self.content)

    def _repr_html_(self) -> str:
        return render("model.html", is_embedded=True, **self.content)

    def __repr__(self) -> str:
        return f"<Report: {self.content['title']}>"


def report_of(
    model: FittedModel, pictures: Mapping[str, bytes], run: Circumstances | None = None
) -> Report:
    """`pictures` are PNG files, by the names that `pictures.draw` gives them."""
    run, account, used = run or Circumstances(), model.account, findings.used_inputs(model)
    shares = importance(model) if used[1:] else {}
    bars = {name: s for name, s in list(shares.items())[:MOST_BARS] if s >= findings.SLIGHT}
    response, subject = model.predictor.response, model.schema.subject
    return Report({
        "kind": "Model report",
        "title": f"{model.schema.target.decoded_name} from {_sources(used)}",
        "opening": [_purpose(model, run), *verdict.performance(model)],
        "leaders": _leaders(shares),
        "figures": _figures(model),
        "doubts": verdict.doubts(model),
        "model": model,
        "is_formula": _is_formula(model),
        "description": _unwrapped(describe(model)),
        "shares": bars,
        "other_shares": list(shares.values())[len(bars) :],
        "scale": response.scale(subject),
        "shows_chances": len(response.outputs) > 1 and "train_brier" in account.metrics,
        "has_bands": has_bands(model) and len(response.outputs) == 1,
        "ratio": response.ratio_name(model.schema.target),
        "pictures": {name: tiles(png) for name, png in pictures.items()},
        "errors": findings.errors(model, run.is_relative),
        "worst": findings.worst_rows(model),
        "candidates": findings.candidates(model),
        "handling": findings.handling(model),
        "notes": [note for note in account.notes if not isinstance(note, Doubt)],
        "run": run,
    })  # fmt: skip


def _sources(inputs: list[str]) -> str:
    names = in_words(inputs) if 0 < len(inputs) <= findings.MOST_NAMED else ""
    return names if 0 < len(names) <= LONGEST_TITLE else counted(len(inputs), "input")


def _is_formula(model: FittedModel) -> bool:
    return model.predictor.expansion.has_parameters or formula(model) is not None


def _unwrapped(lines: list[str]) -> list[str]:
    """With each formula on one line, which the browser wraps to its own width."""
    joined: list[str] = []
    for line in lines:
        if line.startswith(("    + ", "    - ")):
            joined[-1] += line
        else:
            joined.append(line)
    return joined


def _purpose(model: FittedModel, run: Circumstances) -> str:
    schema, classes = model.schema, model.classes or []
    what = schema.target.decoded_name
    if classes:
        few = len(classes) <= findings.MOST_NAMED
        what += f" ({' or '.join(map(str, classes)) if few else f'one of {len(classes)} labels'})"
    elif schema.exposure:
        what += f" per unit of {schema.exposure.name}"
    elif (loss := model.account.config["loss"])["kind"] == "quantile":
        what = f"{'quantiles' if isinstance(loss['tau'], list) else 'a quantile'} of {what}"
    rows = counted(model.account.rows["used"], "row") + f" of {run.table}" * bool(run.table)
    return f"This model predicts {what}. It was fitted to {rows}."


def _leaders(shares: Mapping[str, float]) -> str:
    """All but the last, since to name every input would rank none."""
    names = [name for name in list(shares)[:-1][:MOST_NAMED] if shares[name] >= NOTABLE]
    return f"It depends most on {in_words(names)}." if names else ""


def _figures(model: FittedModel) -> dict[str, str]:
    metrics, figures = model.metrics, {}
    side = "test" if model.assessment and model.assessment.title else "train"
    rows = "held-out" if side == "test" else "training"
    if model.classes:
        for label, name in ((f"wrong labels, {rows}", side), ("for a constant label", "constant")):
            if (share := metrics.get(f"{name}_error")) is not None:
                figures[label] = percent(share)
        if (area := metrics.get(f"{side}_auc")) is not None:
            figures["AUC, where guessing has 0.5"] = f"{area:.4f}"
    elif model.schema.exposure and (saved := verdict.gain(model)) is not None:
        figures["less misfit than one rate for all"] = percent(saved)
        figures["predicted / observed total"] = number(metrics.get("test_total_ratio"))
    else:
        own, constant = alike([metrics.get(f"{name}_mae") for name in (side, "constant")])
        figures[f"mean {rows} error"] = own
        figures |= {"for a constant": constant} if side == "test" else {}
        if (explained := metrics.get(f"{side}_r2")) is not None:
            figures[f"{rows} R², where 1 is perfect"] = findings.r_squared(explained)
    return figures | {"rows fitted": f"{model.account.rows['used']:,}"}
