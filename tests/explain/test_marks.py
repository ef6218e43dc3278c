import numpy as np

import modelspec


def test_each_reason_is_given_and_training_rows_have_none():
    random = np.random.default_rng(0)
    a = random.uniform(0, 1, 200)
    rows = {"a": a, "b": a + random.normal(0, 0.02, 200), "kind": ["u", "v"] * 100}
    model = modelspec.fit(rows, a + random.normal(size=200), basis="linear")
    assert set(model.warnings(rows)) == {""}
    new = {
        "a": [0.5, 0.1, 1.5, np.nan, 0.5, -1],
        "b": [0.5, 0.9, 0.5, 0.5, 0.5, 0.5],
        "kind": ["U", "u", "u", "u", None, "w"],
    }
    assert model.warnings(new).tolist() == [
        "",
        "high leverage",
        "a is outside the training range",
        "a is missing",
        "kind is missing",
        "a is outside the training range; kind has an unseen category",
    ]


def test_a_blank_that_was_routine_in_training_is_no_reason():
    random = np.random.default_rng(0)
    a, b = random.uniform(size=(2, 300))
    kind = np.where(np.arange(300) % 3, random.choice(["u", "v"], 300), None)
    rows = {"a": np.where(np.arange(300) % 5, a, np.nan), "b": np.append(np.nan, b[1:])}
    rows["kind"] = kind
    model = modelspec.fit(rows, a + b + random.normal(size=300), basis="linear")
    assert model.warnings(rows).tolist() == ["b is missing"] + [""] * 299
