import json
from hashlib import sha256

import numpy as np
import pytest

from zoo.storage import fingerprint


@pytest.mark.parametrize("size", [0, 1, 4096, 4097, 10_000])
def test_large_values_keep_the_hashes_that_runs_on_disk_hold(size):
    texts = [f'"é{number}"' for number in range(size)]
    columns = np.arange(3.0 * size).reshape(3, size).T

    for strings in (texts, tuple(texts)):
        assert fingerprint(strings) == sha256(json.dumps(texts).encode()).hexdigest()[:16]
    whole = f"float64({size}, 3)".encode() + columns.tobytes()
    assert fingerprint(columns) == sha256(whole).hexdigest()[:16]
