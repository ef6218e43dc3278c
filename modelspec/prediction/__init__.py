"""Beyond the prediction itself: where a model may be trusted, and reading it backwards."""
