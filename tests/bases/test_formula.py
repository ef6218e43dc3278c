import numpy as np
import pandas as pd
import pytest
from scipy.optimize import least_squares, minimize

import modelspec
from benchmarks import laws
from modelspec import ConfigError
from modelspec.core.registry import options
from modelspec.formulas.graph import evaluate, names_in
from modelspec.formulas.parsing import parse
from modelspec.objective.losses import Loss

DECAY = "a*exp(-x/tau)+c"
DOSES = np.append(0, np.geomspace(1e-10, 1e-4, 20))
X = np.linspace(0, 10, 60)


def law(expression, **settings):
    return {"kind": "formula", "expression": expression, **settings}


def decay(x, a, tau, c):
    return a * np.exp(-x / tau) + c


def noisy(seed=0, x=X):
    return decay(x, 30, 2, 5) + 0.5 * np.random.default_rng(seed).normal(size=len(x))


def values(model):
    return list(model.coefficients.values())


def errors_of(result, dispersion=None):
    dispersion = dispersion or 2 * result.cost / (len(result.fun) - len(result.x))
    return np.sqrt(dispersion * np.linalg.inv(result.jac.T @ result.jac).diagonal())


def exactly(residuals, start, **settings):
    return least_squares(residuals, start, "cs", xtol=1e-15, ftol=1e-15, gtol=1e-15, **settings)


def test_nist_with_no_start_and_from_both_official_ones(reference):
    for name, problem, table in laws.problems(reference):
        for start in (None, problem["start_1"], problem["start_2"]):
            model = laws.fitted(problem, table, 0, start)
            assert laws.digits(name, model.coefficients, problem["certified"]) > 9, name
            digits = laws.digits(name, model.standard_errors, problem["standard_errors"])
            assert digits > 4 or name == "Lanczos1", name


def test_puromycin(reference):
    table, rate = pd.read_csv(reference / "classic/puromycin.csv"), "Vm*conc/(K+conc)"
    treated = modelspec.fit(table[table.state == "treated"], "rate", basis=law(rate))
    assert treated.coefficients == pytest.approx({"Vm": 212.6837, "K": 0.0641213}, rel=1e-6)
    assert treated.standard_errors == pytest.approx({"Vm": 6.947, "K": 0.008281}, rel=1e-4)
    both = modelspec.fit(table, "rate", basis=law(rate, by="state", shared=["K"]))
    expected = {"Vm[treated]": 208.6301, "Vm[untreated]": 166.6041, "K": 0.0579718}
    assert both.coefficients == pytest.approx(expected, rel=1e-6)
    assert both.standard_errors["K"] == pytest.approx(0.005910, rel=1e-4)


@pytest.mark.parametrize(
    ("expression", "x", "truth"),
    [
        ("low+(high-low)/(1+(ec/x)^h)", DOSES, (5, 90, 3e-7, 0.7)),
        ("d/(1+exp(b*(log(x)-log(e))))", np.geomspace(1, 1e5, 30), (9, 2, 400)),
        ("A*exp(-x/t)*sin(2*pi*f*x+p)", np.linspace(0, 1e-3, 300), (3, 4e-4, 41e3, 2)),
        ("A*sin(2*pi*x/P)+m*x", 2000 + np.arange(120) / 12, (3, 0.37, 0.01)),
        ("A*exp(-(x-m)^2/(2*s^2))", 1e6 + np.linspace(0, 100, 5_000), (3, 1e6 + 61, 0.2)),
        ("A*e^(-E/(8.314*x))", np.linspace(300, 380, 12), (1e13, 9e4)),
        ("a+b*max(x-c,0)", np.linspace(50, 90, 40), (3, 2, 71.3)),
        ("a*erf((x-m)/s)", np.linspace(-5e-6, 5e-6, 40), (2, 1e-6, 7e-7)),
    ],
)  # fmt: skip
def test_a_law_is_found_at_any_scale_in_its_plainest_form(expression, x, truth):
    text = expression.replace("log(e)", "log(`e`)")
    names = [name for name in dict.fromkeys(names_in(parse(text))) if name != "x"]
    y = evaluate(parse(text), {"x": x} | dict(zip(names, truth, strict=True)))
    assert values(modelspec.fit({"x": x}, y, basis=law(expression))) == pytest.approx(truth, 1e-7)


