import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
for variable in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME"):  # they would direct the runs
    os.environ.pop(variable, None)
# A shell starts a background job with Ctrl-C ignored, and some tests send one.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    """The folder of public data with known answers, which is not part of the project."""
    folder = os.environ.get("MODELSPEC_REFERENCE_DATA")
    if not folder:
        pytest.skip("MODELSPEC_REFERENCE_DATA is not set")
    return Path(folder).resolve()
