"""The losses. Importing one registers it."""

from modelspec.objective.losses.base import Loss, Piecewise, Smooth, Subproblem
from modelspec.objective.losses.classes import Hinge, Logistic
from modelspec.objective.losses.huber import Huber
from modelspec.objective.losses.linked import LinkLoss
from modelspec.objective.losses.negative_binomial import NegativeBinomial
from modelspec.objective.losses.norms import L1, L2, Linf, Lp, Suited
from modelspec.objective.losses.quantile import Quantile
from modelspec.objective.losses.residual import ResidualLoss
from modelspec.objective.losses.tweedie import Gamma, Poisson, Tweedie

__all__ = [
    "L1",
    "L2",
    "Gamma",
    "Hinge",
    "Huber",
    "Linf",
    "LinkLoss",
    "Logistic",
    "Loss",
    "Lp",
    "NegativeBinomial",
    "Piecewise",
    "Poisson",
    "Quantile",
    "ResidualLoss",
    "Smooth",
    "Subproblem",
    "Suited",
    "Tweedie",
]
