"""Telling graphs and fitted features apart by content."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import fields, is_dataclass

import numpy as np
from scipy.sparse import csr_array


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
        yield value.tobytes()
    else:
        yield json.dumps(value, default=list).encode()
