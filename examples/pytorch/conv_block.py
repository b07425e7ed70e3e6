"""A convolution, a batch normalisation and a pooling."""

import torch
from torch import nn

model = nn.Sequential(
    nn.Conv2d(8, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU(), nn.MaxPool2d(2)
)


def get_inputs():
    for batch, side in [(1, 10), (32, 56)]:
        yield [torch.randn(batch, 8, side, side)]
