"""Exported C and Python against `predict`, for every kind of model that is registered."""

from functools import cache
from typing import get_args

import numpy as np
import pytest

import modelspec
from modelspec.bases.basis import Basis, Learned
from modelspec.bases.kernel import basis as kernels
from modelspec.core.registry import Component, Record, options
from modelspec.fitting.search import Race
from modelspec.objective.losses import Loss
from modelspec.terms import levels
from modelspec.terms.stationary import TextbookName
from modelspec.terms.warped import WarpedName

AGREEMENT = 1e-10  # of Σ|αφ|
LAW = "low+(high-low)/(1+(ec/b)^h)+m*max(a,0)*erf(a)+k*log10(b+1)"
# What a basis cannot do without, or what makes it quick.
NEEDS = {
    "formula": {"expression": LAW, "by": "kind", "shared": ["ec", "h", "m", "k"]},
    "rational": {"inputs": ["b"], "degree": [2, 2]},
    "network": {"units": 3, "iterations": 10, "restarts": 1},
    "sum": {
        "terms": {"law": {"kind": "formula", "expression": "amp*exp(-b/t)"}, "rest": "additive"}
    },
    "tensor": {"interactions": 2, "family": {"kind": "spline", "size": 4}},
    "auto": {"budget": 0.4},
}


def family(kind, **settings):
    return {"kind": "additive", "family": {"kind": kind, **settings}}


def kernel(**settings):
    return {"basis": {"kind": "kernel", **settings}}


class Waves(Basis):
    """A basis of the user's own."""

    kind = "waves"

    def learn(self, training):
        return Learned([training.on(["a"]).formulas("waves", ["sin(a)", "min(a, 1)"])], self)


QUANTILES = {"kind": "quantile", "tau": [0.1, 0.5, 0.6, 0.9]}
MODELS = {
    **{kind: {"basis": {"kind": kind, **NEEDS.get(kind, {})}} for kind in options("basis")},
    **{kind: {"basis": family(kind)} for kind in options("family")},
    **{f"loss {kind}": {"basis": "linear", "loss": kind} for kind in options("loss")},
    **{f"{name} kernel": kernel(function=name, width=1.5) for name in get_args(TextbookName)},
    **{f"warped {name}": kernel(function=name, warp=True) for name in get_args(WarpedName)},
    "additive kernel": kernel(function="matern", width=2.0, additive=True),
    "textbook cells": kernel(function="matern", width=2.0),
    "warped cells": kernel(warp=True, mixtures=2),
    "odd spline": {"basis": family("spline", symmetry="odd")},
    "even polynomial": {"basis": family("polynomial", degree=6, symmetry="even")},
    "odd polynomial": {"basis": family("polynomial", degree=5, symmetry="odd+constant")},
    "own basis": {"basis": Waves()},
    "many levels": {"basis": "additive"},
    "many plain levels": {"basis": "linear"},
    "by": {"basis": {"kind": "additive", "by": "kind"}},
    "blend of powers": {"basis": {"kind": "auto", "budget": 0.8}},
    "blend of quantiles": {
        "basis": {"kind": "auto", "budget": 0.2},
        "loss": QUANTILES | {"tau": [0.4, 0.5]},
    },
    "floor": {"basis": "linear", "loss": {"kind": "l2", "floor": True}},
    "law of counts": {"basis": {"kind": "formula", "expression": "c+amp*b^p"}, "loss": "poisson"},
    "quantiles": {"basis": "additive", "loss": QUANTILES, "target": "1/y"},
    "law of quantiles": {
        "basis": {"kind": "formula", "expression": "c+amp*b^p"},
        "loss": QUANTILES,
    },
    "three classes": kernel(width=2.0, centers=20) | {"loss": "logistic"},
    "three classes by hinge": {"basis": "linear", "loss": "hinge"},
    "threshold": {"loss": {"kind": "logistic", "positive": "high", "threshold": 0.8}},
}


