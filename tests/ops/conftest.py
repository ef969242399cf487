import os

import pytest
import torch

from zoo.ops import use_backend

# test_triton.py runs the back ends' tests again, in a process where Triton interprets its kernels.
INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
BACKENDS = ["torch", "numba"] + ["triton"] * (INTERPRETED or torch.cuda.is_available())


@pytest.fixture(params=BACKENDS)
def backend(request):
    device = "cuda" if request.param == "triton" and not INTERPRETED else "cpu"
    with use_backend(request.param), torch.device(device):
        yield


@pytest.fixture(autouse=True)
def _seeded():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


@pytest.fixture
def set_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)
