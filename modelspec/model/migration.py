"""Model files of format 1, as format 2. It works on the JSON alone, so it never has to change."""

import re
from typing import Any

Json = dict[str, Any]

RESPONSES = {"identity": "real", "softmax": "odds", "argmax": "classes"}
MARKS = {
    "",
    "na",
    "n/a",
    "#n/a",
    "<na>",
    "nan",
    "null",
    "\\n",
    "?",
}  # from Python these were labels


def from_format_1(old: Json) -> Json:
    account, assessment = dict(old["account"]), dict(old["assessment"])
    root, leverage, deviation = map(account.pop, ("root", "largest_leverage", "noise"))
    config, noise = account["config"], assessment.pop("intervals")
    has_errors = deviation is not None and config["penalty"]["kind"] != "lasso"
    posterior = root and {
        "kind": "gaussian",
        "roots": [root],
        "dispersion": (deviation or 0) ** 2,
        "freedom": account["rows"]["used"] - (account["metrics"]["freedom"] or 0),
        "objection": None if has_errors and not config["constraints"] else "its file holds none",
        "usual_leverage": 3 * leverage,
    }
    if noise:
        noise = _renamed(noise, noise="size") | {"is_standardised": False}
        noise["size"] = noise["size"] and _predictor(noise["size"], {})
    return {
        "schema": _schema(old["table"], account),
        "predictor": _predictor(old["predictor"], config["basis"]),
        "posterior": posterior,
        "noise": noise,
        "account": account,
        "assessment": assessment,
    }


def _schema(old: Json, account: Json) -> Json:
    ranges = zip(account["low"], account["high"], strict=True)
    inputs = [_variable(one, list(span)) for one, span in zip(old["inputs"], ranges, strict=True)]
    return old | {"inputs": inputs, "target": _variable(old["target"], None)}


def _variable(old: Json, span: list[float] | None) -> Json:
    """Format 1 shows how it read labels and dates. How it read other columns stays unknown."""
    columns = set(re.findall("`([^`]+)`", old["formula"])) if old["formula"] else {old["name"]}
    if old["levels"] is not None:
        literal = sorted(
            MARKS & {str(level).strip().casefold() for level in old["levels"] if level is not None}
        )
        reading = {"kind": "text", "is_category": True, "literal": literal}
    elif old["is_date"] and len(columns) == 1:
        reading = {"kind": "date", "zone": "UTC", "span": None if old["formula"] else span}
    else:
        return old
    return old | {"readings": dict.fromkeys(columns, reading)}


def _predictor(old: Json, basis: Json) -> Json:
    outputs, constant, kind = old["outputs"], old["constant"], RESPONSES[old["link"]]
    scores = [constant] * len(outputs)
    if kind != "real":  # format 1 has only the commonest class, whose score must be the highest
        first = int(kind == "odds" or len(outputs) == 1)
        scores = [1.0 if first + place == constant else -1.0 for place in range(len(outputs))]
    kind = "quantiles" if kind == "real" and len(outputs) > 1 else kind
    terms = [_term(term, basis) for term in old["expansion"]["terms"]]
    return {
        "expansion": old["expansion"] | {"terms": terms},
        "coefficients": old["coefficients"],
        "response": {"kind": kind, "outputs": outputs, "constant": scores},
    }


def _term(old: Json, basis: Json) -> Json:
    term = old | {"path": _path(old["label"], basis)}
    if old["kind"] == "product":
        del term["prefix"]
        term["factors"] = list(map(_factor, old["factors"]))
    if old["kind"] == "gap":
        term["kind"] = "missing"
    return _renamed(term, names="inputs") if old["kind"] == "slopes" else term


def _factor(old: Json) -> Json:
    if old["kind"] == "powers":
        return _renamed(old | {"form": old["form"].replace("plain", "monomial")}, form="series")
    is_numbered = old["kind"] in ("spline", "bumps")
    return {key: value for key, value in old.items() if key != "prefix" or not is_numbered}


def _path(label: str, basis: Json) -> list[str]:
    """Format 1 has a term's names in its sums only at the start of its label."""
    for name, inner in basis.get("terms", {}).items():
        if label.startswith(f"{name}: "):
            return [name, *_path(label.removeprefix(f"{name}: "), inner)]
    return []


def _renamed(old: Json, **names: str) -> Json:
    return {names.get(key, key): value for key, value in old.items()}
