"""Scans, and operations that put elements in order. A NaN is the greatest, and ties keep their order."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch

from .graph import Graph, Index, Value, convert, replace, rule
from .pointwise import LOG_ADD
from .reductions import accumulator, fold
from .sizes import Size, Unsupported, broadcast, expression_of, require, same
from .views import cat, flatten, reshape, select

# Up to this many elements are picked in turn. More are ranked, which compares every pair.
MOST_PICKED, LONGEST_RANKED = 8, 4096
Pair = tuple[Value, Value]


def _with_an_axis(function: Callable[..., Any]) -> Callable[..., Any]:
    """Lets a rule, whose first operand follows the graph, take one without axes too."""

    @functools.wraps(function)
    def whole(*args: Any, **options: Any) -> Any:
        at = next(n for n, one in enumerate(args) if isinstance(one, Value))
        graph, x = args[at - 1 : at + 1]
        if x.rank:
            return function(*args, **options)
        made = function(*replace(args, at, flatten(graph, x)), **options)
        if isinstance(made, Value):
            return reshape(graph, made, [])
        return tuple(reshape(graph, part, []) for part in made)

    return whole


@rule({"cumsum": "sum", "cumprod": "prod"})
@_with_an_axis
def _scan(how: str, graph: Graph, x: Value, dim: int, dtype: torch.dtype | None = None) -> Value:
    axis, result = x.axis(dim), accumulator(x, dtype)
    return graph.define(
        x.shape, result,
        lambda i: f"{how}(k <= {i[axis]}: {convert(x.at(replace(i, axis, 'k')), x.dtype, result)})",
    )  # fmt: skip


@rule("logcumsumexp _logcumsumexp")
@_with_an_axis
def _log_scan(graph: Graph, x: Value, dim: int) -> Value:
    def element(i: Index) -> str:
        step = LOG_ADD.format("j_0", x.at(replace(i, x.axis(dim), "k")))
        return f"fold(k <= {i[x.axis(dim)]}, j_0(-inf, {step}): j_0)"

    return graph.like(x, element)


@rule({"cummax": ">=", "cummin": "<="})
@_with_an_axis
def _running_extreme(order: str, graph: Graph, x: Value, dim: int) -> Pair:
    axis = x.axis(dim)

    def element(state: str, i: Index) -> str:
        new = x.at(replace(i, axis, "k"))
        wins = f"{new} != {new} || {new} {order} j_0"
        states = (
            f"j_0({x.at(replace(i, axis, '0'))}, {wins} ? {new} : j_0), j_1(0, {wins} ? k : j_1)"
        )
        return f"fold(k <= {i[axis]}, {states}: {state})"

    positions = graph.define(x.shape, torch.int64, functools.partial(element, "j_1"))
    return graph.like(x, functools.partial(element, "j_0")), positions


def _precedes(descending: bool, a: str, i: str, b: str, j: str) -> str:
    """Whether the value `a` at the position `i` comes before `b` at `j`."""
    low, high = (b, a) if descending else (a, b)
    tied = f"{a} == {b} || {a} != {a} && {b} != {b}"
    return f"({tied} ? {i} < {j} : {low} < {high} || {high} != {high})"


def _gather(graph: Graph, x: Value, axis: int, positions: Value) -> Value:
    return graph.define(positions.shape, x.dtype, lambda i: x.at(replace(i, axis, positions.at(i))))


def _pick(graph: Graph, x: Value, axis: int, descending: bool, before: Pair | None) -> Pair:
    """The first element in order after `before`, with its position."""
    how, n = "max" if descending else "min", graph.text(x.shape[axis])
    far = "inf" if x.dtype.is_floating_point else str(torch.iinfo(torch.int64).max)
    far = f"(-{far} - 1)" if descending else far

    def is_left(i: Index) -> str:
        if not before:
            return "1"
        return _precedes(descending, before[0].at(i), before[1].at(i), x.at(i), i[axis])

    best = fold(graph, x, [axis], how, lambda i: f"{is_left(i)} ? {x.at(i)} : {far}")

    def order(i: Index) -> str:
        odd, plain = (i[axis], f"{i[axis]} + {n}")[:: 1 if descending else -1]
        found = f"{x.at(i)} != {x.at(i)} ? {odd} : {x.at(i)} == {best.at(i)} ? {plain} : 2 * {n}"
        return f"{is_left(i)} ? ({found}) : 2 * {n}"

    position = fold(graph, x, [axis], "min", order, f"{{}} % {n}", torch.int64)
    return _gather(graph, x, axis, position), position


def _ranked(graph: Graph, x: Value, axis: int, descending: bool, rank: Any, count: Size) -> Pair:
    """The elements whose places in order are `rank` of each of `count` positions."""
    n = x.shape[axis]
    graph.conditions.append(expression_of(n) <= LONGEST_RANKED)

    def earlier(i: Index, k: Index) -> str:
        return _precedes(descending, x.at(replace(i, axis, *k)), k[0], x.at(i), i[axis])

    def finder(i: Index, k: Index) -> str:
        return f"{ranks.at(replace(i, axis, *k))} == {rank(i)} ? {k[0]} : 0"

    def over(term: Callable[[Index, Index], str], how: str, i: Index) -> str:
        return graph.reduce(how, [n], functools.partial(term, i))

    ranks = graph.define(x.shape, torch.int32, functools.partial(over, earlier, "sum"))
    shape = replace(x.shape, axis, count)
    positions = graph.define(shape, torch.int64, functools.partial(over, finder, "max"))
    return _gather(graph, x, axis, positions), positions


@rule("topk")
@_with_an_axis
def first(graph: Graph, x: Value, count: Size, dim: int, descending: bool, *_: Any) -> Pair:
    axis = x.axis(dim)
    require(count <= x.shape[axis])
    graph.breaks_ties = True
    if not isinstance(count, int) or not 0 < count <= MOST_PICKED:
        return _ranked(graph, x, axis, descending, lambda i: i[axis], count)
    picked = [_pick(graph, x, axis, descending, None)]
    while len(picked) < count:
        picked.append(_pick(graph, x, axis, descending, picked[-1]))
    values, positions = (cat(graph, list(parts), axis) for parts in zip(*picked))
    return values, positions


@rule("sort")
def sort(graph: Graph, x: Value, dim: int = -1, descending: bool = False, **_: Any) -> Any:
    return first(graph, x, (x.shape or [1])[dim], dim, descending)


def _at_rank(graph: Graph, x: Value, dim: int, keep: bool, rank: Any) -> Any:
    graph.breaks_ties = True
    found = _ranked(graph, x, x.axis(dim), False, rank, 1)
    return found if keep else tuple(select(graph, part, dim, 0) for part in found)


@rule("kthvalue")
@_with_an_axis
def kth_value(graph: Graph, x: Value, k: Size, dim: int, keep: bool) -> Any:
    require(k >= 1 and k <= x.shape[dim])
    return _at_rank(graph, x, dim, keep, lambda _: graph.text(k - 1))


@rule({"median": True, "nanmedian": False})
@_with_an_axis
def median(keeps_nan: bool, graph: Graph, x: Value, dim: Any = None, keep: bool = False) -> Any:
    if dim is None:
        return median(keeps_nan, graph, flatten(graph, x), 0)[0]
    axis = x.axis(dim)
    if same(x.shape[axis], 0):
        raise Unsupported("the median of nothing")
    count = fold(graph, x, [axis], "sum", lambda i: f"{x.at(i)} == {x.at(i)}", dtype=torch.int64)
    form = "max({0} - 1, 0) / 2"
    form = f"{{0}} < {graph.text(x.shape[axis])} ? {{0}} : {form}" if keeps_nan else form
    return _at_rank(graph, x, dim, keep, lambda i: f"({form.format(count.at(i))})")


@rule("searchsorted")
def search(graph: Graph, edges: Value, x: Any, **options: Any) -> Any:
    """Bisects, as PyTorch does, so that edges out of order give its answer too."""
    if not isinstance(x, Value) or options.get("sorter"):
        raise Unsupported("a search for a number, or through a sorter")
    order = ">" if options.get("right") or options.get("side") == "right" else ">="
    n, rows = graph.text(edges.shape[-1]), edges.rank > 1
    broadcast(edges.shape[:-1], x.shape[:-1] if rows else [])

    def element(i: Index) -> str:
        middle = "((j_0 + j_1) / 2)"
        below = f"{edges.at([*i[:-1], middle])} {order} {x.at(i)}"
        states = f"j_0(0, {below} ? j_0 : {middle} + 1), j_1({n}, {below} ? {middle} : j_1)"
        return f"fold(k < 64, {states}, while(j_0 < j_1): j_0)"

    return graph.define(x.shape, torch.int32 if options.get("out_int32") else torch.int64, element)


@rule("bucketize")
def bucketize(graph: Graph, x: Any, edges: Value, **options: Any) -> Any:
    return search(graph, edges, x, **options)
