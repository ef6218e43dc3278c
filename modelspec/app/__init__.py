"""The application: the command line, its tasks, reports, pictures and tracking."""
