import ast
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import modelspec
from modelspec import ConfigError, DataError
from modelspec.export.names import Names, linkable
from modelspec.formulas.graph import FUNCTIONS

LANGUAGES = pytest.mark.parametrize("suffix", [".c", ".py"])


def table(rows, seed, margin=0.0):
    random = np.random.default_rng(seed)
    return {
        "a": random.uniform(1000 - margin, 1004 + margin, rows),
        "b": random.uniform(0.5, 2 + margin, rows),
        "kind": random.choice(np.array(["x", "y z", "ü", None], dtype=object), rows),
    }


def response(t):
    noise = np.random.default_rng(5).normal(0, 0.05, len(t["a"]))
    return 9 + np.sin(t["a"]) * t["b"] + t["b"] ** 2 + (t["kind"] == "x") * t["b"] + noise


def basis(kind, family, inputs=None, **settings):
    return {"kind": kind, "inputs": inputs, "family": {"kind": family, **settings}}


def curve(degree=2):
    x = np.linspace(1, 2, 30)
    return modelspec.fit({"x": x}, np.exp(x), basis=basis("additive", "polynomial", degree=degree))


SEASON = basis("additive", "trigonometric", ["a"], degree=2, period=1.5)
MODELS = {
    "linear": {"basis": "linear"},
    "polynomial": {"basis": basis("additive", "polynomial", degree=9)},
    "constant": {"basis": basis("additive", "polynomial", degree=0), "inputs": ["a", "b"]},
    "through the origin": {
        "basis": basis("tensor", "polynomial", ["b", "kind"]),
        "intercept": False,
    },
    "lasso": {
        "basis": basis("tensor", "polynomial", ["b", "kind"], degree=2),
        "penalty": {"kind": "lasso", "strength": 30.0},
    },
    "tensor": {"basis": basis("tensor", "polynomial", degree=2)},
    "total degree": {"basis": basis("tensor", "polynomial") | {"total_degree": 3}},
    "waves": {"basis": basis("tensor", "trigonometric", ["a", "kind"], degree=2, period=5)},
    "spline": {"basis": "additive"},
    "broken line": {"basis": basis("additive", "spline", degree=1, size=4), "loss": "l1"},
    "periodic spline": {"basis": basis("additive", "spline", period=1.7)},
    "sum": {"basis": {"kind": "sum", "terms": {"trend": "linear", "season": SEASON}}},
    "formulas": {
        "basis": "linear",
        "inputs": ["log(b)", "log(b)^3", "a/(b*(a-b))", "-b^2", "2^-b", "1-(b-a/(b/a))/1e6"],
    },
    "every function": {
        "basis": "linear",
        "inputs": [f"{name}(b/4)" for name in FUNCTIONS],
        "penalty": {"kind": "ridge", "strength": 1.0},
    },
    **{
        target: {"basis": "linear", "target": target}
        for target in ("log(y)", "sqrt(y)", "1/(y+273.15)", "log10(y/2)", "y^0.3")
    },
}


@pytest.mark.parametrize("name", MODELS)
def test_both_languages_match_predict_inside_and_outside_the_range(name, exported):
    train, new = table(120, 0), table(200, 1, margin=0.2)
    new["kind"][:5] = "never seen"
    model = modelspec.fit(train, response(train), evaluation="holdout", **MODELS[name])
    for file in ("curve.c", "curve.py"):
        function, written = exported(model, file)
        np.testing.assert_allclose(function(new), model.predict(new), rtol=1e-12)
        assert written.rounding_error < 1e-11


@LANGUAGES
def test_an_input_is_filled_only_if_training_had_gaps_in_it(suffix, exported):
    train, new = table(120, 0), table(9, 1)
    y = response(train)
    train["b"][::7] = new["b"][:4] = np.nan
    model = modelspec.fit(train, y, inputs=["a", "log(b)"], evaluation="holdout")
    function, _ = exported(model, f"gaps{suffix}")
    np.testing.assert_allclose(function(new), model.predict(new), rtol=1e-12)
    assert np.isnan(function({"a": [np.nan], "b": [1.0]})).all()


@pytest.mark.parametrize("name", ["polynomial", "spline", "waves", "log(y)"])
def test_the_stated_rounding_in_float_is_what_the_compiled_code_has(name, exported, tmp_path):
    train, new = table(120, 0), table(4_000, 1)
    model = modelspec.fit(train, response(train), evaluation="holdout", **MODELS[name])
    for column in "ab":
        new[column] = np.clip(new[column], train[column].min(), train[column].max())
    function, written = exported(model, "single.c", "float")
    true = np.abs(function(new) - model.predict(new)).max()
    assert true == pytest.approx(written.rounding_error, rel=0.3)
    assert f"in float: up to {written.rounding_error:.2g}" in (tmp_path / "single.c").read_text()


def test_the_header_gives_the_range_of_the_column_behind_a_formula(tmp_path):
    ohms = np.geomspace(200, 90_000, 20)
    model = modelspec.fit({"R": ohms}, np.log(ohms) ** 2, inputs=["log(R)^3"], basis="linear")
    model.export(tmp_path / "ntc.c")
    source = (tmp_path / "ntc.c").read_text()
    assert "double ntc(double R)" in source
    assert "R: from 200 to 90000" in source


