"""Time modelspec beside its peers, in one run, and check that the answers agree."""

import argparse
import os
from importlib import import_module

SUITES = [
    "solvers",
    "shapes",
    "smoothing",
    "counts",
    "commands",
    "features",
    "growth",
    "laws",
    "design",
    "accuracy",
    "boosting",
    "uncertainty",
    "explanations",
    "scale",
]

if __name__ == "__main__":
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "suites", nargs="*", help=f"{', '.join(SUITES)}; or one case, as solvers.l1"
    )
    for choice in parser.parse_args().suites or SUITES:
        suite, _, case = choice.partition(".")
        print(f"\n## {choice}\n", flush=True)
        getattr(import_module(f"benchmarks.{suite}"), case or "run")()
