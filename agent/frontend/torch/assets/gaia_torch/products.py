"""Products of matrices, attention, convolutions and pooling."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .graph import Graph, Index, Value, replace, rule, type_name
from .pointwise import apply
from .sizes import Size, Unsupported, broadcast, expression_of, is_one, require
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
def linear(graph: Graph, x: Value, weight: Value, bias: Value | None) -> Any:
    result = matmul(graph, x, transpose(graph, weight))
    return apply(graph, "{0} + {1}", result, bias) if bias else result


@rule("bilinear")
def bilinear(graph: Graph, a: Value, b: Value, weight: Value, bias: Value | None) -> Any:
    result = einsum(graph, "...i,oij,...j->...o", [a, weight, b])
    return apply(graph, "{0} + {1}", result, bias) if bias else result


@rule("addmm baddbmm addmv")
def addmm(graph: Graph, c: Value, a: Value, b: Value, beta: Any = 1, alpha: Any = 1) -> Value:
    form = "{0} * {1} + {2} * {3}" if beta else "{0} * {1}"
    return apply(graph, form, alpha, matmul(graph, a, b), beta, c)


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
    graph: Graph, query: Value, key: Value, value: Value, *more: Any, **options: Any
) -> Any:
    mask, dropout, is_causal = more
    if dropout:
        raise Unsupported("random dropout")
    graph.exact_on_nan = False
    if options.get("enable_gqa"):
        require(query.shape[-3] % key.shape[-3] == 0)
        key, value = (
            repeat_interleave(graph, x, query.shape[-3] // x.shape[-3], -3) for x in (key, value)
        )
    scale = options.get("scale")
    factor = f"rsqrt({graph.text(query.shape[-1])})" if scale is None else graph.text(scale)
    scores = apply(graph, f"{{0}} * {factor}", matmul(graph, query, transpose(graph, key, -1, -2)))
    if mask:
        form = "{1} != 0 ? {0} : -inf" if mask.dtype == torch.bool else "{0} + {1}"
        scores = apply(graph, form, scores, mask)
    require(value.shape[-2] == key.shape[-2])
    broadcast(scores.shape[:-2], value.shape[:-2])
    value, rows, keys = _operand(graph, value), scores.shape[:-1], graph.text(key.shape[-2])

    def over_keys(how: str, row: Index, term: Callable[[Index], str]) -> str:
        return f"{how}(j < {f'min({row[-1]} + 1, {keys})' if is_causal else keys}: {term([*row, 'j'])})"

    def weight(at: Index) -> str:
        return f"exp({scores.at(at)} - {top.at(at[:-1])})"

    # A row that the mask leaves empty gives zeros.
    floor, divisor = ("max(-3e38, {})", "({0} == 0 ? 1 : {0})") if mask else ("{}", "{0}")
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

    def __init__(self, graph: Graph, x: Value, size: list[Size], *steps: Any) -> None:
        """`steps` are the stride, the padding and the dilation."""
        self.graph, self.x, self.size, self.extents = graph, x, size, x.shape[-len(size) :]
        self.stride, self.before, self.dilation = (_each(step, len(size)) for step in steps)
        self.spans = [d * (n - 1) + 1 for d, n in zip(self.dilation, size)]
        self.after, self.ragged = self.before, False
        if steps[1] == "same":
            self.before = [(n - 1) // 2 for n in self.spans]
            self.after = [n // 2 for n in self.spans]

    def result(self, ceil_mode: Any = False) -> list[Size]:
        shape, self.ragged = [], ceil_mode
        for n, span, step, before, after in zip(
            self.extents, self.spans, self.stride, self.before, self.after
        ):
            room = n + before + after - span + (step - 1 if ceil_mode else 0)
            require(room >= 0)
            if ceil_mode and step > span - after:
                room = torch.sym_min(room, n + before - 1)
            shape.append(room // step + 1)
        return shape

    def places(self, index: Index, k: Index) -> list[str]:
        steps = (map(self.graph.text, part) for part in (self.stride, self.dilation, self.before))
        return [
            f"({i} * {s} + {j} * {d} - {p})" for i, j, s, d, p in zip(index[-len(k) :], k, *steps)
        ]

    def load(self, index: Index, k: Index, outside: str, form: str = "{}") -> str:
        """The element at `k` in the window of a result's `index`."""
        places = self.places(index, k)
        inside = form.format(self.x.at([*index[: -len(k)], *places]))
        tests = [
            f"{at} >= 0 && {at} < {self.graph.text(n)}"
            for at, n, after in zip(places, self.extents, self.after)
            if self.ragged or expression_of(after) != 0
        ]
        return f"({' && '.join(tests)} ? {inside} : {outside})" if tests else inside

    def pool(self, index: Index, how: str, outside: str, form: str = "{}") -> str:
        return self.graph.reduce(how, self.size, lambda k: self.load(index, k, outside, form))


