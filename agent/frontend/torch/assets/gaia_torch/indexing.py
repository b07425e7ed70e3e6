"""Reads whose subscripts are data."""

from __future__ import annotations

import functools
from typing import Any

import torch

from .graph import Graph, Index, Value, replace, rule
from .selection import DEPENDS_ON_DATA
from .sizes import Size, Unsupported, broadcast, require
from .views import broadcast_tensors, flatten, reshape


def wrapped(graph: Graph, at: str, extent: Size) -> str:
    return f"({at} + ({at} < 0 ? {graph.text(extent)} : 0))"


def advanced(graph: Graph, x: Value, indices: list[Value | None]) -> Any:
    """The shape of `x[indices]`, where in it the other axes of `x` lie, and the given subscripts."""
    given = {axis: value for axis, value in enumerate(indices) if value is not None}
    for axis, value in given.items():
        graph.subscript(value, -x.shape[axis], x.shape[axis])
    common = broadcast(*(value.shape for value in given.values()))
    others = [axis for axis in range(x.rank) if axis not in given]
    start = min(given) if max(given) - min(given) == len(given) - 1 else 0

    def subscript(axis: int, index: Index) -> str:
        return wrapped(graph, given[axis].at(index[: start + len(common)]), x.shape[axis])

    kept = [x.shape[axis] for axis in others]
    passed = {axis: n + (len(common) if n >= start else 0) for n, axis in enumerate(others)}
    named = {axis: functools.partial(subscript, axis) for axis in given}
    return kept[:start] + common + kept[start:], passed, named


def _select(graph: Graph, x: Value, first: int, mask: Value) -> Value:
    require(all(a == b for a, b in zip(x.shape[first:], mask.shape)))
    x = flatten(graph, x, first, first + max(mask.rank, 1) - 1)
    flat = flatten(graph, mask)
    flat = graph.selections.masks.setdefault(flat.at(["k"]), flat)
    if flat.parent:
        flat = graph.selections.masks[flat.at(["k"])] = graph.like(flat, flat.at)

    def count() -> str:
        total = graph.reduce("sum", flat.shape, lambda k: f"{flat.at(k)} != 0")
        return graph.define([], torch.int64, lambda _: total).at([])

    length = graph.selections.length(flat.shape[0], lambda i: f"{flat.at([i])} != 0", count)
    x = graph.like(x, x.at)
    return graph.define(replace(x.shape, first, length), x.dtype, x.at)


@rule("masked_select")
def masked_select(graph: Graph, x: Value, mask: Value) -> Value:
    x, mask = broadcast_tensors(graph, [x, mask])
    return _select(graph, x, 0, mask)


@rule("index _unsafe_index")
def index_by(graph: Graph, x: Value, indices: list[Any]) -> Value:
    *skipped, last = indices
    if any(one and one.dtype in (torch.bool, torch.uint8) for one in indices):
        if any(skipped) or not last.rank:
            raise Unsupported(DEPENDS_ON_DATA)
        return _select(graph, x, len(skipped), last)
    shape, passed, named = advanced(graph, x, indices)
    return graph.define(
        shape, x.dtype,
        lambda i: x.at([i[passed[a]] if a in passed else named[a](i) for a in range(x.rank)]),
    )  # fmt: skip


@rule("take")
def take(graph: Graph, x: Value, index: Value) -> Value:
    return index_by(graph, flatten(graph, x), [index])


@rule("index_select")
def index_select(graph: Graph, x: Value, dim: int, index: Value) -> Value:
    if not x.rank:
        return reshape(graph, index_select(graph, flatten(graph, x), 0, index), [])
    axis = x.axis(dim)
    graph.subscript(index, 0, x.shape[axis])
    shape = [*x.shape[:axis], *(index.shape or [1]), *x.shape[axis + 1 :]]
    return graph.define(shape, x.dtype, lambda i: x.at(replace(i, axis, index.at([i[axis]]))))


@rule("embedding")
def embedding(graph: Graph, table: Value, index: Value, *_: Any) -> Value:
    graph.subscript(index, 0, table.shape[0])
    shape = [*index.shape, table.shape[1]]
    return graph.define(shape, table.dtype, lambda i: table.at([index.at(i[:-1]), i[-1]]))


def check_covers(x: Value, index: Value, axis: int) -> None:
    require(all(a == axis or n <= x.shape[a] for a, n in enumerate(index.shape)))


@rule("gather")
def gather(graph: Graph, x: Value, dim: int, index: Value, **_: Any) -> Value:
    if not x.rank or not index.rank:
        found = gather(graph, flatten(graph, x), 0, flatten(graph, index))
        return reshape(graph, found, index.shape)
    axis = x.axis(dim)
    graph.subscript(index, 0, x.shape[axis])
    check_covers(x, index, axis)
    return graph.define(index.shape, x.dtype, lambda i: x.at(replace(i, axis, index.at(i))))


@rule("one_hot")
def one_hot(graph: Graph, index: Value, classes: Any = -1) -> Value:
    if classes < 0:
        raise Unsupported(f"{DEPENDS_ON_DATA}; pass num_classes")
    graph.subscript(index, 0, classes)
    shape = [*index.shape, classes]
    return graph.define(shape, torch.int64, lambda i: f"{index.at(i[:-1])} == {i[-1]}")
