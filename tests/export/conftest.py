import ctypes
import runpy
import shutil
import subprocess

import numpy as np
import pytest

STRICT = ["gcc", "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-Wdouble-promotion"]


@pytest.fixture
def exported(tmp_path):
    """Export a model; give its function over the rows of a table, and what was written.

    With `readout`, that is the function that gives a classifier's probabilities or scores.
    """

    def load(model, name, precision="double"):
        path = tmp_path / name
        written = model.export(path, precision)
        module = runpy.run_path(str(path)) if path.suffix == ".py" else _compiled(path)

        def over(table, readout=False):
            function = module[written.readout_function if readout else written.function]
            if path.suffix == ".c":
                function = _wrapped(function, model, precision, readout)
            columns = [np.asarray(table[column]).tolist() for column in written.arguments.values()]
            return np.array([function(*row) for row in zip(*columns, strict=True)])

        return over, written

    return load


def _compiled(path):
    if not shutil.which("gcc"):
        pytest.skip("gcc is not installed")
    library = path.with_suffix(".so")
    command = [*STRICT, "-shared", "-fPIC", path, "-o", library, "-lm"]
    compiler = subprocess.run(command, capture_output=True, text=True)
    assert (compiler.returncode, compiler.stderr) == (0, "")
    return ctypes.CDLL(str(library))


def _wrapped(function, model, precision, readout):
    number = ctypes.c_float if precision == "float" else ctypes.c_double
    count = len(model.classes or model.predictor.response.outputs)

    def converted(value):
        if isinstance(value, str):
            return value.encode()
        return None if value is None else number(value)

    def called(*row):
        if model.classes and not readout:
            function.restype = ctypes.c_char_p
            return function(*map(converted, row)).decode()
        function.restype, out = (None, [(number * count)()]) if count > 1 else (number, [])
        value = function(*map(converted, row), *out)
        return list(out[0]) if out else value

    return called
