"""A residual connection and a normalisation of each row, in bfloat16."""

import torch
from torch import nn


class ResidualNorm(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width, dtype=torch.bfloat16)

    def forward(self, x, residual):
        return self.norm(x + residual)


def get_init_inputs():
    return [768]


def get_inputs():
    for tokens in (16, 4096):
        yield [torch.randn(tokens, 768, dtype=torch.bfloat16) for _ in range(2)]
