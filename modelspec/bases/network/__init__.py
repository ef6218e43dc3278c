"""Network bases: one hidden layer, whose tanh units are learned from the targets."""

from modelspec.bases.network.basis import Network

__all__ = ["Network"]
