"""The losses. Importing one registers it."""

from modelspec.objective.losses.base import Loss, Output, Piecewise, ResidualLoss, Smooth
from modelspec.objective.losses.classes import Hinge, Logistic
from modelspec.objective.losses.huber import Huber
from modelspec.objective.losses.norms import L1, L2, Linf, Lp
from modelspec.objective.losses.quantile import Quantile

__all__ = [
    "L1",
    "L2",
    "Hinge",
    "Huber",
    "Linf",
    "Logistic",
    "Loss",
    "Lp",
    "Output",
    "Piecewise",
    "Quantile",
    "ResidualLoss",
    "Smooth",
]
