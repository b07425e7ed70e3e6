"""Attention, whose matrix of scores is never stored."""

import torch


def causal_attention(query, key, value):
    return torch.nn.functional.scaled_dot_product_attention(query, key, value, is_causal=True)


def get_inputs():
    for batch, length in [(1, 40), (4, 512)]:
        yield [torch.randn(batch, 4, length, 32) for _ in range(3)]
