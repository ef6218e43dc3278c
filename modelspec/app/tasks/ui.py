"""`task=ui`."""

from pydantic import Field

from modelspec.app.job import Job, Result, Task, all_but


class Ui(Task, kind="ui"):
    """Open the MLflow UI on the store, and print the link to the runs table."""

    port: int = Field(default=5000, ge=0, le=65_535)
    """On this machine alone. 0 takes any free port."""

    ignores = all_but("task", "tracking")

    def run(self, job: Job) -> Result:
        job.tracking.serve_ui(port=self.port)
        return Result("", {})
