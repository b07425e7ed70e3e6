"""Which values the tests may put in each input and weight."""

from __future__ import annotations

import functools
import math
from typing import Any

import torch

from .graph import Graph
from .interface import Buffer, Interface
from .small_floats import FORMATS

SMALL_SIZE, MOST_TRIED_ALONE = 5, 8
Sizes = dict[Any, int]
Ranges = dict[str, tuple[float, float]]


def _seen(interface: Interface, buffer: Buffer, examples: list[Any]) -> tuple[Any, Any] | None:
    """The least and the greatest value in the examples."""
    holders = [interface.reference.weights] if isinstance(buffer.origin, str) else examples
    tensors = [holder[buffer.origin].detach() for holder in holders]
    finite = [t if t.isfinite().all() else t[t.isfinite()] for t in tensors if not t.is_meta]
    ends = [end.item() for t in finite if t.numel() for end in (t.min(), t.max())]
    return (min(ends), max(ends)) if ends else None


def _power_of_two(value: float) -> float:
    return float(2.0 ** math.ceil(math.log2(value))) if value > 0 else 1.0


def small_shape(conditions: list[Any], shapes: list[Sizes]) -> Sizes:
    sizes = dict(min(shapes, key=lambda sizes: math.prod(sizes.values())))
    for symbol, size in sizes.items():
        for smaller in (SMALL_SIZE << n for n in range(size.bit_length())):
            if smaller < size and all(c.subs({**sizes, symbol: smaller}) for c in conditions):
                sizes[symbol] = smaller
                break
    return sizes


def runs_at(interface: Interface, sizes: Sizes) -> bool:
    try:
        interface.call([torch.zeros(b.shape_at(sizes), dtype=b.dtype) for b in interface.given])
    except Exception:
        return False
    return True


def _draw(interface: Interface, sizes: Sizes, ranges: Ranges) -> list[torch.Tensor]:
    tensors = []
    for buffer in interface.given:
        low, high = ranges.get(buffer.name, (-2, 2) if buffer.dtype.is_floating_point else (0, 0))
        tensors.append(
            torch.rand(buffer.shape_at(sizes)).mul_(high - low).add_(low).to(buffer.dtype)
        )
    return tensors


def _is_defined(interface: Interface, sizes: Sizes, ranges: Ranges) -> bool:
    try:
        return not any(r.isnan().any() for r in interface.call(_draw(interface, sizes, ranges)))
    except Exception:
        return False


def _loses_digits(interface: Interface, sizes: Sizes, ranges: Ranges) -> bool:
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
    for bounds in graph.bounds.get(buffer.name, []):
        low, high = map(graph.text, bounds)
        old = buffer.values
        buffer.values = (f"max({old[0]}, {low})", f"min({old[1]}, {high})") if old else (low, high)
    matters = buffer.name in graph.subscripts or isinstance(buffer.origin, str)
    if not buffer.values and seen and matters and buffer.dtype != torch.bool:
        buffer.values = str(seen[0]), str(seen[1])


def _groups(interface: Interface, positive: Ranges) -> list[list[str]]:
    """A deep network's weights are tried by their kinds, such as all the running variances."""
    kinds: dict[str, list[str]] = {}
    for buffer in (b for b in interface.given if b.name in positive):
        kind = (
            str(buffer.origin).rpartition(".")[2]
            if len(positive) > MOST_TRIED_ALONE
            else buffer.name
        )
        kinds.setdefault(kind, []).append(buffer.name)
    return list(kinds.values())


def limit_values(interface: Interface, graph: Graph, examples: list[Any], sizes: Sizes) -> None:
    """Subscripts stay inside their axes, and weights on the scale of the module's own, so that
    deep networks neither overflow nor saturate. Values stay positive only where they are so in the
    examples, and the reference is undefined on others, or for a learned scalar, such as the order
    of a root, ill-conditioned near 0."""
    ranges: Ranges = {}
    positive: Ranges = {}
    for buffer in (b for b in interface.given if b.dtype not in FORMATS):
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
    is_defined = functools.partial(_is_defined, interface, sizes)
    if positive and not is_defined(ranges) and is_defined(ranges | positive):
        needed = positive
        for names in _groups(interface, positive):
            fewer = {other: span for other, span in needed.items() if other not in names}
            if all(is_defined(ranges | fewer) for _ in range(3)):
                needed = fewer
        ranges |= needed
    for name in (b.name for b in interface.weights if math.prod(b.shape) == 1):
        if name in positive and _loses_digits(interface, sizes, ranges | {name: (1e-6, 2e-6)}):
            ranges[name] = positive[name]
    for buffer in interface.given:
        if buffer.name in ranges:
            buffer.values = repr(float(ranges[buffer.name][0])), repr(float(ranges[buffer.name][1]))