@pytest.mark.parametrize("sigma", [None, 0.2 + X / 10])
def test_standard_errors_and_bands_allow_for_every_parameter(sigma):
    y, s = noisy(), 1 if sigma is None else sigma
    model = modelspec.fit({"x": X}, y, basis=law(DECAY), sigma=sigma)
    best = exactly(lambda p: (decay(X, *p) - y) / s, [30, 2, 5])
    assert values(model) == pytest.approx(best.x, rel=1e-8)
    expected = errors_of(best, None if sigma is None else 1)
    assert list(model.standard_errors.values()) == pytest.approx(expected, rel=1e-6)
    slopes = best.jac[7] * np.broadcast_to(s, 60)[7]
    low, high = model.confidence_interval({"x": X[7:8]})
    margin = np.sqrt(slopes @ model.covariance @ slopes) * (2.00247 if sigma is None else 1.95996)
    assert (high - low) / 2 == pytest.approx(margin, rel=1e-4)
    assert model.invert(model.predict({"x": [3.0]})) == pytest.approx(3)


@pytest.mark.parametrize(
    "loss", [k for k, loss in options("loss").items() if not loss.has_classes and k != "auto"]
)
def test_every_regression_loss_reaches_its_own_optimum_with_the_law_as_the_mean(loss):
    y = np.random.default_rng(1).negative_binomial(20, 20 / (20 + decay(X, 300, 2, 20))) * 1.0
    model = modelspec.fit({"x": X}, y, basis=law(DECAY), loss=loss)
    assert model.predict({"x": X}) == pytest.approx(decay(X, *values(model)))
    settled = Loss.resolve(model.config["loss"])

    def total(p):
        errors = settled.errors(decay(X, *p)[:, None], y)
        return errors.max() if settled.is_worst_case else errors.sum()

    rival = minimize(total, np.array(values(model)) * 1.01, method="Nelder-Mead", tol=1e-10)
    assert total(values(model)) <= rival.fun * (1 + 1e-7)
    assert model.metrics["objective"] == pytest.approx(total(values(model)), rel=1e-7)


def test_counts_with_an_exposure_give_the_rate_and_never_a_mean_below_zero():
    hours = np.random.default_rng(0).uniform(1, 5, 60)
    counts = np.random.default_rng(0).poisson(hours * (400 - 30 * X))
    model = modelspec.fit({"x": X}, counts, basis=law("a-b*x"), loss="poisson", exposure=hours)
    assert values(model) == pytest.approx([400, 30], rel=0.03)
    assert model.predict({"x": [99.0]}, exposure=1) == pytest.approx(0)


@pytest.mark.parametrize(
    ("expression", "truth"),
    [("V*x/(K+x)", {"V": 200, "K": 2}), ("A*exp(-((x-m)/s)^2)", {"A": 900, "m": 1, "s": 0.3})],
)
def test_a_mean_may_be_zero_where_the_counts_are(expression, truth):
    counts = np.random.default_rng(0).poisson(evaluate(parse(expression), {"x": X} | truth))
    model = modelspec.fit({"x": X}, counts, basis=law(expression), loss="poisson")
    for name, value in truth.items():
        assert abs(model.coefficients[name] - value) < 3 * model.standard_errors[name] < value / 3


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_a_mean_stays_above_zero_where_least_squares_would_not(loss):
    counts = np.random.default_rng(0).poisson(np.exp(X) / 20)
    model = modelspec.fit({"x": X}, counts, basis=law("a+b*x"), loss=loss)
    assert min(model.coefficients.values()) >= 0


@pytest.mark.parametrize("loss", ["l1", "huber"])
def test_gross_outliers_do_not_lead_the_search_astray(loss):
    y = noisy()
    y[[5, 30, 50]] = 1e5, -5e3, 800
    model = modelspec.fit({"x": X}, y, basis=law(DECAY), loss=loss)
    assert values(model) == pytest.approx([30, 2, 5], rel=0.1)


def test_each_quantile_has_its_own_parameters():
    def fitted(tau):
        return modelspec.fit(
            {"x": X}, noisy(), basis=law(DECAY), loss={"kind": "quantile", "tau": tau}
        )

    both, upper = fitted([0.2, 0.8]), fitted(0.8)
    assert values(both)[3:] == pytest.approx(values(upper), rel=1e-5)
    assert values(both)[:3] == pytest.approx(values(fitted(0.2)), rel=1e-5)
    assert both.standard_errors["tau|q0.8"] == pytest.approx(upper.standard_errors["tau"], 1e-3)


