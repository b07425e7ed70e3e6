"""A softmax over the positions that a mask allows."""

import torch


def masked_softmax(scores, allowed):
    return scores.masked_fill(~allowed, -1e4).softmax(-1)


def get_inputs():
    for rows, columns in [(32, 50), (4096, 1000)]:
        yield [torch.randn(rows, columns), torch.rand(rows, columns) > 0.2]