def _transposed(w: Window, extra: list[Size]) -> tuple[list[Size], Callable[[Index, Index], str]]:
    """The sizes and the loads of a window that spreads each element over its neighbours."""
    sides = zip(w.extents, w.stride, w.before, w.spans, _each(extra, len(w.size)))
    shape = [(n - 1) * s - 2 * p + span + e for n, s, p, span, e in sides]
    require(all(n >= 1 for n in shape))

    def load(i: Index, k: Index) -> str:
        spots = [f"({o} + {p} - {j} * {d})" for o, j, p, d in zip(i[2:], k, w.before, w.dilation)]
        inside = " && ".join(
            f"{at} >= 0 && {at} % {s} == 0 && {at} < {w.graph.text(n * s)}"
            for at, s, n in zip(spots, w.stride, w.extents)
        )
        source = w.x.at([*i[:2], *(f"({at} / {s})" for at, s in zip(spots, w.stride))])
        return f"({inside} ? {source} : 0)"

    return shape, load


@rule("convolution")
def convolution(graph: Graph, x: Value, weight: Value, bias: Value | None, *more: Any) -> Any:
    stride, padding, dilation, transposed, extra, groups = more
    if x.rank < weight.rank:
        return select(graph, convolution(graph, unsqueeze(graph, x, 0), weight, bias, *more), 0, 0)
    x, weight, graph.exact_on_nan = _operand(graph, x), _operand(graph, weight), False
    # The channels of one group.
    split, whole = weight.shape[0] // groups, weight.shape[1]
    inputs, outputs = (split, whole) if transposed else (whole, split)
    require(x.shape[1] == (weight.shape[0] if transposed else inputs * groups))
    window = Window(graph, x, weight.shape[2:], stride, padding, dilation)
    sizes, spread = _transposed(window, extra) if transposed else (window.result(), None)

    def term(i: Index, k: Index) -> str:
        channel = f"({i[1]} / {graph.text(outputs)} * {graph.text(inputs)} + {k[0]})"
        at = replace(i, 1, k[0] if groups == 1 else channel)
        if spread:
            return f"{spread(at, k[1:])} * {weight.at([at[1], f'({i[1]} % {graph.text(outputs)})', *k[1:]])}"
        return f"{window.load(at, k[1:], '0')} * {weight.at([i[1], *k])}"

    shape = [x.shape[0], outputs * groups if transposed else weight.shape[0], *sizes]
    taps = [inputs, *window.size]
    total = graph.define(shape, x.dtype, lambda i: graph.reduce("sum", taps, lambda k: term(i, k)))
    return graph.like(total, lambda i: f"{total.at(i)} + {bias.at([i[1]])}") if bias else total


@rule("conv1d conv2d conv3d")
def _same_size(graph: Graph, *arguments: Any) -> Any:
    """PyTorch would make a padded copy where the two sides differ."""
    *first, groups = arguments
    return convolution(graph, *first, False, 0, groups) if first[4] == "same" else NotImplemented


@rule({f"max_pool{count}d": count for count in (1, 2, 3)})
def max_pool(count: int, graph: Graph, x: Value, size: Any, stride: Any, *more: Any) -> Value:
    padding, dilation, ceil_mode = more
    w = Window(graph, x, _each(size, count), stride or size, padding, dilation)
    return graph.define(
        x.shape[:-count] + w.result(ceil_mode), x.dtype,
        lambda i: f"{w.pool(i, 'max', '-inf')} + {w.pool(i, 'sum', '0', '(isnan({}) ? nan : 0)')}",
    )  # fmt: skip


@rule({f"avg_pool{count}d": count for count in (1, 2, 3)})
def avg_pool(count: int, graph: Graph, x: Value, size: Any, stride: Any, *more: Any) -> Value:
    padding, ceil_mode, counts_padding, given_divisor = (*more, None)[:4]
    w = Window(graph, x, _each(size, count), stride or size, padding, 1)

    def divisor(index: Index) -> str:
        if given_divisor or (counts_padding and not ceil_mode):
            return graph.text(given_divisor or math.prod(w.size))
        margins = w.before if counts_padding else [0] * count
        return " * ".join(
            f"(min({at} + {graph.text(size)}, {graph.text(n + margin)}) - max({at}, -{margin}))"
            for at, size, n, margin in zip(w.places(index, "0" * count), w.size, w.extents, margins)
        )

    shape = x.shape[:-count] + w.result(ceil_mode)
    return graph.define(shape, x.dtype, lambda i: f"{w.pool(i, 'sum', '0')} / ({divisor(i)})")


@rule({f"adaptive_{how}_pool{n}d": (how, n) for how in ("avg", "max") for n in (1, 2, 3)})
def adaptive_pool(kind: tuple[str, int], graph: Graph, x: Value, size: Sequence[Size]) -> Any:
    how, count = kind
    size = _each(size, count)

    def element(index: Index) -> str:
        ranges, lengths = [], []
        for axis, (i, old, new) in enumerate(zip(index[-count:], x.shape[-count:], size)):
            n, m = graph.text(old), graph.text(new)
            low = "0" if is_one(new) else f"{i} * {n} / {m}"
            high = n if is_one(new) else f"(({i} + 1) * {n} + {m} - 1) / {m}"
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
