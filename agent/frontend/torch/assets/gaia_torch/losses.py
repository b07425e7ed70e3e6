"""The losses that PyTorch does not decompose well."""

from __future__ import annotations

import math
from typing import Any

from .graph import RULES, Graph, Index, Value, replace, rule
from .pointwise import apply
from .sizes import Unsupported, broadcast, require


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


@rule("nll_loss_backward nll_loss2d_backward")
def nll_loss_backward(graph: Graph, gradient: Value, x: Value, target: Value, *more: Any) -> Value:
    (weight, reduction, ignore_index, total), axis = more, min(x.rank - 1, 1)
    broadcast(target.shape, replace(x.shape, axis))
    graph.subscript(target, 0, x.shape[axis])

    def element(i: Index) -> str:
        rest = ["0", *replace(i, axis)]
        text = f"-{gradient.at(rest)} * {weight.at([i[axis]]) if weight else 1}"
        text += f" / {total.at(['0'])}" if reduction == 1 else ""
        counts = f"{target.at(rest)} == {i[axis]} && {i[axis]} != {graph.text(ignore_index)}"
        return f"{counts} ? {text} : 0"

    return graph.like(x, element)


@rule("smooth_l1_loss_backward")
def smooth_l1_backward(graph: Graph, gradient: Value, x: Value, target: Value, *more: Any) -> Value:
    (reduction, beta), gap = more, "({1} - {2})"
    count = math.prod(broadcast(x.shape, target.shape)) if reduction == 1 else 1
    slope = f"({gap} <= -{{3}} ? -1 : {gap} >= {{3}} ? 1 : {gap} / {{3}})"
    return apply(graph, slope + " * {0} / {4}", gradient, x, target, float(beta), count)


@rule("margin_ranking_loss")
def margin_ranking_loss(graph: Graph, a: Value, b: Value, sign: Value, *more: Any) -> Any:
    if not a.dtype.is_floating_point:
        raise Unsupported("a loss of integers")
    return _reduced(
        graph,
        RULES["relu"](graph, apply(graph, "{3} - {2} * ({0} - {1})", a, b, sign, more[0])),
        more[1],
    )


@rule("hinge_embedding_loss")
def hinge_embedding_loss(graph: Graph, x: Value, sign: Value, margin: float, reduction: int) -> Any:
    form = "({1} != 1 ? ({2} < {0} ? 0 : {2} - {0}) : 0) + ({1} != -1 ? {0} : 0)"
    return _reduced(graph, apply(graph, form, x, sign, margin), reduction)


def _reduced(graph: Graph, losses: Value, reduction: int) -> Any:
    return RULES[("mean", "sum")[reduction - 1]](graph, losses) if reduction else losses
