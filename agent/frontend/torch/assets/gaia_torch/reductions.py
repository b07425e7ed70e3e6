"""Reductions, softmax and normalisations."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .graph import RULES, Element, Graph, Index, Value, convert, replace, rule
from .pointwise import apply, to
from .sizes import Size, Unsupported, expression_of, product, require
from .views import flatten, reshape, unsqueeze


def _axes(x: Value, dim: Any) -> list[int]:
    dims = [dim] if isinstance(dim, int) else dim or range(x.rank)
    return sorted({x.axis(d) for d in dims}) if x.rank else []


def fold(
    graph: Graph,
    x: Value,
    axes: list[int],
    how: str,
    term: Element | None = None,
    dtype: torch.dtype | None = None,
    then: str = "{}",
) -> Value:
    """Reduces over some axes, which stay with length 1. `then` is applied to the result."""

    def element(index: Index) -> str:
        def body(k: Index) -> str:
            return (term or x.at)(
                [k[axes.index(a)] if a in axes else i for a, i in enumerate(index)]
            )

        return then.format(graph.reduce(how, [x.shape[axis] for axis in axes], body))

    return graph.define(
        [1 if a in axes else n for a, n in enumerate(x.shape)], dtype or x.dtype, element
    )


def _drop(graph: Graph, x: Value, axes: list[int], keepdim: bool) -> Any:
    return x if keepdim else reshape(graph, x, [n for a, n in enumerate(x.shape) if a not in axes])


def _count(x: Value, axes: list[int]) -> Size:
    return product(x.shape[axis] for axis in axes)


def _accumulator(x: Value, dtype: torch.dtype | None) -> torch.dtype:
    return dtype or (x.dtype if x.dtype.is_floating_point else torch.int64)


def _arithmetic(how: str, averages: bool) -> Callable[..., Any]:
    def reduce(
        graph: Graph,
        x: Value,
        dim: Any = None,
        keepdim: bool = False,
        dtype: torch.dtype | None = None,
    ) -> Any:
        axes, result = _axes(x, dim), _accumulator(x, dtype)
        then = f"{{}} / {graph.text(_count(x, axes))}" if averages else "{}"
        folded = fold(
            graph, x, axes, how, lambda i: convert(x.at(i), x.dtype, result), result, then
        )
        return _drop(graph, folded, axes, keepdim)

    return reduce


def _logical(how: str) -> Callable[..., Any]:
    def reduce(graph: Graph, x: Value, dim: Any = None, keepdim: bool = False) -> Any:
        folded = fold(graph, x, _axes(x, dim), how, lambda i: f"{x.at(i)} != 0", torch.bool)
        return _drop(graph, folded, _axes(x, dim), keepdim)

    return reduce


def _extreme(graph: Graph, x: Value, axes: list[int], how: str) -> Value:
    best = fold(graph, x, axes, how)
    if not x.dtype.is_floating_point:
        return best
    spoilt = fold(graph, x, axes, "sum", lambda i: f"{x.at(i)} != {x.at(i)} ? nan : 0")
    return apply(graph, "{0} + {1}", best, spoilt)


def _position(graph: Graph, x: Value, axis: int, how: str) -> Value:
    """The first position of the extreme value, or of a NaN."""
    best, end = _extreme(graph, x, [axis], how), graph.text(x.shape[axis] - 1)
    return fold(
        graph, x, [axis], "min",
        lambda i: f"{x.at(i)} == {best.at(i)} || {x.at(i)} != {x.at(i)} ? {i[axis]} : {end}", torch.int64,
    )  # fmt: skip


def _register_extreme(how: str) -> None:
    def values(graph: Graph, x: Value, dim: Any = None, keepdim: bool = False) -> Any:
        return _drop(graph, _extreme(graph, x, _axes(x, dim), how), _axes(x, dim), keepdim)

    def positions(graph: Graph, x: Value, dim: int | None = None, keepdim: bool = False) -> Any:
        if dim is None:
            found = _position(graph, flatten(graph, x), 0, how)
            return reshape(graph, found, [1] * (x.rank if keepdim else 0))
        return _drop(graph, _position(graph, x, x.axis(dim), how), [x.axis(dim)], keepdim)

    def either(graph: Graph, x: Value, dim: Any = None, keepdim: bool = False) -> Any:
        if isinstance(dim, Value):
            return RULES[f"{how}imum"](graph, x, dim)
        best = values(graph, x, dim, keepdim)
        return best if dim is None else (best, positions(graph, x, dim, keepdim))

    RULES.update({f"a{how}": values, f"arg{how}": positions, how: either})


_register_extreme("max")
_register_extreme("min")
RULES.update(
    sum=_arithmetic("sum", False), mean=_arithmetic("sum", True), prod=_arithmetic("prod", False)
)
RULES.update(any=_logical("max"), all=_logical("min"))


def _moments(
    graph: Graph, x: Value, axes: list[int], correction: Any, then: str
) -> tuple[Value, Value]:
    """The mean, and `then` of the variance."""
    count = graph.text(_count(x, axes))
    mean = fold(graph, x, axes, "sum", then=f"{{}} / {count}")
    divisor = f"max({count} - {graph.text(correction)}, 0)" if correction else count
    spread = fold(
        graph,
        x,
        axes,
        "sum",
        lambda i: f"pow({x.at(i)} - {mean.at(i)}, 2)",
        then=then.format(f"{{}} / {divisor}"),
    )
    return mean, spread


def _deviation(then: str, with_mean: bool) -> Callable[..., Any]:
    def reduce(
        graph: Graph,
        x: Value,
        dim: Any = None,
        unbiased: bool = True,
        keepdim: bool = False,
        correction: Any = None,
    ) -> Any:
        dim, unbiased = (None, dim) if isinstance(dim, bool) else (dim, unbiased)
        axes = _axes(x, dim)
        correction = int(unbiased) if correction is None else correction
        graph.conditions.append(expression_of(_count(x, axes)) > correction)
        mean, spread = (
            _drop(graph, part, axes, keepdim) for part in _moments(graph, x, axes, correction, then)
        )
        return (spread, mean) if with_mean else spread

    return reduce


RULES.update(var=_deviation("{}", False), std=_deviation("sqrt({})", False))
RULES.update(var_mean=_deviation("{}", True), std_mean=_deviation("sqrt({})", True))


@rule("linalg_vector_norm")
def vector_norm(
    graph: Graph,
    x: Value,
    ord: Any = 2,
    dim: Any = None,
    keepdim: bool = False,
    dtype: torch.dtype | None = None,
) -> Any:
    forms = {
        0: ("sum", "real({} != 0)", "{}"), 1: ("sum", "abs({})", "{}"), 2: ("sum", "pow({}, 2)", "sqrt({})"),
        float("inf"): ("max", "abs({})", "{}"), float("-inf"): ("min", "abs({})", "{}"),
    }  # fmt: skip
    how, term, then = forms.get(ord) or ("sum", f"pow(abs({{}}), {ord})", f"pow({{}}, {1 / ord})")
    return _drop(
        graph,
        fold(graph, x, _axes(x, dim), how, lambda i: term.format(x.at(i)), dtype, then),
        _axes(x, dim),
        keepdim,
    )


@rule("cdist")
def distances(graph: Graph, a: Value, b: Value, p: float = 2, compute_mode: Any = None) -> Any:
    differences = apply(graph, "{0} - {1}", unsqueeze(graph, a, -2), unsqueeze(graph, b, -3))
    return vector_norm(graph, differences, p, -1)


def _exponentials(graph: Graph, x: Value, axes: list[int], then: str) -> tuple[Value, Value]:
    top = fold(graph, x, axes, "max")
    return top, fold(graph, x, axes, "sum", lambda i: f"exp({x.at(i)} - {top.at(i)})", then=then)


@rule("softmax _softmax")
def softmax(graph: Graph, x: Value, dim: int, dtype: Any = None) -> Value:
    x = to(graph, x, dtype)
    return apply(graph, "exp({0} - {1}) / {2}", x, *_exponentials(graph, x, _axes(x, dim), "{}"))


@rule("log_softmax _log_softmax")
def log_softmax(graph: Graph, x: Value, dim: int, dtype: Any = None) -> Value:
    x = to(graph, x, dtype)
    return apply(graph, "{0} - {1} - {2}", x, *_exponentials(graph, x, _axes(x, dim), "log({})"))


@rule("logsumexp")
def logsumexp(graph: Graph, x: Value, dim: Any, keepdim: bool = False) -> Any:
    result = apply(
        graph,
        "abs({0}) == inf ? {0} : {0} + {1}",
        *_exponentials(graph, x, _axes(x, dim), "log({})"),
    )
    return _drop(graph, result, _axes(x, dim), keepdim)


def _scan(how: str) -> Callable[..., Any]:
    def scan(graph: Graph, x: Value, dim: int, dtype: torch.dtype | None = None) -> Value:
        axis, result = x.axis(dim), _accumulator(x, dtype)
        return graph.define(
            x.shape, result,
            lambda i: f"{how}(k <= {i[axis]}: {convert(x.at(replace(i, axis, 'k')), x.dtype, result)})",
        )  # fmt: skip

    return scan


RULES.update(cumsum=_scan("sum"), cumprod=_scan("prod"))


def _scale(
    graph: Graph, form: str, operands: list[Any], weight: Value | None, bias: Value | None
) -> Value:
    """Applies a form, then the weight and the bias, where there are any."""
    for symbol, value in (("*", weight), ("+", bias)):
        if value:
            form, operands = f"{form} {symbol} {{{len(operands)}}}", [*operands, value]
    return apply(graph, form, *operands, dtype=operands[0].dtype)


def _normalise(
    graph: Graph, x: Value, axes: list[int], weight: Value | None, bias: Value | None, eps: float
) -> Value:
    mean, scale = _moments(graph, x, axes, 0, f"rsqrt({{}} + {graph.text(eps)})")
    return _scale(graph, "({0} - {1}) * {2}", [x, mean, scale], weight, bias)


def _last_axes(x: Value, shape: Sequence[Size]) -> list[int]:
    require(all(a == b for a, b in zip(x.shape[::-1], shape[::-1])))
    return list(range(x.rank - len(shape), x.rank))


@rule("layer_norm")
def layer_norm(
    graph: Graph,
    x: Value,
    shape: list[Size],
    weight: Value | None = None,
    bias: Value | None = None,
    eps: float = 1e-5,
    *_: Any,
) -> Value:
    return _normalise(graph, x, _last_axes(x, shape), weight, bias, eps)


@rule("rms_norm")
def rms_norm(
    graph: Graph, x: Value, shape: list[Size], weight: Value | None = None, eps: float | None = None
) -> Value:
    eps = torch.finfo(torch.promote_types(x.dtype, torch.float32)).eps if eps is None else eps
    then = f"rsqrt({{}} / {graph.text(product(shape))} + {graph.text(eps)})"
    scale = fold(graph, x, _last_axes(x, shape), "sum", lambda i: f"pow({x.at(i)}, 2)", then=then)
    return _scale(graph, "{0} * {1}", [x, scale], weight, None)


def _by_channel(
    graph: Graph, x: Value, value: Value | None, channels: list[Size] | None = None
) -> Any:
    if value:
        require(value.shape[0] == x.shape[1])
    return value and reshape(graph, value, (channels or x.shape[1:2]) + [1] * (x.rank - 2))


@rule("group_norm")
def group_norm(
    graph: Graph,
    x: Value,
    groups: int,
    weight: Value | None = None,
    bias: Value | None = None,
    eps: float = 1e-5,
    *_: Any,
) -> Any:
    channels = [groups, x.shape[1] // groups]
    weight, bias = (_by_channel(graph, x, value, channels) for value in (weight, bias))
    grouped = reshape(graph, x, [x.shape[0], *channels, *x.shape[2:]])
    return reshape(
        graph, _normalise(graph, grouped, list(range(2, grouped.rank)), weight, bias, eps), x.shape
    )


def _channel_norm(first_axes: list[int]) -> Callable[..., Any]:
    def normalise(graph: Graph, x: Value, *arguments: Any) -> Value:
        weight, bias, mean, variance = (_by_channel(graph, x, value) for value in arguments[:4])
        own_statistics, _, eps = arguments[4:7]
        if own_statistics and mean:
            raise Unsupported("a normalisation that updates its running statistics")
        if own_statistics:
            return _normalise(graph, x, first_axes + list(range(2, x.rank)), weight, bias, eps)
        return _scale(
            graph, "({0} - {1}) * rsqrt({2} + {3})", [x, mean, variance, eps], weight, bias
        )

    return normalise


RULES.update(batch_norm=_channel_norm([0]), instance_norm=_channel_norm([]))
