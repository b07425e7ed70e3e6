"""Reductions, softmax and normalisations."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch

from .graph import RULES, Element, Graph, Index, Value, convert, rule
from .pointwise import apply, common_type, to
from .sizes import Size, Unsupported, expression_of, require
from .views import flatten, reshape, unsqueeze

Axes = list[int]


def _axes(x: Value, dim: Any) -> Axes:
    dims = [dim] if isinstance(dim, int) else dim or range(x.rank)
    return sorted({x.axis(d) for d in dims}) if x.rank else []


def fold(
    graph: Graph, x: Value, axes: Axes, how: str, term: Element, then: str = "{}", dtype: Any = None
) -> Value:
    """Reduces over some axes, which stay with length 1. `then` is applied to the result."""

    def element(index: Index) -> str:
        def body(k: Index) -> str:
            return term([k[axes.index(a)] if a in axes else i for a, i in enumerate(index)])

        return then.format(graph.reduce(how, [x.shape[axis] for axis in axes], body))

    shape = [1 if a in axes else n for a, n in enumerate(x.shape)]
    return graph.define(shape, dtype or x.dtype, element)


def _drop(graph: Graph, x: Value, axes: Axes, keepdim: bool) -> Any:
    return x if keepdim else reshape(graph, x, [n for a, n in enumerate(x.shape) if a not in axes])


def _count(x: Value, axes: Axes) -> Size:
    return math.prod(x.shape[axis] for axis in axes)


def accumulator(x: Value, dtype: torch.dtype | None) -> torch.dtype:
    return dtype or (x.dtype if x.dtype.is_floating_point else torch.int64)


@rule({"sum": ("sum", "{0}"), "mean": ("sum", "{0} / {1}"), "prod": ("prod", "{0}")})
def _arithmetic(
    kind: tuple[str, str],
    graph: Graph,
    x: Value,
    dim: Any = None,
    keep: bool = False,
    dtype: Any = None,
) -> Any:
    axes, dtype = _axes(x, dim), accumulator(x, dtype)
    then = kind[1].format("{}", graph.text(_count(x, axes)))
    folded = fold(graph, x, axes, kind[0], lambda i: convert(x.at(i), x.dtype, dtype), then, dtype)
    return _drop(graph, folded, axes, keep)


@rule({"any": ("!=", "{} > 0"), "all": ("==", "{} == 0")})
def _logical(kind: Any, graph: Graph, x: Value, dim: Any = None, keep: bool = False) -> Any:
    axes, dtype = (
        [] if dim == [] else _axes(x, dim),
        torch.uint8 if x.dtype == torch.uint8 else torch.bool,
    )
    folded = fold(graph, x, axes, "sum", lambda i: f"{x.at(i)} {kind[0]} 0", kind[1], dtype)
    return _drop(graph, folded, axes, keep)


def _extreme(graph: Graph, x: Value, axes: Axes, how: str) -> Value:
    if any(graph.selections.find(x.shape[axis]) for axis in axes):
        raise Unsupported("an extreme of a selection, which may be empty")
    best = fold(graph, x, axes, how, x.at)
    if not x.dtype.is_floating_point:
        return best
    spoilt = fold(graph, x, axes, "sum", lambda i: f"{x.at(i)} != {x.at(i)} ? nan : 0")
    return apply(graph, "{0} + {1}", best, spoilt)


@rule({"amax": "max", "amin": "min"})
def _values(how: str, graph: Graph, x: Value, dim: Any, keep: bool) -> Any:
    return _drop(graph, _extreme(graph, x, _axes(x, dim), how), _axes(x, dim), keep)


@rule({"argmax": "max", "argmin": "min"})
def _positions(how: str, graph: Graph, x: Value, dim: int | None, keep: bool) -> Any:
    """The first position of the extreme value, or of a NaN."""
    dim = dim if x.rank else None
    rank, x, axis = x.rank, flatten(graph, x) if dim is None else x, x.axis(dim or 0)
    best, end = _extreme(graph, x, [axis], how), graph.text(x.shape[axis] - 1)

    def term(i: Index) -> str:
        return f"{x.at(i)} == {best.at(i)} || {x.at(i)} != {x.at(i)} ? {i[axis]} : {end}"

    found = fold(graph, x, [axis], "min", term, dtype=torch.int64)
    if dim is None:
        return reshape(graph, found, [1] * (rank if keep else 0))
    return _drop(graph, found, [axis], keep)


@rule({"max": "max", "min": "min"})
def _either(how: str, graph: Graph, x: Value, dim: Any = None, keep: bool = False) -> Any:
    if isinstance(dim, Value):
        return RULES[f"{how}imum"](graph, x, dim)
    best = _values(how, graph, x, dim, keep)
    return best if dim is None else (best, _positions(how, graph, x, dim, keep))


def _moments(graph: Graph, x: Value, axes: Axes, correction: Any, then: str) -> tuple[Value, Value]:
    """The mean, and `then` of the variance."""
    count = graph.text(_count(x, axes))
    mean = fold(graph, x, axes, "sum", x.at, f"{{}} / {count}")
    divisor = f"max({count} - {graph.text(correction)}, 0)" if correction else count
    then = then.format(f"{{}} / {divisor}")
    return mean, fold(graph, x, axes, "sum", lambda i: f"pow({x.at(i)} - {mean.at(i)}, 2)", then)


@rule({name: name for name in ("var", "std", "var_mean", "std_mean")})
def _deviation(name: str, graph: Graph, x: Value, *args: Any, **options: Any) -> Any:
    args = (None, *args) if isinstance(args[0], bool) else args
    given = dict(zip(("dim", "unbiased", "keepdim"), args)) | options
    axes, correction = _axes(x, given["dim"]), given.get("correction")
    correction = int(given.get("unbiased", True)) if correction is None else correction
    graph.conditions.append(expression_of(_count(x, axes)) > correction)
    moments = _moments(graph, x, axes, correction, "sqrt({})" if "std" in name else "{}")
    mean, spread = (_drop(graph, part, axes, given.get("keepdim", False)) for part in moments)
    return (spread, mean) if "mean" in name else spread


@rule("linalg_vector_norm")
def vector_norm(graph: Graph, x: Value, ord: Any, dim: Any, keep: bool, dtype: Any = None) -> Any:
    forms = {
        0: ("sum", "real({} != 0)", "{}"), 1: ("sum", "abs({})", "{}"), 2: ("sum", "pow({}, 2)", "sqrt({})"),
    }  # fmt: skip
    if math.isinf(ord):
        sizes = to(graph, apply(graph, "abs({0})", x), dtype)
        return _values("max" if ord > 0 else "min", graph, sizes, dim, keep)
    how, term, then = forms.get(ord) or ("sum", f"pow(abs({{}}), {ord})", f"pow({{}}, {1 / ord})")
    folded = fold(graph, x, _axes(x, dim), how, lambda i: term.format(x.at(i)), then, dtype)
    return _drop(graph, folded, _axes(x, dim), keep)


@rule("cdist _cdist_forward")
def distances(graph: Graph, a: Value, b: Value, p: float, _: Any) -> Any:
    differences = apply(graph, "{0} - {1}", unsqueeze(graph, a, -2), unsqueeze(graph, b, -3))
    return vector_norm(graph, differences, p, -1, False)


def _exponentials(graph: Graph, x: Value, axes: Axes, then: str) -> tuple[Value, Value]:
    top = fold(graph, x, axes, "max", x.at)
    return top, fold(graph, x, axes, "sum", lambda i: f"exp({x.at(i)} - {top.at(i)})", then)


@rule({"softmax": False, "_softmax": False, "log_softmax": True, "_log_softmax": True})
def softmax(log: bool, graph: Graph, x: Value, dim: int, dtype: Any) -> Value:
    x = to(graph, x, dtype)
    form, then = ("{0} - {1} - {2}", "log({})") if log else ("exp({0} - {1}) / {2}", "{}")
    return apply(graph, form, x, *_exponentials(graph, x, _axes(x, dim), then))


@rule("_softmax_backward_data")
def softmax_backward(graph: Graph, gradient: Value, y: Value, dim: int, dtype: Any) -> Value:
    terms = apply(graph, "{0} * {1}", gradient, y)
    shared = fold(graph, terms, _axes(terms, dim), "sum", terms.at)
    return apply(graph, "{0} * ({1} - {2})", y, gradient, shared, dtype=dtype)


@rule("multi_margin_loss multilabel_margin_loss_forward _pdist_forward pdist")
def _badly_decomposed(*_: Any, **__: Any) -> Any:
    raise Unsupported("an operation whose decomposition differs from it on NaNs or infinities")


@rule("logsumexp")
def logsumexp(graph: Graph, x: Value, dim: Any, keep: bool) -> Any:
    """An infinite top is taken as 0, so that the sum alone decides between infinities and a NaN."""
    axes, x = _axes(x, dim), to(graph, x, common_type(x, 0.0))
    top = fold(graph, x, axes, "max", x.at)
    top = apply(graph, "abs({0}) == inf ? 0 : {0}", top)
    total = fold(graph, x, axes, "sum", lambda i: f"exp({x.at(i)} - {top.at(i)})", "log({})")
    return _drop(graph, apply(graph, "{0} + {1}", top, total), axes, keep)


def _scale(graph: Graph, form: str, operands: list[Any], weight: Any, bias: Any) -> Value:
    """Applies a form, then the weight and the bias, where there are any."""
    for symbol, value in (("*", weight), ("+", bias)):
        if value:
            form, operands = f"{form} {symbol} {{{len(operands)}}}", [*operands, value]
    return apply(graph, form, *operands, dtype=operands[0].dtype)


def _normalise(
    graph: Graph, x: Value, axes: Axes, weight: Any, bias: Any, eps: float
) -> tuple[Value, ...]:
    """The result, the mean and the inverse of the deviation."""
    mean, scale = _moments(graph, x, axes, 0, f"rsqrt({{}} + {graph.text(eps)})")
    return _scale(graph, "({0} - {1}) * {2}", [x, mean, scale], weight, bias), mean, scale


def _last_axes(x: Value, shape: Sequence[Size]) -> Axes:
    require(all(a == b for a, b in zip(x.shape[::-1], shape[::-1])))
    return list(range(x.rank - len(shape), x.rank))


@rule("layer_norm")
def layer_norm(graph: Graph, x: Value, shape: list[Size], *more: Any) -> Value:
    weight, bias, eps = more[:3]
    return _normalise(graph, x, _last_axes(x, shape), weight, bias, eps)[0]


@rule("rms_norm")
def rms_norm(graph: Graph, x: Value, shape: list[Size], weight: Any, eps: float | None) -> Value:
    eps = torch.finfo(torch.promote_types(x.dtype, torch.float32)).eps if eps is None else eps
    then = f"rsqrt({{}} / {graph.text(math.prod(shape))} + {graph.text(eps)})"
    scale = fold(graph, x, _last_axes(x, shape), "sum", lambda i: f"pow({x.at(i)}, 2)", then)
    return _scale(graph, "{0} * {1}", [x, scale], weight, None)


def _by_channel(graph: Graph, x: Value, value: Value | None, channels: list[Size]) -> Any:
    if value:
        require(value.shape[0] == x.shape[1])
    return value and reshape(graph, value, channels + [1] * (x.rank - 2))


@rule("native_group_norm")
def native_group_norm(graph: Graph, x: Value, weight: Any, bias: Any, *more: Any) -> Any:
    groups, eps = more[-2:]
    channels = [groups, x.shape[1] // groups]
    weight, bias = (_by_channel(graph, x, value, channels) for value in (weight, bias))
    grouped = reshape(graph, x, [x.shape[0], *channels, *x.shape[2:]])
    result, *moments = _normalise(graph, grouped, list(range(2, grouped.rank)), weight, bias, eps)
    return reshape(graph, result, x.shape), *(reshape(graph, m, m.shape[:2]) for m in moments)


@rule("group_norm")
def group_norm(graph: Graph, x: Value, groups: int, weight: Any, bias: Any, *more: Any) -> Any:
    return native_group_norm(graph, x, weight, bias, groups, more[0])[0]


@rule({"batch_norm": [0], "instance_norm": []})
def _channel_norm(first_axes: Axes, graph: Graph, x: Value, *more: Any) -> Value:
    weight, bias, mean, variance = (_by_channel(graph, x, one, x.shape[1:2]) for one in more[:4])
    own_statistics, _, eps = more[4:7]
    if own_statistics and mean:
        raise Unsupported("a normalisation that updates its running statistics")
    if own_statistics:
        return _normalise(graph, x, first_axes + list(range(2, x.rank)), weight, bias, eps)[0]
    return _scale(graph, "({0} - {1}) * rsqrt({2} + {3})", [x, mean, variance, eps], weight, bias)
