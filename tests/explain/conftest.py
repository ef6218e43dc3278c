import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def table():
    """Two numbers in unlike units, a category, and a target that depends on all three."""
    random = np.random.default_rng(0)
    a, b = random.uniform(10, 20, 150), random.uniform(-300, 100, 150)
    cut = random.choice(["Fair", "Good", "Ideal"], 150)
    y = 5 + np.sin(a) + b / 100 + (cut == "Good") + random.normal(0, 0.1, 150)
    return pd.DataFrame({"a": a, "b": b, "cut": cut, "y": y})
