"""The pipeline from a specification and examples to a model, and its held-out evaluation."""
