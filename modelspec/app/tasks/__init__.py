"""What the command line can do. Importing a task registers it."""

from modelspec.app.tasks import fit, ui  # noqa: F401
