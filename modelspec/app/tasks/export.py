"""`task=export`."""

from pathlib import Path
from typing import Literal

from modelspec.api.model import load
from modelspec.app.job import Job, Result
from modelspec.app.layout import sections, short_path
from modelspec.app.tasks.saved import ModelTask


class Export(ModelTask, kind="export"):
    """Write a model as one function with no dependencies, in C99 or Python."""

    precision: Literal["double", "float"] = "double"
    """The type that C computes in."""

    def run(self, job: Job) -> Result:
        path = self.model_path(job)
        written = load(path).export(self.output, self.precision)
        text = sections([
            ("Wrote", [short_path(Path(self.output)), written.signature]),
            ("Valid", written.ranges),
            ("Error", written.errors),
            ("Cost", [written.cost]),
        ])  # fmt: skip
        record = {
            "model": str(path),
            "output": self.output,
            "function": written.function,
            "arguments": written.arguments,
            "precision": self.precision,
            "rounding_error": written.rounding_error,
            "operations": written.operations,
        }
        return Result(text, record)
