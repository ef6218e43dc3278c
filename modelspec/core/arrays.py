"""Array types, and the form in which a saved model holds an array."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def _as_floats(values: Any) -> Floats:
    try:
        return np.asarray(values, dtype=float)
    except TypeError as error:
        raise ValueError("expected numbers") from error


Stored = Annotated[Floats, PlainValidator(_as_floats), PlainSerializer(np.ndarray.tolist)]
