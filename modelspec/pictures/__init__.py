"""Pictures of a model and of a sweep. They use no pyplot, and so no window or global state."""

from modelspec.pictures.comparison import save_comparison
from modelspec.pictures.gallery import draw, overview, rows_of, save_pictures

__all__ = ["draw", "overview", "rows_of", "save_comparison", "save_pictures"]
