"""The user's own law, whose parameters are found with no starting values."""

from modelspec.bases.formula.basis import Formula

__all__ = ["Formula"]
