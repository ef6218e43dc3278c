"""The kernel basis: its settings, and the two kinds of kernel that it can learn."""

from modelspec.bases.kernel.basis import Kernel

__all__ = ["Kernel"]