def test_levels_have_their_own_parameters_but_for_the_shared_ones(tmp_path):
    x, codes = np.tile(X, 3), np.repeat([0, 1, 2], 60)

    def peaks(p):
        return p[codes] * np.exp(-(((x - p[3 + codes]) / p[6]) ** 2))

    truth = np.array([1, 2, 3, 2, 5, 8.5, 0.4])
    y = peaks(truth) + 0.05 * np.random.default_rng(0).normal(size=180)
    basis = law("A*exp(-((x-m)/s)^2)", by="run", shared=["s"])
    model = modelspec.fit({"x": x, "run": codes}, y, basis=basis, evaluation="holdout")
    best = exactly(lambda p: peaks(p) - y, truth)
    assert list(model.coefficients) == ["A[0]", "A[1]", "A[2]", "m[0]", "m[1]", "m[2]", "s"]
    assert values(model) == pytest.approx(best.x, rel=1e-6)
    assert list(model.standard_errors.values()) == pytest.approx(errors_of(best), rel=1e-5)
    model.save(tmp_path / "model.json")
    loaded, new = modelspec.load(tmp_path / "model.json"), {"x": [5.0, 5], "run": [1, 99]}
    assert loaded.predict(new) == pytest.approx([2, 2], rel=0.05)  # unseen: the median level's
    assert loaded.standard_errors == model.standard_errors


def test_a_peak_on_a_spline_baseline():
    x = np.linspace(0, 100, 300)
    y = 3 * np.exp(-((x - 37) ** 2) / 2) + 4 * np.sin(x / 10) + 9
    y += 0.1 * np.random.default_rng(0).normal(size=300)
    terms = {"peak": law("A*exp(-(x-mu)^2/(2*sigma^2))"), "baseline": "additive"}
    model = modelspec.fit(
        {"x": x}, y, basis={"kind": "sum", "terms": terms}, sigma=np.full(300, 0.1)
    )
    for name, truth in {"A": 3, "mu": 37, "sigma": 1}.items():
        assert abs(model.coefficients[name] - truth) < 3 * model.standard_errors[name] < 0.3
    assert "y = intercept + A*exp(-(x-mu)^2/(2*sigma^2)) + baseline: x" in repr(model)


def test_a_sum_with_a_line_is_the_one_formula():
    y, terms = noisy() + X, {"decay": law("a*exp(-x/tau)"), "line": "linear"}
    whole = modelspec.fit({"x": X}, y, basis=law("a*exp(-x/tau)+c+m*x"))
    parts = modelspec.fit({"x": X}, y, basis={"kind": "sum", "terms": terms})
    for own, other in {"tau": "tau", "x": "m", "intercept": "c"}.items():
        assert parts.coefficients[own] == pytest.approx(whole.coefficients[other], rel=1e-6)
        assert parts.standard_errors[own] == pytest.approx(whole.standard_errors[other], rel=1e-5)


def test_the_last_steps_take_all_the_rows():
    x = np.random.default_rng(0).uniform(0, 10, 30_000)
    y = noisy(0, x)
    best = exactly(lambda p: decay(x, *p) - y, [30, 2, 5])
    assert values(modelspec.fit({"x": x}, y, basis=law(DECAY))) == pytest.approx(best.x, rel=1e-7)


@pytest.mark.parametrize("bounds", [{"tau": [2.5, None]}, {"c": [None, 4]}])
def test_a_parameter_on_its_bound_is_named(bounds):
    y, (name,) = noisy(), bounds
    model = modelspec.fit({"x": X}, y, basis=law(DECAY, bounds=bounds))
    limits = ([0, 2.5, 0], np.inf) if name == "tau" else (0, [99, 99, 4])
    best = exactly(lambda p: decay(X, *p) - y, [30, 3, 3], bounds=limits)
    assert values(model) == pytest.approx(best.x, rel=1e-6)
    assert [note.split()[0] for note in model.notes if "bound" in note] == [name]