def test_an_input_that_never_varies(exported):
    rows = {"x": np.arange(9.0), "T": np.full(9, 320.92316795)}
    model = modelspec.fit(rows, rows["x"], inputs=["x", "T"], basis="linear")
    assert exported(model, "level.py")[0](rows) == pytest.approx(rows["x"])


AWKWARD = [
    *(
        "*/ int z; /*",
        'say "hi"\\',
        "two\nlines",
        "what??/",
        "coding: utf-7",
        "'''",
        "温度",
        "湿度",
    ),
    *("pow", "int", "lambda", "math", "NAN", "y", "p", "c", "a b", "a_b", "2nd", "f", "f_level"),
]


@LANGUAGES
def test_names_and_labels_never_become_code(suffix, exported, tmp_path):
    random = np.random.default_rng(0)
    rows = {name: random.uniform(1, 2, 105) for name in AWKWARD}
    rows["\r*/"] = pd.Categorical(AWKWARD * 5)
    rows["aim */\n"] = random.normal(size=105)
    inputs = [*AWKWARD, "\r*/", "`pow`^1.5"]
    model = modelspec.fit(rows, "aim */\n", inputs=inputs, basis="linear", evaluation="holdout")
    function, _ = exported(model, f"f{suffix}")
    np.testing.assert_allclose(function(rows), model.predict(rows), atol=1e-11)
    if suffix == ".py":
        parts = ast.parse((tmp_path / "f.py").read_text()).body
        assert [type(part) for part in parts] == [ast.Import, ast.FunctionDef, ast.FunctionDef]


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("load-cell v2.c", "load_cell_v2"),
        ("exp.c", "exp_model"),
        ("main.c", "main_model"),
        ("signal.c", "signal_model"),
        ("pthread create.c", "pthread_create_model"),
        ("signal.py", "signal"),
        ("curve.c", "curve"),
        ("strength.c", "strength"),
        ("2024.c", "x2024"),
        ("x.c", "x"),
        ("class.py", "class_model"),
    ],
)
def test_the_function_is_named_after_the_file(file, name, exported):
    model = curve()
    function, written = exported(model, file)
    assert written.function == name
    assert function({"x": [1.5]}) == pytest.approx(model.predict([1.5]))


HEADERS = """
    aio arpa/inet complex ctype dirent dlfcn fcntl fenv fnmatch ftw glob grp iconv inttypes langinfo
    libgen locale math monetary mqueue net/if netdb nl_types poll pthread pwd regex sched search
    semaphore setjmp signal spawn stdio stdlib string strings sys/ipc sys/mman sys/msg sys/resource
    sys/select sys/sem sys/shm sys/socket sys/stat sys/statvfs sys/time sys/times sys/uio
    sys/utsname sys/wait syslog termios threads time uchar unistd utime utmpx wchar wctype wordexp
"""


@pytest.mark.skipif(not shutil.which("gcc"), reason="gcc is not installed")
def test_no_function_of_the_c_or_posix_headers_can_be_replaced(tmp_path):
    source = "".join(f"#include <{header}.h>\n" for header in HEADERS.split())
    command = ["gcc", "-D_XOPEN_SOURCE=700", "-fsyntax-only", "-aux-info", "declared", "-xc", "-"]
    subprocess.run(command, input=source, text=True, cwd=tmp_path, check=True)
    declared = set(re.findall(r"extern .*?\b([a-z]\w*) \(", (tmp_path / "declared").read_text()))
    assert len(declared) > 1_000
    assert not declared & {Names().new(linkable(name), "_model") for name in declared}


def test_rounding_that_matters_is_pointed_out_and_rounding_that_ruins_is_refused(tmp_path):
    assert "rounding outweighs" in curve(9).export(tmp_path / "f.c", "float").errors[-1]
    assert "rounding outweighs" not in curve(2).export(tmp_path / "f.c", "float").errors[-1]
    x = np.cos(np.linspace(0, np.pi, 500))
    high = basis("additive", "polynomial", degree=80)
    model = modelspec.fit({"x": x}, np.abs(x), basis=high, evaluation="holdout")
    assert model.export(tmp_path / "high.py").rounding_error < 1e-13  # by Clenshaw's recurrence
    seconds = 1e9 + np.arange(20.0)
    model = modelspec.fit({"x": seconds}, seconds - 1e9, basis="linear")
    with pytest.raises(ConfigError, match="to rounding in float"):
        model.export(tmp_path / "late.c", "float")


def test_a_wrong_file_or_precision_is_refused(tmp_path):
    model = curve()
    with pytest.raises(ConfigError, match=r"end the name in \.c or \.py"):
        model.export(tmp_path / "f.rs")
    with pytest.raises(ConfigError, match="'float' in C"):
        model.export(tmp_path / "f.py", "float")
    (tmp_path / "folder.c").mkdir()
    with pytest.raises(DataError, match="Cannot write"):
        model.export(tmp_path / "folder.c")
    huge = modelspec.fit([1, 2, 3, 4], [1e50, 2e50, 3e50, 5e50], basis="linear")
    with pytest.raises(ConfigError, match="overflows in float"):
        huge.export(tmp_path / "f.c", "float")
