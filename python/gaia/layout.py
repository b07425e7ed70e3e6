"""Sizes, and the order in which a tensor's axes lie in memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sympy
import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

Size = Any  # an int or a torch.SymInt. Comparing one would add a guard to the user's graph.
SYMBOLIC = (torch.SymInt, torch.SymFloat)


def expression_of(size: Size) -> Any:
    return size.node.expr if isinstance(size, SYMBOLIC) else sympy.Integer(size)


def hint_of(size: Size) -> int:
    """The size in the call that is being compiled."""
    return int(size.node.hint if isinstance(size, torch.SymInt) else size)


def is_repeated(tensor: torch.Tensor, axis: int) -> bool:
    return bool(expression_of(tensor.stride(axis)) == 0 and expression_of(tensor.size(axis)) != 1)


def memory_order(tensor: torch.Tensor, may_repeat: bool = False) -> list[int] | None:
    """The axes from the outermost to the innermost, or None if the elements leave gaps or overlap."""
    live = [
        axis
        for axis in range(tensor.dim())
        if expression_of(tensor.size(axis)) != 1 and not (may_repeat and is_repeated(tensor, axis))
    ]
    order = sorted(live, key=lambda axis: -hint_of(tensor.stride(axis)))
    step: Size = 1
    for axis in reversed(order):
        if not statically_known_true(tensor.stride(axis) == step):
            return None
        step = step * tensor.size(axis)
    rest = iter(order)
    return [next(rest) if axis in live else axis for axis in range(tensor.dim())]


def span(shape: Sequence[Size], strides: Sequence[Size]) -> Size:
    """The number of elements from the first to the last."""
    return 1 + sum((size - 1) * stride for size, stride in zip(shape, strides))
