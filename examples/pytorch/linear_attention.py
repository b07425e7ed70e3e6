"""A chain of products with nothing between them, which is cheaper the other way round."""

import torch


def linear_attention(query, key, value):
    return query.sigmoid() @ key.sigmoid().transpose(-1, -2) @ value


def get_inputs():
    for batch, length in [(2, 24), (8, 2048)]:
        yield [torch.randn(batch, length, 16) for _ in range(3)]
