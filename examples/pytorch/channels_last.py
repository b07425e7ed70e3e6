"""A change of layout."""

import torch


def channels_last(images):
    return images.permute(0, 2, 3, 1).contiguous()


def get_inputs():
    for shape in [(2, 16, 7, 9), (16, 128, 56, 56)]:
        yield [torch.randn(shape)]
