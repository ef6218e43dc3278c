"""What Python users call: `fit`, `load`, the `Model` that they hold, and the estimators."""
