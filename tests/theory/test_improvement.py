import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import pdist

import modelspec

SQUARE, LINE = np.random.default_rng(0).random((3_000, 2)), np.linspace(0, 1, 101)
QUADRATIC = {"kind": "additive", "family": {"kind": "polynomial", "degree": 2}}


def wells(x):
    """A broad one at (0.2, 0.3), and a deeper one at (0.8, 0.7)."""
    squares = np.square(x[:, None] - [[0.2, 0.3], [0.8, 0.7]]).sum(axis=2)
    return -np.exp(-squares / [0.1, 0.05]) @ [1, 1.5]


@pytest.mark.parametrize(
    ("criterion", "basis"), [("minimum", "kernel"), ("error", "auto"), ("d", "network")]
)
def test_a_first_design_fills_the_space_and_each_axis(criterion, basis):
    design = modelspec.suggest(SQUARE, 12, criterion, basis=basis)
    runs = SQUARE[design.rows]
    assert "fill the space" in design.notes[0]
    assert pdist(runs).min() > 0.2
    assert np.diff(np.sort(runs, axis=0), axis=0).max() < 2 / 12


def test_a_first_design_keeps_away_from_measured_rows_and_visits_every_level():
    design = modelspec.suggest(LINE, 1, "maximum", measured=[0.0, 0.2, 1.0], y=[1, 2, 3])
    assert LINE[design.rows] == pytest.approx([0.6], abs=0.05)
    table = pd.DataFrame({"heat": LINE.repeat(3), "metal": list("abc") * 101})
    assert list(table.metal[modelspec.suggest(table, 6, "minimum").rows].value_counts()) == [2] * 3


@pytest.mark.parametrize(("criterion", "sign"), [("minimum", 1), ("maximum", -1)])
def test_a_search_finds_the_deeper_well_and_repeats_no_run(criterion, sign):
    x = SQUARE[modelspec.suggest(SQUARE, 8, criterion).rows]
    while len(x) < 24:
        found = modelspec.suggest(
            SQUARE, 2, criterion, measured=x, y=sign * wells(x), basis="kernel"
        )
        x = np.vstack([x, SQUARE[found.rows]])
    assert wells(x).min() < wells(SQUARE).min() + 0.01
    assert len(np.unique(x, axis=0)) == 24


def test_the_expected_improvement_is_that_of_the_fits_own_posterior():
    x = np.linspace(0.005, 0.605, 9)
    y = (x - 0.7) ** 2 + np.random.default_rng(0).normal(0, 0.02, 9)
    found = modelspec.suggest(LINE, 1, "minimum", measured=x, y=y, basis=QUADRATIC).prospects
    model, at = modelspec.fit(x, y, basis=QUADRATIC), LINE[found.rows]
    deviation = np.ptp(model.confidence_interval(at)) / (2 * stats.t.ppf(0.975, 6))
    best, law = model.predict(x).min(), stats.t(8, model.predict(at)[0], deviation)
    assert (found.best, *found.predicted) == pytest.approx([best, *model.predict(at)])
    assert found.improvement == pytest.approx([law.expect(lambda f: best - f, ub=best)], rel=1e-4)


def test_a_batch_allows_for_its_own_earlier_runs():
    x = np.array([0, 1, 2, 3, 8, 9, 10, 11, 12, 17, 18, 19, 20]) / 20
    found = modelspec.suggest(
        LINE, 2, "minimum", measured=x, y=np.cos(4 * np.pi * x), basis="kernel"
    )
    assert np.sort(LINE[found.rows]) == pytest.approx([0.25, 0.75], abs=0.02)


def test_the_scale_of_measured_weights_changes_no_design():
    one, other = (
        modelspec.suggest(
            LINE, 4, measured=[0, 0.1, 1], weights=f * np.array([1, 2, 3]), basis=QUADRATIC
        )
        for f in (1, 100)
    )
    assert one.error_after == pytest.approx(other.error_after)
