"""Families of functions of one input, from which additive and tensor bases are made."""

from modelspec.bases.families.family import Family
from modelspec.bases.families.polynomial import Polynomials
from modelspec.bases.families.radial import Radial
from modelspec.bases.families.spline import Splines
from modelspec.bases.families.trigonometric import Trigonometric
from modelspec.terms.factor import Factor

__all__ = ["Factor", "Family", "Polynomials", "Radial", "Splines", "Trigonometric"]
