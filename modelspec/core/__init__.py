"""What every other folder needs, and that knows nothing of models or tables."""
