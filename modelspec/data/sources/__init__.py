"""Where the command line's examples come from."""

from modelspec.data.sources.file import File
from modelspec.data.sources.function import Function
from modelspec.data.sources.source import Source
from modelspec.data.sources.synthetic import Synthetic

__all__ = ["File", "Function", "Source", "Synthetic"]
