"""Everything that touches MLflow, which is imported only when a run is logged."""

from modelspec.app.tracking.connection import TrackingError
from modelspec.app.tracking.entry import Entry
from modelspec.app.tracking.settings import Tracking

__all__ = ["Entry", "Tracking", "TrackingError"]
