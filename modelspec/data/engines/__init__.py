"""Who runs the passes over the rows: this process from memory or from disk, or a cluster."""

from modelspec.data.engines.cluster import Dask
from modelspec.data.engines.engine import Adaptive, Engine, Memory, Stream

__all__ = ["Adaptive", "Dask", "Engine", "Memory", "Stream"]
