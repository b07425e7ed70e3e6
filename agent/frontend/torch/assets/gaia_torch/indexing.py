"""Operations whose subscripts are data."""

from __future__ import annotations

from typing import Any

import torch

from .graph import Graph, Index, Value, replace, rule
from .pointwise import masked_fill
from .sizes import Unsupported, broadcast, require
from .views import reshape


@rule("index _unsafe_index")
def index_by(graph: Graph, x: Value, indices: list[Value | None]) -> Value:
    given = {axis: value for axis, value in enumerate(indices) if value is not None}
    if any(value.dtype in (torch.bool, torch.uint8) for value in given.values()):
        raise Unsupported("a result whose size depends on the data")
    for axis, value in given.items():
        graph.subscript(value, -x.shape[axis], x.shape[axis])
    common = broadcast(*(value.shape for value in given.values()))
    others = [axis for axis in range(x.rank) if axis not in given]
    start = min(given) if max(given) - min(given) == len(given) - 1 else 0

    def element(index: Index) -> str:
        place = dict(zip(others, [*index[:start], *index[start + len(common) :]]))
        for axis, value in given.items():
            at = value.at(index[: start + len(common)])
            place[axis] = f"({at} + ({at} < 0 ? {graph.text(x.shape[axis])} : 0))"
        return x.at([place[axis] for axis in range(x.rank)])

    kept = [x.shape[axis] for axis in others]
    return graph.define(kept[:start] + common + kept[start:], x.dtype, element)


@rule("index_select")
def index_select(graph: Graph, x: Value, dim: int, index: Value) -> Value:
    axis = x.axis(dim)
    graph.subscript(index, 0, x.shape[axis])
    shape = [*x.shape[:axis], *(index.shape or [1]), *x.shape[axis + 1 :]]
    return graph.define(shape, x.dtype, lambda i: x.at(replace(i, axis, index.at([i[axis]]))))


@rule("embedding")
def embedding(graph: Graph, table: Value, index: Value, *_: Any) -> Value:
    graph.subscript(index, 0, table.shape[0])
    shape = [*index.shape, table.shape[1]]
    return graph.define(shape, table.dtype, lambda i: table.at([index.at(i[:-1]), i[-1]]))


def _check_covers(x: Value, index: Value, axis: int) -> None:
    require(all(a == axis or n <= x.shape[a] for a, n in enumerate(index.shape)))


@rule("gather")
def gather(graph: Graph, x: Value, dim: int, index: Value, **_: Any) -> Value:
    axis = x.axis(dim)
    graph.subscript(index, 0, x.shape[axis])
    _check_covers(x, index, axis)
    return graph.define(index.shape, x.dtype, lambda i: x.at(replace(i, axis, index.at(i))))


@rule("one_hot")
def one_hot(graph: Graph, index: Value, classes: Any = -1) -> Value:
    if classes < 0:
        raise Unsupported("a result whose size depends on the data; pass num_classes")
    graph.subscript(index, 0, classes)
    shape = [*index.shape, classes]
    return graph.define(shape, torch.int64, lambda i: f"{index.at(i[:-1])} == {i[-1]}")


def _search(graph: Graph, x: Value, dim: int, index: Value, how: str, hit: Any, miss: str) -> Value:
    """For each element of `x`, reduces over the positions whose index names it."""
    axis = x.axis(dim)
    graph.subscript(index, 0, x.shape[axis])
    require(all(a == axis or n == x.shape[a] for a, n in enumerate(index.shape)))

    def term(at: Index, k: Index) -> str:
        place = replace(at, axis, k[0])
        return f"{index.at(place)} == {at[axis]} ? {hit(place)} : {miss}"

    dtype = x.dtype if how == "sum" else torch.int64
    return graph.define(
        x.shape, dtype, lambda i: graph.reduce(how, [index.shape[axis]], lambda k: term(i, k))
    )


@rule("scatter_add")
def scatter_add(graph: Graph, x: Value, dim: int, index: Value, source: Value) -> Value:
    _check_covers(source, index, -1)
    added = _search(graph, x, dim, index, "sum", source.at, "0")
    return graph.like(x, lambda i: f"{x.at(i)} + {added.at(i)}")


@rule("index_add")
def index_add(graph: Graph, x: Value, dim: int, index: Value, source: Value, alpha: Any = 1) -> Any:
    require(index.shape[0] == source.shape[dim])
    spread = graph.view(index, source.shape, lambda i: [i[x.axis(dim)]])
    scaled = graph.define(source.shape, x.dtype, lambda i: f"{graph.text(alpha)} * {source.at(i)}")
    return scatter_add(graph, x, dim, spread, scaled)


@rule("scatter")
def scatter(
    graph: Graph, x: Value, dim: int, index: Value, source: Any, reduce: Any = None
) -> Value:
    """Where several positions name one element, the last wins, as it does on the CPU."""
    if reduce:
        raise Unsupported("a scatter that reduces")
    axis = x.axis(dim)
    last = _search(graph, x, dim, index, "max", lambda place: place[axis], "-1")
    if not isinstance(source, Value):
        return graph.like(x, lambda i: f"{last.at(i)} >= 0 ? {graph.text(source)} : {x.at(i)}")
    _check_covers(source, index, -1)
    return graph.like(
        x, lambda i: f"{last.at(i)} >= 0 ? {source.at(replace(i, axis, last.at(i)))} : {x.at(i)}"
    )


@rule("index_put _unsafe_index_put")
def index_put(graph: Graph, x: Value, indices: list[Any], value: Value, accumulate: bool) -> Any:
    mask = indices[0]
    if len(indices) != 1 or not mask or mask.dtype != torch.bool or value.rank or accumulate:
        raise Unsupported("an assignment by index, other than x[mask] = number")
    mask = reshape(graph, mask, mask.shape + [1] * (x.rank - mask.rank))
    return masked_fill(graph, x, mask, value)


@rule("nll_loss_nd nll_loss nll_loss2d")
def nll_loss(graph: Graph, x: Value, target: Value, weight: Value | None, *more: Any) -> Value:
    (reduction, ignore_index), axis = more, min(x.rank - 1, 1)
    broadcast(target.shape, x.shape[:axis] + x.shape[axis + 1 :])
    if weight:
        require(weight.shape[0] == x.shape[axis])
    graph.subscript(target, 0, x.shape[axis])

    def weighed(index: Index, term: str) -> str:
        at = target.at(index)
        return f"{at} != {graph.text(ignore_index)} ? {weight.at([at]) if weight else '1.0'} * {term} : 0"

    def loss(index: Index) -> str:
        return weighed(index, "-" + x.at([*index[:axis], target.at(index), *index[axis:]]))

    if reduction == 0:
        return graph.define(target.shape, x.dtype, loss)
    total = graph.reduce("sum", target.shape, loss)
    count = graph.reduce("sum", target.shape, lambda i: weighed(i, "1.0"))
    return graph.define([], x.dtype, lambda _: f"{total} / {count}" if reduction == 1 else total)
