"""Pictures of a model and of a sweep. They use no pyplot, and so no window or global state."""

from modelspec.app.pictures.comparison import save_comparison
from modelspec.app.pictures.gallery import draw, overview, save_pictures

__all__ = ["draw", "overview", "save_comparison", "save_pictures"]
