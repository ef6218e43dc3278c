import numpy as np
import pytest

from modelspec import ConfigError
from modelspec.api.fit import fit_dataset
from modelspec.app.cli import main
from modelspec.app.report import report
from modelspec.data.dataset import Needs
from modelspec.data.sources import Source
from modelspec.fitting.specification import Specification


def function(expression, span, **settings):
    given = {"kind": "function", "expression": expression, "range": span, **settings}
    return Source.resolve(given, "data")


def fitted(source, loss="linf", basis="additive", **family):
    basis = {"kind": basis, "family": {"kind": "polynomial", **family}}
    spec = Specification.checked({"basis": basis, "loss": loss})
    return fit_dataset(spec, source.load(spec.needs))


@pytest.mark.parametrize("expression", ["a", "a*b", "a+b+c+d"])
@pytest.mark.parametrize("worst_case", [False, True])
def test_the_grids_hold_the_ends_exactly_and_the_checks_are_denser(expression, worst_case):
    source = function(expression, [0.1, 0.7])
    dataset = source.load(Needs(worst_case=worst_case))
    for examples in (dataset.examples, dataset.test.examples):
        assert (set(examples.extent.low), set(examples.extent.high)) == ({0.1}, {0.7})
    assert min(len(dataset.test.examples), len(dataset.truth)) >= 10 * len(dataset.examples)
    rows = dataset.examples.sample
    np.testing.assert_array_equal(rows.y, source.truth(rows.x))


def test_too_few_points_do_not_hide_the_true_error():
    model = fitted(function("exp(x)", [0, 1], size=8), degree=5)
    x = np.random.default_rng(0).random(200_000)
    true = np.abs(model.predict(x) - np.exp(x)).max()
    assert model.metrics["test_max"] == pytest.approx(true, rel=1e-4)
    assert model.metrics["train_max"] < 0.95 * true


def test_minimax_finds_the_known_error_where_the_peaks_crowd_to_the_ends():
    model = fitted(function("x^21", [-1, 1]), degree=20)
    assert model.metrics["test_max"] == pytest.approx(2.0**-20, rel=1e-3)


def test_least_squares_minimises_the_integral():
    model = fitted(function("x^2", [-1, 1]), "l2", degree=1)
    assert model.metrics["generalization_error"] == pytest.approx(4 / 45, rel=1e-4)


def test_each_input_has_its_own_range_and_an_end_may_be_a_formula():
    model = fitted(function("sin(y)*e", {"y": [0, "pi/2"], "e": [-1, 2]}), "l2", "tensor", degree=6)
    assert model.inputs == ["y", "e"]
    assert model.account.high.tolist() == [np.pi / 2, 2]
    assert model.predict({"y": [1.0], "e": [2.0]}) == pytest.approx(2 * np.sin(1), abs=1e-4)


@pytest.mark.parametrize(
    ("loss", "power"), [("l1", 1), ("l2", 2), ({"kind": "lp", "p": 4}, 4), ("linf", np.inf)]
)
def test_relative_weights_minimise_the_relative_error(loss, power):
    model = fitted(function("-exp(x)", [0, 5], weights="relative", size=1_001), loss, degree=3)
    x = np.linspace(0, 5, 1_001)
    errors = model.predict(x) / -np.exp(x) - 1
    nudges = np.random.default_rng(0).normal(0, 0.01, (4, 300))
    nudged = errors[:, None] + np.vander(x / 5, 4) @ nudges / np.exp(x)[:, None]
    assert np.linalg.norm(errors, power) < np.linalg.norm(nudged, power, axis=0).min() * (1 + 1e-5)
    assert model.metrics["test_relative_max"] == pytest.approx(np.abs(errors).max(), rel=1e-3)


def test_the_report_shows_the_relative_error(tmp_path):
    source = function("sqrt(x)", [1, 4], weights="relative")
    model = fitted(source, degree=2)
    lines = report(model.assessed, source.load(Needs()), tmp_path).splitlines()
    (line,) = (line for line in lines if "largest relative" in line)
    assert f"{model.metrics['test_relative_max']:.4g}" in line


@pytest.mark.parametrize(("weights", "measure"), [(None, "max"), ("relative", "relative_max")])
def test_a_tolerance_gets_the_smallest_degree_that_meets_it(weights, measure):
    source = function("exp(x)", [5, 6], weights=weights)
    model = fitted(source, degree="auto", tolerance=1e-6)
    lower = fitted(source, degree=model.config["basis"]["family"]["degree"] - 1)
    assert model.metrics[f"test_{measure}"] <= 1e-6 < lower.metrics[f"test_{measure}"]


def test_a_tolerance_that_no_degree_meets_is_refused():
    with pytest.raises(ConfigError, match="no degree meets it"):
        fitted(function("abs(x)", [-1, 1], size=301), "l2", degree="auto", tolerance=1e-9)


def test_noise_is_added_to_the_rows_and_not_to_the_truth():
    source = function("2*x", [3, 4], noise_sd=0.5)
    model = fitted(source, "l2", degree=1)
    assert model.metrics["test_rmse"] == pytest.approx(0.5, rel=0.02)
    assert model.metrics["generalization_error"] < 1e-3
    assert source.draw_inputs(np.random.default_rng(0), 999).mean() == pytest.approx(3.5, abs=0.03)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("expression=exp(x) range=[1,0]", "data.range: got [1, 0]"),
        ("expression=exp(x) range=3", "data.range: got 3"),
        ("expression=exp(x) range=[0,z]", "an end is a number"),
        ("expression=exp(x)", "data.range: this setting needs a value"),
        ("expression=a*b range.a=[0,1]", "is a function of a, b, and data.range is given for a."),
        ("expression=exq(x) range=[0,1]", 'data.expression: There is no function "exq"'),
        ("expression=2 range=[0,1]", "has no input"),
        ("expression=log(x) range=[0,pi/2]", "log(x) is undefined at x = 0"),
        ("expression=sin(x) range=[-1,2] weights=relative", "reaches zero near x = "),
    ],
)
def test_a_mistake_is_named(settings, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["data=function", *(f"data.{setting}" for setting in settings.split())]) == 2
    assert message in capsys.readouterr().err
