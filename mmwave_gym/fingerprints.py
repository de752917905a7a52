"""Short names for data, which change whenever it does."""

import hashlib

import numpy as np


def digest(*parts: object) -> str:
    """A short fingerprint of arrays and plain values."""
    summary = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            summary.update(repr((part.dtype.str, part.shape)).encode())
            summary.update(np.ascontiguousarray(part).data)
        else:
            summary.update(repr(part).encode())
    return summary.hexdigest()[:16]
