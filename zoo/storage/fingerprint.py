"""Telling graphs and fitted features apart by content."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import fields, is_dataclass

import numpy as np
from scipy.sparse import csr_array

CHUNK = 4096
"""How many rows or items are copied at a time, so that a large graph is never held twice."""


def fingerprint(value: object) -> str:
    """Hash nested dataclasses, dictionaries, arrays and JSON values."""
    digest = hashlib.sha256()
    for part in _parts(value):
        digest.update(part)
    return digest.hexdigest()[:16]


def _parts(value: object) -> Iterator[bytes]:
    if is_dataclass(value):
        for field in fields(value):
            yield from _parts(getattr(value, field.name))
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _parts(key)
            yield from _parts(item)
    elif isinstance(value, csr_array):
        for item in (value.shape, value.indptr, value.indices, value.data):
            yield from _parts(item)
    elif isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        yield f"{value.dtype}{value.shape}".encode()
        rows = np.atleast_1d(value)
        for start in range(0, len(rows), CHUNK):
            yield rows[start : start + CHUNK].tobytes()
    elif isinstance(value, list | tuple) and value:
        # The same bytes as the JSON of the whole, since runs on disk keep their graph's hash.
        for start in range(0, len(value), CHUNK):
            yield b", " if start else b"["
            yield json.dumps(value[start : start + CHUNK], default=list)[1:-1].encode()
        yield b"]"
    else:
        yield json.dumps(value, default=list).encode()
