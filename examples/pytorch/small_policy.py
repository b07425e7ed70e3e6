"""A small network, which fits one launch."""

import torch
from torch import nn

model = nn.Sequential(nn.Linear(6, 32), nn.Tanh(), nn.Linear(32, 3), nn.Softmax(-1))


def get_inputs():
    for rows in (8, 256):
        yield [torch.randn(rows, 6)]
