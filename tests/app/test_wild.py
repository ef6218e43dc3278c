import json

import pytest

BEER = "Consumo_cerveja.csv"
OTHERS = ["auto-mpg.data", "co2_mm_mlo.csv", "ENB2012_data.xlsx", "laptop_price.csv", "Hitters.csv"]


def case(reference, name):
    """The settings for a file, and its known answer."""
    known = json.loads((reference / "wild/expected.json").read_text())[name]
    target, inputs = known["target"], known["predictors"]
    if not known["has_header"]:
        target = f"x{known['target_column_index']}"
        inputs = [f"x{index}" for index in known["predictor_column_index"]]
    settings = ["data=file", f"data.path={reference / 'wild' / name}", f"data.target={target}"]
    return [*settings, f"data.inputs=[{','.join(inputs)}]", "basis=linear"], known


@pytest.mark.parametrize("name", [BEER, *OTHERS])
def test_a_file_as_found_gives_the_known_coefficients(console, reference, name):
    settings, known = case(reference, name)
    settings += ["data.decimal=point"] * (name == BEER)
    record = console.record(*settings, "data.missing=drop")
    expected = [known["intercept"], *known["coefficients"].values()]
    assert list(record["coefficients"].values()) == pytest.approx(expected, rel=1e-8)
    assert record["rows"]["used"] == known["usable_rows"]


def test_an_ambiguous_target_is_refused_until_it_is_settled(console, reference):
    settings, known = case(reference, BEER)
    assert "data.thousands=point" in console.refusal(*settings)
    settled = console.record(*settings, "data.thousands=point")
    assert settled["coefficients"]["intercept"] == pytest.approx(1000 * known["intercept"])
