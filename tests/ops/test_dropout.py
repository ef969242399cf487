import pytest
import torch

from zoo.ops import dropout

SIZE = 1 << 20
FIVE_SIGMA = 5 / SIZE**0.5


@pytest.mark.parametrize("p", [0.001, 0.3, 0.5, 0.9])
def test_the_rate_is_met_and_the_mean_is_kept(p):
    out = dropout(torch.ones(SIZE), p)
    assert out.unique().tolist() == pytest.approx([0, 1 / (1 - p)])
    assert (out == 0).double().mean() == pytest.approx(p, abs=FIVE_SIGMA * (p * (1 - p)) ** 0.5)


def test_masks_are_uncorrelated_within_and_between_calls():
    first, second = (dropout(torch.ones(SIZE), 0.5) - 1 for _ in range(2))
    for other in second, *(first.roll(lag) for lag in (1, 2, 16, 128, SIZE // 2 + 1)):
        assert (first * other).mean().abs() < FIVE_SIGMA


def test_the_generators_state_decides_the_mask_whatever_the_threads(set_threads):
    x, state = torch.randn(SIZE + 3), torch.get_rng_state()
    set_threads(1)
    serial = dropout(x, 0.4)
    torch.set_rng_state(state)
    set_threads(2)
    assert torch.equal(dropout(x, 0.4), serial)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_the_gradient_follows_the_mask_in_any_layout(dtype):
    x = (torch.rand(30, 70, dtype=dtype) + 1).T.requires_grad_()
    out = dropout(x, 0.5)
    out.sum().backward()
    assert torch.equal(x.grad * x, out)


def test_the_extremes():
    x = torch.ones(9)
    assert dropout(x, 0.0) is dropout(x, 0.5, training=False) is x
    assert not dropout(x, 1.0).any()
    assert dropout(torch.ones(0, 3), 0.5).shape == (0, 3)


@pytest.mark.parametrize("p", [-0.1, 1.1, float("nan")])
def test_a_rate_out_of_range_is_refused(p):
    with pytest.raises(ValueError, match="between 0 and 1"):
        dropout(torch.ones(3), p)
