"""Attention-like weights of rank one, which are recomputed in place of being stored."""

import torch


def kernel_smoother(positions, values):
    weights = torch.exp(-((positions[:, :, None] - positions[:, None, :]) ** 2))
    return weights @ values / weights.sum(-1, keepdim=True)


def get_inputs():
    for batch, points in [(2, 30), (16, 2048)]:
        yield [torch.randn(batch, points), torch.randn(batch, points, 3)]
