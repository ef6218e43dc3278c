"""A ratio of two polynomials in one input."""

from modelspec.bases.rational.basis import Rational

__all__ = ["Rational"]
