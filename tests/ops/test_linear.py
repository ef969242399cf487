import pytest
import torch
import torch.nn.functional as F

from zoo.ops import linear


@pytest.mark.parametrize("batch", [(0,), (5,), (3001,), (50, 60)])
@pytest.mark.parametrize("biased", [False, True])
def test_linear_is_torchs_at_any_size(batch, biased):
    x = torch.randn(*batch, 131)[..., 1:]
    inputs = [t.requires_grad_() for t in (x, torch.randn(130, 70).T, torch.randn(70))][
        : 2 + biased
    ]
    cotangent = torch.randn(*batch, 70)

    out, expected = linear(*inputs), F.linear(*(t.double() for t in inputs)).float()

    assert out.is_contiguous()
    for ours, theirs in zip(
        *((y, *torch.autograd.grad(y, inputs, cotangent)) for y in (out, expected)), strict=True
    ):
        assert (ours - theirs).norm() <= 5e-6 * theirs.norm()
