"""Products of matrices, attention, convolutions and pooling."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .graph import RULES, Graph, Index, Value, rule, type_name
from .pointwise import apply
from .sizes import Size, Unsupported, broadcast, expression_of, is_one, product, require
from .views import repeat_interleave, select, transpose, unsqueeze


def _operand(graph: Graph, x: Value) -> Value:
    """Rounds a computed operand to its 16-bit type, as PyTorch does, so that matrix units take it."""
    if x.dtype.itemsize != 2 or not x.root().temporary:
        return x
    return apply(graph, type_name(x.dtype) + "({0})", x)


@rule("matmul mm bmm mv dot linalg_matmul")
def matmul(graph: Graph, a: Value, b: Value) -> Any:
    if a.rank == 1:
        return select(graph, matmul(graph, unsqueeze(graph, a, 0), b), -2 if b.rank > 1 else -1, 0)
    if b.rank == 1:
        return select(graph, matmul(graph, a, unsqueeze(graph, b, 1)), -1, 0)
    require(a.shape[-1] == b.shape[-2])
    a, b = _operand(graph, a), _operand(graph, b)
    return graph.define(
        [*broadcast(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]], a.dtype,
        lambda i: graph.reduce("sum", a.shape[-1:], lambda k: f"{a.at([*i[:-1], *k])} * {b.at([*i[:-2], *k, i[-1]])}"),
    )  # fmt: skip


@rule("linear")
def linear(graph: Graph, x: Value, weight: Value, bias: Value | None = None) -> Any:
    result = matmul(graph, x, transpose(graph, weight))
    return apply(graph, "{0} + {1}", result, bias) if bias else result


@rule("bilinear")
def bilinear(graph: Graph, a: Value, b: Value, weight: Value, bias: Value | None = None) -> Any:
    result = einsum(graph, "...i,oij,...j->...o", [a, weight, b])
    return apply(graph, "{0} + {1}", result, bias) if bias else result


@rule("addmm baddbmm addmv")
def addmm(graph: Graph, c: Value, a: Value, b: Value, beta: Any = 1, alpha: Any = 1) -> Value:
    return apply(
        graph, "{0} * {1} + {2} * {3}" if beta else "{0} * {1}", alpha, matmul(graph, a, b), beta, c
    )


def _labels(term: str, rank: int) -> list[str]:
    before, dots, after = term.partition("...")
    hidden = rank - len(before) - len(after) if dots else 0
    return [*before, *(str(n) for n in range(-hidden, 0)), *after]


@rule("einsum")
def einsum(graph: Graph, equation: str, operands: list[Value], **_: Any) -> Value:
    """Contracts from left to right. The planner reorders a chain where that pays."""
    inputs, arrow, output = equation.replace(" ", "").partition("->")
    terms = [_labels(term, x.rank) for term, x in zip(inputs.split(","), operands)]
    sizes: dict[str, Size] = {}
    for term, x in zip(terms, operands):
        for label, size in zip(term, x.shape):
            sizes[label] = broadcast([sizes.get(label, 1)], [size])[0]
    if not arrow:
        output = "..." + "".join(sorted(c for c in sizes if c.isalpha() and inputs.count(c) == 1))
    wanted = _labels(output, len(output.replace(".", "")) + sum(not c.isalpha() for c in sizes))

    def contract(parts: list[tuple[list[str], Value]], kept: list[str]) -> Value:
        summed = [c for c in sizes if c not in kept and any(c in term for term, _ in parts)]
        parts = [(term, _operand(graph, x)) for term, x in parts]

        def body(at: dict[str, str]) -> str:
            return " * ".join(x.at([at[label] for label in term]) for term, x in parts)

        return graph.define(
            [sizes[label] for label in kept], operands[0].dtype,
            lambda i: graph.reduce("sum", [sizes[c] for c in summed], lambda k: body(dict(zip(kept + summed, [*i, *k])))),
        )  # fmt: skip

    parts = list(zip(terms, operands))
    while len(parts) > 2:
        needed = wanted + [label for term, _ in parts[2:] for label in term]
        kept = [c for c in sizes if c in needed and c in parts[0][0] + parts[1][0]]
        parts[:2] = [(kept, contract(parts[:2], kept))]
    return contract(parts, wanted)


@rule("scaled_dot_product_attention")
def attention(
    graph: Graph,
    query: Value,
    key: Value,
    value: Value,
    attn_mask: Value | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: Any = None,
    enable_gqa: bool = False,
) -> Any:
    if dropout_p:
        raise Unsupported("random dropout")
    graph.exact_on_nan = False
    if enable_gqa:
        require(query.shape[-3] % key.shape[-3] == 0)
        key, value = (
            repeat_interleave(graph, x, query.shape[-3] // x.shape[-3], -3) for x in (key, value)
        )
    factor = f"rsqrt({graph.text(query.shape[-1])})" if scale is None else graph.text(scale)
    scores = apply(graph, f"{{0}} * {factor}", matmul(graph, query, transpose(graph, key, -1, -2)))
    if attn_mask:
        form = "{1} != 0 ? {0} : -inf" if attn_mask.dtype == torch.bool else "{0} + {1}"
        scores = apply(graph, form, scores, attn_mask)
    require(value.shape[-2] == key.shape[-2])
    broadcast(scores.shape[:-2], value.shape[:-2])
    value, rows, keys = _operand(graph, value), scores.shape[:-1], graph.text(key.shape[-2])

    def over_keys(how: str, row: Index, term: Callable[[Index], str]) -> str:
        return f"{how}(j < {f'min({row[-1]} + 1, {keys})' if is_causal else keys}: {term([*row, 'j'])})"

    def weight(at: Index) -> str:
        return f"exp({scores.at(at)} - {top.at(at[:-1])})"

    # A row that the mask leaves empty gives zeros.
    floor, divisor = ("max(-3e38, {})", "({0} == 0 ? 1 : {0})") if attn_mask else ("{}", "{0}")
    top = graph.define(rows, query.dtype, lambda i: floor.format(over_keys("max", i, scores.at)))
    total = graph.define(rows, query.dtype, lambda i: over_keys("sum", i, weight))
    return graph.define(
        [*rows, value.shape[-1]], query.dtype,
        lambda i: over_keys("sum", i[:-1], lambda at: f"{weight(at)} * {value.at([*at[:-2], 'j', i[-1]])}")
        + " / " + divisor.format(total.at(i[:-1])),
    )  # fmt: skip


def _each(values: Any, count: int) -> list[Any]:
    given = list(values) if isinstance(values, (list, tuple)) else [values]
    return given * count if len(given) == 1 else given


class Window:
    """How a convolution or a pooling slides over the last axes of a value."""

    def __init__(
        self, graph: Graph, x: Value, size: list[Size], stride: Any, padding: Any, dilation: Any
    ) -> None:
        self.text, self.size, count = graph.text, size, len(size)
        self.extents = x.shape[-count:]
        self.stride, self.dilation = _each(stride, count), _each(dilation, count)
        self.spans = [d * (n - 1) + 1 for d, n in zip(self.dilation, size)]
        self.before = self.after = _each(0 if isinstance(padding, str) else padding, count)
        if padding == "same":
            self.before, self.after = (
                [(n - 1) // 2 for n in self.spans],
                [n // 2 for n in self.spans],
            )
        self.ragged = False

    def result(self, ceil_mode: bool = False) -> list[Size]:
        shape = []
        self.ragged = ceil_mode
        for n, span, step, before, after in zip(
            self.extents, self.spans, self.stride, self.before, self.after
        ):
            room = n + before + after - span + (step - 1 if ceil_mode else 0)
            require(room >= 0)
            shape.append(
                (torch.sym_min(room, n + before - 1) if ceil_mode and step > span - after else room)
                // step
                + 1
            )
        return shape

    def places(self, index: Index, k: Index) -> list[str]:
        return [
            f"({i} * {self.text(step)} + {j} * {self.text(gap)} - {self.text(before)})"
            for i, j, step, gap, before in zip(
                index[-len(k) :], k, self.stride, self.dilation, self.before
            )
        ]

    def guard(self, places: Index, inside: str, outside: str) -> str:
        tests = [
            f"{at} >= 0 && {at} < {self.text(n)}"
            for at, n, after in zip(places, self.extents, self.after)
            if self.ragged or expression_of(after) != 0
        ]
        return f"({' && '.join(tests)} ? {inside} : {outside})" if tests else inside


def _add_bias(graph: Graph, result: Value, bias: Value | None) -> Value:
    return (
        graph.define(result.shape, result.dtype, lambda i: f"{result.at(i)} + {bias.at([i[1]])}")
        if bias
        else result
    )


def _batched(convolve: Callable[..., Value]) -> Callable[..., Any]:
    @functools.wraps(convolve)
    def wrapper(graph: Graph, x: Value, weight: Value, *args: Any, **options: Any) -> Any:
        x, weight = _operand(graph, x), _operand(graph, weight)
        graph.exact_on_nan = False
        if x.rank == weight.rank:
            return convolve(graph, x, weight, *args, **options)
        return select(
            graph, convolve(graph, unsqueeze(graph, x, 0), weight, *args, **options), 0, 0
        )

    return wrapper


@rule("conv1d conv2d conv3d")
@_batched
def convolution(
    graph: Graph,
    x: Value,
    weight: Value,
    bias: Value | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Value:
    require(x.shape[1] == weight.shape[1] * groups)
    window = Window(graph, x, weight.shape[2:], stride, padding, dilation)
    inputs, outputs = graph.text(weight.shape[1]), graph.text(weight.shape[0] // groups)

    def term(i: Index, k: Index) -> str:
        channel = k[0] if groups == 1 else f"({i[1]} / {outputs} * {inputs} + {k[0]})"
        places = window.places(i, k[1:])
        return (
            f"{window.guard(places, x.at([i[0], channel, *places]), '0')} * {weight.at([i[1], *k])}"
        )

    shape = [x.shape[0], weight.shape[0], *window.result()]
    return _add_bias(
        graph,
        graph.define(
            shape, x.dtype, lambda i: graph.reduce("sum", weight.shape[1:], lambda k: term(i, k))
        ),
        bias,
    )


@rule("conv_transpose1d conv_transpose2d conv_transpose3d")
@_batched
def transposed_convolution(
    graph: Graph,
    x: Value,
    weight: Value,
    bias: Value | None = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
) -> Value:
    require(x.shape[1] == weight.shape[0])
    w = Window(graph, x, weight.shape[2:], stride, padding, dilation)
    extra, each = _each(output_padding, len(w.size)), weight.shape[0] // groups
    shape = [
        (n - 1) * s - 2 * p + span + e
        for n, s, p, span, e in zip(w.extents, w.stride, w.before, w.spans, extra)
    ]
    require(all(n >= 1 for n in shape))
    outputs = graph.text(weight.shape[1])

    def term(i: Index, k: Index) -> str:
        channel = k[0] if groups == 1 else f"({i[1]} / {outputs} * {graph.text(each)} + {k[0]})"
        spots = [
            f"({o} + {p} - {j} * {d})" for o, j, p, d in zip(i[2:], k[1:], w.before, w.dilation)
        ]
        inside = " && ".join(
            f"{at} >= 0 && {at} % {s} == 0 && {at} < {graph.text(n * s)}"
            for at, s, n in zip(spots, w.stride, w.extents)
        )
        source = x.at([i[0], channel, *(f"({at} / {s})" for at, s in zip(spots, w.stride))])
        return (
            f"({inside} ? {source} : 0) * {weight.at([channel, f'({i[1]} % {outputs})', *k[1:]])}"
        )

    result = graph.define(
        [x.shape[0], weight.shape[1] * groups, *shape], x.dtype,
        lambda i: graph.reduce("sum", [each, *w.size], lambda k: term(i, k)),
    )  # fmt: skip
    return _add_bias(graph, result, bias)


@rule("convolution")
def any_convolution(
    graph: Graph,
    x: Value,
    weight: Value,
    bias: Value | None,
    stride: Any,
    padding: Any,
    dilation: Any,
    transposed: bool,
    output_padding: Any,
    groups: int,
) -> Any:
    if transposed:
        return transposed_convolution(
            graph, x, weight, bias, stride, padding, output_padding, groups, dilation
        )
    return convolution(graph, x, weight, bias, stride, padding, dilation, groups)


def _pool(
    graph: Graph, x: Value, window: Window, index: Index, how: str, form: str, outside: str
) -> str:
    def term(k: Index) -> str:
        places = window.places(index, k)
        return window.guard(places, form.format(x.at([*index[: -len(k)], *places])), outside)

    return graph.reduce(how, window.size, term)


def max_pool(
    count: int,
    graph: Graph,
    x: Value,
    size: Any,
    stride: Any = (),
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
) -> Value:
    window = Window(graph, x, _each(size, count), stride or size, padding, dilation)
    return graph.define(
        x.shape[:-count] + window.result(ceil_mode), x.dtype,
        lambda i: _pool(graph, x, window, i, "max", "{}", "-inf") + " + " + _pool(graph, x, window, i, "sum", "(isnan({}) ? nan : 0)", "0"),
    )  # fmt: skip


def avg_pool(
    count: int,
    graph: Graph,
    x: Value,
    size: Any,
    stride: Any = (),
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Value:
    window = Window(graph, x, _each(size, count), stride or size, padding, 1)

    def divisor(index: Index) -> str:
        if divisor_override or (count_include_pad and not ceil_mode):
            return graph.text(divisor_override or product(window.size))
        margins = window.before if count_include_pad else [0] * count
        return " * ".join(
            f"(min({at} + {graph.text(size)}, {graph.text(n + margin)}) - max({at}, -{margin}))"
            for at, size, n, margin in zip(
                window.places(index, ["0"] * count), window.size, window.extents, margins
            )
        )

    shape = x.shape[:-count] + window.result(ceil_mode)
    return graph.define(
        shape, x.dtype, lambda i: f"{_pool(graph, x, window, i, 'sum', '{}', '0')} / ({divisor(i)})"
    )


def adaptive_pool(how: str, count: int, graph: Graph, x: Value, size: Sequence[Size]) -> Any:
    size = _each(size, count)

    def element(index: Index) -> str:
        ranges, lengths = [], []
        for axis, (i, old, new) in enumerate(zip(index[-count:], x.shape[-count:], size)):
            n, m = graph.text(old), graph.text(new)
            low, high = (
                ("0", n)
                if is_one(new)
                else (f"{i} * {n} / {m}", f"(({i} + 1) * {n} + {m} - 1) / {m}")
            )
            ranges.append(f"{low} <= k{axis} < {high}")
            lengths.append(f"({high} - {low})")
        over, term = ", ".join(ranges), x.at([*index[:-count], *(f"k{a}" for a in range(count))])
        if how == "max":
            return f"max({over}: {term}) + sum({over}: isnan({term}) ? nan : 0)"
        return f"sum({over}: {term}) / ({' * '.join(lengths)})"

    result = graph.define([*x.shape[:-count], *size], x.dtype, element)
    return (result, Value(result.shape, torch.int64, _no_positions)) if how == "max" else result


def _no_positions(_: Index) -> str:
    raise Unsupported("the positions of an adaptive pooling's maxima")


for _count in (1, 2, 3):
    RULES[f"max_pool{_count}d"] = functools.partial(max_pool, _count)
    RULES[f"avg_pool{_count}d"] = functools.partial(avg_pool, _count)
    RULES[f"adaptive_avg_pool{_count}d"] = functools.partial(adaptive_pool, "sum", _count)
    RULES[f"adaptive_max_pool{_count}d"] = functools.partial(adaptive_pool, "max", _count)
