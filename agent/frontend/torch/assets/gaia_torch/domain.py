"""Which values the tests may put in each input and weight."""

from __future__ import annotations

import math
from typing import Any

import torch

from .graph import Graph
from .interface import Buffer, Interface

SMALL_SIZE = 5
Ranges = dict[str, tuple[float, float]]


def _seen(
    interface: Interface, buffer: Buffer, examples: list[list[Any]]
) -> tuple[Any, Any] | None:
    """The least and the greatest value in the examples."""
    if isinstance(buffer.origin, str):
        tensors = [interface.reference.weights[buffer.origin]]
    else:
        tensors = [e[buffer.origin] for e in examples if not e[buffer.origin].is_meta]
    tensors = [t.detach()[t.isfinite()] for t in tensors if t.isfinite().any()]
    return (
        (min(t.min().item() for t in tensors), max(t.max().item() for t in tensors))
        if tensors
        else None
    )


def _power_of_two(value: float) -> float:
    return float(2.0 ** math.ceil(math.log2(value))) if value > 0 else 1.0


def small_shape(conditions: list[Any], shapes: list[dict[Any, int]]) -> dict[Any, int]:
    sizes = dict(min(shapes, key=lambda sizes: math.prod(sizes.values())))
    for symbol, size in sizes.items():
        for smaller in (SMALL_SIZE << n for n in range(size.bit_length())):
            if smaller < size and all(c.subs({**sizes, symbol: smaller}) for c in conditions):
                sizes[symbol] = smaller
                break
    return sizes


def runs_at(interface: Interface, sizes: dict[Any, int]) -> bool:
    buffers = interface.inputs + interface.weights
    try:
        interface.call([torch.zeros(b.shape_at(sizes), dtype=b.dtype) for b in buffers])
    except Exception:
        return False
    return True


def _draw(interface: Interface, sizes: dict[Any, int], ranges: Ranges) -> list[torch.Tensor]:
    tensors = []
    for buffer in interface.inputs + interface.weights:
        low, high = ranges.get(buffer.name, (-2, 2) if buffer.dtype.is_floating_point else (0, 0))
        tensors.append((low + (high - low) * torch.rand(buffer.shape_at(sizes))).to(buffer.dtype))
    return tensors


def _is_defined(interface: Interface, sizes: dict[Any, int], ranges: Ranges) -> bool:
    try:
        return not any(r.isnan().any() for r in interface.call(_draw(interface, sizes, ranges)))
    except Exception:
        return False


def _loses_digits(interface: Interface, sizes: dict[Any, int], ranges: Ranges) -> bool:
    """Whether PyTorch's own float32 result is far from its float64 one."""
    tensors = _draw(interface, sizes, ranges)
    try:
        finer = interface.call([t.double() if t.dtype == torch.float32 else t for t in tensors])
        return any(
            (result - fine).abs().max() > 1e-3 * fine.abs().max()
            for result, fine in zip(interface.call(tensors), finer)
        )
    except Exception:
        return False


def _limit_integers(graph: Graph, buffer: Buffer, seen: tuple[Any, Any] | None) -> None:
    bounds = graph.bounds.get(buffer.name, [])
    if bounds:
        low, high = (graph.text(end) for end in bounds[0])
        for other_low, other_high in bounds[1:]:
            low, high = (
                f"max({low}, {graph.text(other_low)})",
                f"min({high}, {graph.text(other_high)})",
            )
        buffer.values = low, high
    elif (
        seen
        and buffer.dtype != torch.bool
        and (buffer.name in graph.subscripts or isinstance(buffer.origin, str))
    ):
        buffer.values = str(seen[0]), str(seen[1])


def limit_values(
    interface: Interface,
    graph: Graph,
    examples: list[list[Any]],
    conditions: list[Any],
    shapes: list[dict[Any, int]],
) -> None:
    """Subscripts stay inside their axes, and weights on the scale of the module's own, so that
    deep networks neither overflow nor saturate. Values stay positive only where they are so in the
    examples, and the reference is undefined on others, or for a learned scalar, such as the order
    of a root, ill-conditioned near 0."""
    ranges: Ranges = {}
    positive: Ranges = {}
    buffers = interface.inputs + interface.weights
    for buffer in buffers:
        seen = _seen(interface, buffer, examples)
        if not buffer.dtype.is_floating_point:
            _limit_integers(graph, buffer, seen)
            continue
        low, high = seen or (0, 1)
        top = _power_of_two(max(-low, high))
        if isinstance(buffer.origin, str):
            top *= 2 if low == high else 1
            ranges[buffer.name] = (-top, top)
        if low >= 0:
            positive[buffer.name] = (top / 16 if low >= top / 16 else 0, max(top, 1))
    sizes = small_shape(conditions, shapes)
    if (
        positive
        and not _is_defined(interface, sizes, ranges)
        and _is_defined(interface, sizes, ranges | positive)
    ):
        needed = positive
        for name in positive:
            fewer = {other: span for other, span in needed.items() if other != name}
            if all(_is_defined(interface, sizes, ranges | fewer) for _ in range(3)):
                needed = fewer
        ranges |= needed
    for name in (b.name for b in interface.weights if math.prod(b.shape) == 1):
        if name in positive and _loses_digits(interface, sizes, ranges | {name: (1e-6, 2e-6)}):
            ranges[name] = positive[name]
    for buffer in buffers:
        if buffer.name in ranges:
            buffer.values = repr(float(ranges[buffer.name][0])), repr(float(ranges[buffer.name][1]))
