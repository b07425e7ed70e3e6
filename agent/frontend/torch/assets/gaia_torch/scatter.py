"""Writes whose subscripts are data. Each element looks for the writes that name it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import torch

from .graph import Element, Graph, Index, Value, convert, rule
from .indexing import advanced, check_covers, wrapped
from .pointwise import apply, full, masked_fill
from .sizes import Size, Unsupported, broadcast, require, same
from .views import flatten, reshape

_REDUCTIONS = {"add": "sum", "multiply": "prod", "amax": "max", "amin": "min"}


@dataclass
class Writes:
    """One write of `value` for each point of `shape`."""

    shape: list[Size]
    passed: dict[int, int]  # the target's axes whose subscript is one of the point's own
    named: dict[int, Element]  # and the subscripts of the others
    value: Element

    @property
    def searched(self) -> list[int]:
        return [axis for axis in range(len(self.shape)) if axis not in self.passed.values()]

    def point(self, target: Index, k: Index) -> Index:
        at = {own: target[axis] for axis, own in self.passed.items()} | dict(zip(self.searched, k))
        return [at[axis] for axis in range(len(self.shape))]

    def over(self, graph: Graph, x: Value, at: Index, how: str, hit: Element, miss: str) -> str:
        """Reduces over the writes to one element."""
        inside = [
            f"{at[axis]} < {graph.text(self.shape[own])}"
            for axis, own in self.passed.items()
            if not same(self.shape[own], x.shape[axis])
        ]

        def term(k: Index) -> str:
            point = self.point(at, k)
            tests = inside + [f"{name(point)} == {at[axis]}" for axis, name in self.named.items()]
            return f"{' && '.join(tests) or 1} ? {hit(point)} : {miss}"

        return graph.reduce(how, [self.shape[axis] for axis in self.searched], term)


def _last(graph: Graph, x: Value, writes: Writes) -> Value:
    """Where several writes name one element, the last wins, as it does on the CPU."""
    extents = [writes.shape[axis] for axis in writes.searched]
    strides = [graph.text(math.prod(extents[n + 1 :])) for n in range(len(extents))]

    def order(point: Index) -> str:
        return " + ".join(f"{point[a]} * {n}" for a, n in zip(writes.searched, strides)) or "0"

    last = graph.define(
        x.shape, torch.int64, lambda i: writes.over(graph, x, i, "max", order, "-1")
    )

    def element(i: Index) -> str:
        k = [f"({last.at(i)} / {step} % {graph.text(n)})" for step, n in zip(strides, extents)]
        return f"{last.at(i)} >= 0 ? {writes.value(writes.point(i, k))} : {x.at(i)}"

    return graph.like(x, element)


def _add(graph: Graph, x: Value, writes: Writes) -> Value:
    result = graph.like(
        x, lambda i: f"{x.at(i)} + {writes.over(graph, x, i, 'sum', writes.value, '0')}"
    )
    if x.rank and x.dtype.itemsize >= 4 and math.prod(writes.shape) != 0:
        # An output can be added to, which takes no search.
        index, ranges = graph.ranges("i", x.shape)
        point, points = graph.ranges("k", writes.shape)
        place = {axis: point[own] for axis, own in writes.passed.items()}
        place |= {axis: name(point) for axis, name in writes.named.items()}
        subscripts = ", ".join(place[axis] for axis in range(x.rank))
        result.stores = [
            f"[{', '.join(index)}] = {x.at(index)}{ranges and ' for '}{ranges}",
            f"[{subscripts}] += {writes.value(point)}{points and ' for '}{points}",
        ]
    return result


def _combine(graph: Graph, x: Value, writes: Writes, how: Any, include_self: bool = True) -> Value:
    how = _REDUCTIONS.get(how, how)
    if any(same(n, 0) for n in writes.shape):
        return graph.like(x, x.at)
    if how is None or (how == "sum" and include_self):
        return _add(graph, x, writes) if how else _last(graph, x, writes)
    is_real, value = x.dtype.is_floating_point, writes.value
    far = "inf" if is_real else str(torch.iinfo(torch.int64).max)
    miss = {"prod": "1", "max": f"-{far}", "min": far}.get(how, "0")

    def element(i: Index) -> str:
        count = writes.over(graph, x, i, "sum", lambda _: "1", "0")
        total = writes.over(graph, x, i, how.replace("mean", "sum"), value, miss)
        own = x.at(i) if include_self else f"({count} ? {miss} : {x.at(i)})"
        if how in ("max", "min"):
            odd = writes.over(graph, x, i, "sum", lambda p: f"isnan({value(p)})", "0")
            best = f"{how}({own}, {total})"
            return f"isnan({own}) || {odd} ? nan : {best}" if is_real else best
        total = f"({own} {'*' if how == 'prod' else '+'} {total})"
        if how != "mean":
            return total
        divisor = f"max({count} + {int(include_self)}, 1)"
        return f"{total} / {divisor}" + ("" if is_real else f" - ({total} % {divisor} < 0)")

    return graph.like(x, element)


def _source(graph: Graph, x: Value, source: Any) -> Element:
    source = source if isinstance(source, Value) else full(graph, [], source, x.dtype)
    return lambda point: convert(source.at(point), source.dtype, x.dtype)


def _along(graph: Graph, x: Value, dim: int, index: Value, source: Any, *how: Any) -> Value:
    if not x.rank or not index.rank:
        x, index, shape = *(v if v.rank else flatten(graph, v) for v in (x, index)), x.shape
        return reshape(graph, _along(graph, x, dim, index, source, *how), shape)
    axis = x.axis(dim)
    graph.subscript(index, 0, x.shape[axis])
    if isinstance(source, Value) and source.rank:
        check_covers(source, index, -1)
    check_covers(x, index, axis)
    passed = {a: a for a in range(x.rank) if a != axis}
    writes = Writes(index.shape, passed, {axis: index.at}, _source(graph, x, source))
    return _combine(graph, x, writes, *how)


@rule({"scatter": None, "scatter_add": "sum", "scatter_reduce": None})
def scatter(usual: Any, graph: Graph, x: Value, *args: Any, **options: Any) -> Value:
    dim, index, source, how = (*args, options.get("reduce", usual))[:4]
    return _along(graph, x, dim, index, source, how, options.get("include_self", True))


@rule({"index_add": "sum", "index_copy": None, "index_fill": None, "index_reduce": None})
def by_slices(usual: Any, graph: Graph, x: Value, *args: Any, **options: Any) -> Value:
    dim, index, source, how = (*args, usual)[:4]
    if options.get("alpha", 1) != 1:
        source = apply(graph, "{0} * {1}", source, options["alpha"], dtype=x.dtype)
    axis, count = x.axis(dim), math.prod(index.shape)
    if isinstance(source, Value) and source.rank:
        require(source.shape[axis] == count)
    shape = [count if a == axis else n for a, n in enumerate(x.shape or [1])]
    spread = graph.view(index, shape, lambda i: [i[axis]])
    if not isinstance(source, Value) or not source.rank:
        graph.subscript(index, 0, (x.shape or [1])[axis])
        extent = (x.shape or [1])[axis]
        spread = Value(shape, index.dtype, lambda i: wrapped(graph, index.at([i[axis]]), extent))
        spread.origins = index.origins
    return _along(graph, x, dim, spread, source, how, options.get("include_self", True))


@rule("index_put _unsafe_index_put")
def index_put(graph: Graph, x: Value, indices: list[Any], value: Value, accumulate: bool) -> Any:
    *skipped, mask = indices
    if any(one and one.dtype in (torch.bool, torch.uint8) for one in indices):
        if any(skipped) or value.rank or accumulate:
            raise Unsupported("an assignment through a mask, other than x[mask] = number")
        mask = reshape(graph, mask, mask.shape + [1] * (x.rank - len(skipped) - mask.rank))
        return masked_fill(graph, x, mask, value)
    shape, passed, named = advanced(graph, x, indices)
    broadcast(shape, value.shape[-len(shape) :] if shape else [])
    element = _source(graph, x, value)
    writes = Writes(shape, passed, named, lambda point: element(["0"] * value.rank + [*point]))
    return _combine(graph, x, writes, "sum" if accumulate else None)


@rule("embedding_dense_backward")
def embedding_backward(graph: Graph, gradient: Value, index: Value, *more: Any) -> Any:
    rows, padding, by_frequency = more
    if by_frequency:
        return NotImplemented
    graph.subscript(index, 0, rows)
    broadcast(gradient.shape[:-1], index.shape)

    def value(point: Index) -> str:
        return f"({index.at(point[:-1])} == {graph.text(padding)} ? 0 : {gradient.at(point)})"

    writes = Writes(gradient.shape, {1: index.rank}, {0: lambda p: index.at(p[:-1])}, value)
    return _add(graph, full(graph, [rows, gradient.shape[-1]], 0.0, gradient.dtype), writes)
