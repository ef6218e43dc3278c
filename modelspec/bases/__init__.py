"""Bases: the settings that users declare, and the fitted terms that they learn from data."""

from modelspec.bases import auto, formula, kernel, linear, network, products, rational, sum  # noqa: F401  (they register)
