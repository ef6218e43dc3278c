"""Convex problems, and the solvers that prove their optima."""

from modelspec.solvers import general, least_squares, minimax, newton, piecewise  # noqa: F401
from modelspec.solvers.problem import Problem
from modelspec.solvers.solver import Answer, Automatic, Solution, Solver

__all__ = ["Answer", "Automatic", "Problem", "Solution", "Solver"]
