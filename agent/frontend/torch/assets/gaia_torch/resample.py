"""Interpolation along each axis in turn, and the gradients of that and of padding."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch

from .graph import Graph, Index, Value, replace, rule
from .sizes import Size, Unsupported

# For a result's position: the positions that it blends, each with its weight.
Sources = Callable[[str], list[tuple[str, str]]]


def _ratio(graph: Graph, n: str, m: str, scale: Any) -> str:
    return f"float({graph.text(1 / scale) if scale else f'real({n}) / {m}'})"


def _linear(graph: Graph, old: Size, new: Size, scale: Any, aligned: bool, i: str) -> Any:
    n, m = graph.text(old), graph.text(new)
    at = f"({n} == {m} ? {i} : max({_ratio(graph, n, m, scale)} * ({i} + 0.5) - 0.5, 0))"
    at = f"(real({n} - 1) / max({m} - 1, 1) * {i})" if aligned else at
    low = f"max(min(long({at}), {n} - 1), 0)"
    share = f"min({at} - {low}, 1)"
    return [(low, f"(1 - {share})"), (f"min({low} + ({n} != {m}), {n} - 1)", share)]


def _nearest(graph: Graph, old: Size, new: Size, scale: Any, i: str) -> Any:
    n, m = graph.text(old), graph.text(new)
    at = f"min(long(float({_ratio(graph, n, m, scale)} * {i})), {n} - 1)"
    return [(f"({m} == {n} ? {i} : {m} == 2 * {n} ? {i} / 2 : {at})", "1")]


@rule("upsample_linear1d upsample_bilinear2d upsample_trilinear3d")
def interpolate(graph: Graph, x: Value, sizes: Any, aligned: bool, *scales: Any) -> Any:
    """PyTorch's decomposition takes a difference, which makes a NaN of an infinity."""
    if not x.dtype.is_floating_point:
        raise Unsupported("an interpolation of integers")
    if sizes is None:
        scales = scales[0]
        sizes = [
            n * int(by) if by == int(by) else torch.sym_int(n * by)
            for n, by in zip(x.shape[2:], scales)
        ]

    def blend(x: Value, axis: int, size: Size, scale: Any, i: Index) -> str:
        sources = _linear(graph, x.shape[axis], size, scale, aligned, i[axis])
        return " + ".join(f"{weight} * {x.at(replace(i, axis, at))}" for at, weight in sources)

    for axis, size, scale in reversed(list(zip(range(2, x.rank), sizes, [*scales, None, None]))):
        element = functools.partial(blend, x, axis, size, scale)
        x = graph.define(replace(x.shape, axis, size), x.dtype, element)
    return x


def _sum_back(graph: Graph, x: Value, axis: int, size: Size, sources: Sources, near: str) -> Value:
    """`near` is a range of `k` that holds all the results which use the position {0}.
    With no sources, it holds only those."""

    def element(i: Index) -> str:
        own = x.at(replace(i, axis, "k"))
        terms = (f"({at} == {i[axis]} ? {weight} * {own} : 0)" for at, weight in sources("k"))
        return f"sum({near.format(i[axis])}: {' + '.join(terms) or own})"

    return graph.define(replace(x.shape, axis, size), x.dtype, element)


@rule({f"upsample_{kind}d_backward": _linear for kind in ("linear1", "bilinear2", "trilinear3")})
@rule({f"upsample_nearest{count}d_backward": _nearest for count in (1, 2, 3)})
def interpolate_back(
    kind: Any, graph: Graph, x: Value, _: Any, shape: list[Size], *more: Any
) -> Value:
    own, scales = more[: kind is _linear], more[kind is _linear :]
    for axis, scale in enumerate(scales, 2):
        n, m = graph.text(shape[axis]), graph.text(x.shape[axis])
        near = f"max(({{0}} - 2) * {m} / {n} - 2, 0) <= k < min(({{0}} + 3) * {m} / {n} + 3, {m})"
        sources = functools.partial(kind, graph, shape[axis], x.shape[axis], scale, *own)
        x = _sum_back(graph, x, axis, shape[axis], sources, near)
    return x


@rule({f"replication_pad{count}d_backward": count for count in (1, 2, 3)})
def replicate_back(count: int, graph: Graph, x: Value, like: Value, widths: list[Size]) -> Value:
    for axis, before in zip(range(x.rank - 1, -1, -1), map(graph.text, widths[: 2 * count : 2])):
        n, m = graph.text(like.shape[axis]), graph.text(x.shape[axis])
        low, high = (
            f"{{0}} == 0 ? 0 : {{0}} + {before}",
            f"{{0}} == {n} - 1 ? {m} : {{0}} + {before} + 1",
        )
        near = f"max({low}, 0) <= k < min({high}, {m})"
        x = _sum_back(graph, x, axis, like.shape[axis], lambda _: [], near)
    return x
