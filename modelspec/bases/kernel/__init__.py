"""Kernel bases: one function centred on each of the training inputs."""

from modelspec.bases.kernel.basis import Kernel

__all__ = ["Kernel"]
