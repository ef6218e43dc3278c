"""What the command line can do. Importing a task registers it."""

from modelspec.app.tasks import analyze, export, fit, predict, suggest, ui  # noqa: F401
