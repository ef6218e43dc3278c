"""What the command line can do. Importing a task registers it."""

from modelspec.app.tasks import analyze, export, fit, log, predict, suggest, ui  # noqa: F401