def test_a_start_picks_the_nearest_optimum_and_the_notes_claim_no_proof():
    y = np.exp(-((X - 2) ** 2)) + 2 * np.exp(-((X - 8) ** 2))
    near = modelspec.fit({"x": X}, y, basis=law("A*exp(-(x-m)^2)", start={"m": 3}))
    best = modelspec.fit({"x": X}, y, basis=law("A*exp(-(x-m)^2)"))
    assert (near.coefficients["m"], best.coefficients["m"]) == pytest.approx((2, 8), abs=1e-3)
    assert "nearest to the start" in near.notes[0]
    assert "not proven" in best.notes[0]
    assert "starts reached it" in best.notes[0]


def test_parameters_that_act_alike_are_named():
    model = modelspec.fit({"x": X}, noisy(), basis=law("a*exp(b-x/tau)+c"))
    assert any("does not determine a, b:" in note for note in model.notes)
    assert np.isnan(model.standard_errors["b"])
    plain = modelspec.fit({"x": X}, noisy(), basis=law(DECAY))
    assert model.standard_errors["tau"] == pytest.approx(plain.standard_errors["tau"], rel=1e-5)


def test_aicc_is_the_textbooks_and_prefers_the_true_law():
    true, other = (modelspec.fit({"x": X}, noisy(), basis=law(e)) for e in (DECAY, "a/(b+x)+c"))
    squares = np.sum((true.predict({"x": X}) - noisy()) ** 2)
    assert true.metrics["aicc"] == pytest.approx(60 * np.log(squares / 60) + 8 + 40 / 55)
    assert true.metrics["aicc"] < other.metrics["aicc"] - 10


def test_the_inputs_are_the_columns_that_it_names_however_they_look():
    table = {"id": np.arange(60), "T (K)": np.full(60, 300.0), "other": X, "y": noisy()}
    table["id"] = np.where(np.arange(60) == 9, np.nan, table["id"])
    model = modelspec.fit(table, "y", basis=law("a*exp(-id/k/T (K))+c"))
    assert model.inputs == ["id", "T (K)"]
    assert model.account.left_out == {"a missing input": 1}
    assert model.coefficients["k"] == pytest.approx(2 * 5.9 / 300, rel=0.05)


def test_analysis_and_design_take_the_law_by_its_derivatives():
    rate, x = law("V*x/(K+x)"), np.linspace(0.02, 4, 200)
    analysis = modelspec.analyze(
        {"x": x[::10]}, lambda t: 9 * t["x"] / (1 + t["x"]), 0.1, basis=rate, repeats=20
    )
    assert analysis.is_realizable
    assert analysis.cramer_rao == pytest.approx(0.1**2 * 2 / 20)
    guessed = modelspec.suggest({"x": x}, 2, "d", basis=rate | {"start": {"V": 9, "K": 1}})
    assert sorted(x[guessed.rows]) == pytest.approx([4 / 6, 4], abs=0.02)  # K x / (2K + x), and x


@pytest.mark.parametrize(
    ("basis", "message"),
    [
        (law("a*time/(b+tmie)"), 'no column "tmie". Did you mean "time"'),
        (law("a*time+b*temp"), 'no column "temp". Did you mean "temperature"'),
        (law("a*time+b*z"), 'no column "z". Did you mean "Z"'),
        (law("a*x"), "names no column"),
        (law("time^2"), "no parameter to fit"),
        (law("a*time+y"), '"y" is the target'),
        (law("a*kind"), "Set basis.by=kind"),
        (law("a*log(-time)"), "defined for every row"),
        (law("min(a*time)"), "takes two arguments"),
        (law("a*time", start={"b": 1}), 'basis.start: no parameter "b"'),
        (law("Z*time+a", start={"Z": 1}), "It is a column"),
        (law("a*time", start={"a": 2}, bounds={"a": [0, 1]}), "within its bounds"),
        (law("a*time", bounds={"a": [1, 0]}), "then a higher one"),
        (law("a*time", shared=["a"]), "set basis.by"),
        (law("a*time", by="kind", shared=["a"]), "it has every parameter"),
        (law("a*time", by="knid"), 'Did you mean "kind"'),
        (law("a*time+b*Z", inputs=["time"]), 'names "Z", so list it too'),
        ({"kind": "sum", "terms": {"p": law("a*time"), "q": law("a*Z")}}, 'a parameter "a"'),
    ],
)
def test_a_mistake_is_named(basis, message):
    table = {"time": X + 1, "temperature": X**2, "Z": np.sin(X), "kind": ["p", "q"] * 30}
    with pytest.raises(ConfigError, match=message):
        modelspec.fit(table | {"y": noisy()}, "y", basis=basis)
