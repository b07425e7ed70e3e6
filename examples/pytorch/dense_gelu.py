"""A product on the matrix units with a fused epilogue, in float16."""

import torch
from torch import nn


class DenseGelu(nn.Module):
    def __init__(self):
        super().__init__()
        self.dense = nn.Linear(192, 320, dtype=torch.float16)

    def forward(self, x):
        return nn.functional.gelu(self.dense(x))


def get_inputs():
    for rows in (48, 8192):
        yield [torch.randn(rows, 192, dtype=torch.float16)]