def table(rows, seed, margin=0.0):
    random = np.random.default_rng(seed)
    columns = {
        "a": random.uniform(-2 - margin, 2 + margin, rows),
        "b": random.uniform(0, 3 + margin, rows) * (np.arange(rows) % 11 > 0),
        "gappy": np.where(np.arange(rows) % 7, random.normal(size=rows), np.nan),
        "kind": random.choice(np.array(["x", "y z", "ü", None], dtype=object), rows),
        "side": random.choice(np.array(["left", "right"], dtype=object), rows),
    }
    if margin:
        columns["kind"][:3] = columns["side"][2:5] = "never seen"
    return columns


@cache
def model_of(name):
    t, settings = table(120, 0), MODELS[name]
    y = np.sin(2 * t["a"]) * t["b"] / 3 + t["b"] ** 2 / (1 + t["b"] ** 2) + (t["kind"] == "x") / 2
    y = np.exp(y + np.nan_to_num(t["gappy"]) / 4 + np.random.default_rng(1).normal(0, 0.1, 120))
    if Loss.resolve(settings.get("loss", "l2")).has_classes:
        labels = np.array(["low", 'a "middle"', "high"])
        y = labels[np.digitize(y, [1.5, 2.5])] if "three" in name else labels[2 * (y > 2)]
    with pytest.MonkeyPatch.context() as patch:
        if "blend" in name:  # every candidate gets a share, whether it earns one or not
            patch.setattr(Race, "_shares", lambda _, r, t, s: np.ones(len(t)) / len(t))
        if "many" in name:
            patch.setattr(levels, "MANY_LEVELS", 3)
        if "cells" in name:
            for limit, value in {"FEW_CENTRES": 9, "EXACT_ROWS": 9, "SMALLEST_CELL": 25}.items():
                patch.setattr(kernels, limit, value)
            patch.setattr(kernels, "CELL_WORK", 1.0)
            t["gappy"] = t["gappy"] if "warped" in name else np.nan_to_num(t["gappy"])
        # The held-out errors only reach the header, so a second fit is spared.
        fitted = modelspec.fit(t, y, **settings).trained
    return modelspec.Model(fitted)


@pytest.mark.parametrize("name", MODELS)
def test_both_languages_agree_with_predict(name, exported):
    model, new = model_of(name), table(40, 2, margin=0.5)
    if "gappy" not in model.account.filled:
        new["gappy"] = np.nan_to_num(new["gappy"])
    sizes = (np.abs(model.design_matrix(new)) @ np.abs(model.predictor.coefficients)).max(axis=1)
    expected = model.predictor.response.readout_values(model.scores(new), model.schema.target)
    if not model.classes:
        assert np.array_equal(expected.squeeze(), model.predict(new))
    # A link or a target's formula magnifies an error in the score by about the prediction.
    allowed = AGREEMENT * sizes[:, None] * np.maximum(np.abs(expected), 1) + 1e-300
    for file in ("model.c", "model.py"):
        function, _ = exported(model, file)
        assert (np.abs(function(new, readout=True).reshape(40, -1) - expected) <= allowed).all()
        if model.classes:
            assert function(new).tolist() == model.predict(new).tolist()


def components_in(value):
    if isinstance(value, Component):
        yield value.group, value.kind
    parts = [part for _, part in value._items()] if isinstance(value, Record) else value
    for part in parts if isinstance(parts, list) else ():
        yield from components_in(part)


def test_those_models_have_every_kind_of_term_factor_and_response():
    met = {found for name in MODELS for found in components_in(model_of(name).predictor)}
    wanted = {(group, kind) for group in ("term", "factor", "response") for kind in options(group)}
    assert wanted - met == set()
    assert len(model_of("warped cells").predictor.expansion.terms[-1].edges) > 4
    members = model_of("blend of powers").predictor.expansion.terms
    assert {(m.is_linked, m.power == 1) for m in members} == {(0, 0), (0, 1), (1, 1)}


@pytest.mark.parametrize("name", ["warped cells", "network", "three classes", "law of counts"])
def test_float_code_compiles_and_rounds_as_its_header_says(name, exported):
    model, new = model_of(name), table(120, 0)
    function, written = exported(model, "single.c", "float")
    expected = model.predictor.response.readout_values(model.scores(new), model.schema.target)
    error = np.abs(function(new, readout=True).reshape(120, -1) - expected).max()
    assert written.rounding_error / 30 < error < 2 * written.rounding_error
