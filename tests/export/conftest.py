import ctypes
import runpy
import shutil
import subprocess

import numpy as np
import pytest

STRICT = ["gcc", "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-Wdouble-promotion"]


@pytest.fixture
def exported(tmp_path):
    """Export a model; give its function over the rows of a table, and what was written."""

    def load(model, name, precision="double"):
        path = tmp_path / name
        written = model.export(path, precision)
        if path.suffix == ".py":
            function = runpy.run_path(str(path))[written.function]
        else:
            function = _compiled(path, written.function, precision)

        def over(table):
            columns = [np.asarray(table[column]).tolist() for column in written.arguments.values()]
            return np.array([function(*row) for row in zip(*columns, strict=True)])

        return over, written

    return load


def _compiled(path, name, precision):
    if not shutil.which("gcc"):
        pytest.skip("gcc is not installed")
    library = path.with_suffix(".so")
    command = [*STRICT, "-shared", "-fPIC", path, "-o", library, "-lm"]
    compiler = subprocess.run(command, capture_output=True, text=True)
    assert (compiler.returncode, compiler.stderr) == (0, "")
    function = ctypes.CDLL(str(library))[name]
    number = function.restype = ctypes.c_float if precision == "float" else ctypes.c_double

    def converted(value):
        if isinstance(value, str):
            return value.encode()
        return None if value is None else number(value)

    return lambda *row: function(*map(converted, row))
