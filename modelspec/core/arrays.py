"""Array types, and the form in which a saved model holds an array."""

from base64 import b64decode, b64encode
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainValidator

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

MOST_LISTED = 10_000  # entries; as decimals, more would be slow to write and take twice the space


def as_stored(values: Floats) -> Any:
    """Nested lists with None for NaN, or for a large array its bytes."""
    if values.size <= MOST_LISTED:
        is_missing = np.isnan(values)
        return (np.ma.masked_array(values, is_missing) if is_missing.any() else values).tolist()
    with np.errstate(over="ignore"):
        bits = 32 if np.array_equal(values, values.astype(np.float32), equal_nan=True) else 64
    packed = b64encode(values.astype(f"<f{bits // 8}").tobytes()).decode()
    return {"shape": list(values.shape), "bits": bits, "base64": packed}


def _as_floats(values: Any) -> Floats:
    try:
        if isinstance(values, dict):
            flat = np.frombuffer(b64decode(values["base64"]), f"<f{values['bits'] // 8}")
            values = flat.reshape(values["shape"])
        return np.asarray(values, dtype=float)
    except (TypeError, KeyError) as error:
        raise ValueError("expected numbers") from error


Stored = Annotated[Floats, PlainValidator(_as_floats)]
