"""An elementwise chain, as a plain function. The examples differ in rank."""

import torch


def swiglu(gate, up):
    return torch.nn.functional.silu(gate) * up


def get_inputs():
    for shape in [(1000,), (64, 512), (8, 512, 1024)]:
        yield [torch.randn(shape), torch.randn(shape)]
