"""The IR that a trace builds, and the tensors that stand for its values meanwhile."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import torch

from .selection import Selections
from .sizes import Printer, Size, Unsupported, is_one
from .small_floats import FORMATS

Index = Sequence[str]
Element = Callable[[Index], str]
# For a position in a view's parent: whether the view has it, and where.
Inverse = Callable[[Index], "tuple[str, Index]"]

TYPES = {
    torch.float16: "half", torch.bfloat16: "bfloat16", torch.float32: "float",
    torch.float64: "double", torch.bool: "bool", torch.int8: "char", torch.uint8: "uchar",
    torch.int16: "short", torch.int32: "int", torch.int64: "long",
} | dict.fromkeys(FORMATS, "uchar")  # fmt: skip


def type_name(dtype: torch.dtype) -> str:
    if dtype not in TYPES:
        raise Unsupported(f"the type {dtype}")
    return TYPES[dtype]


@dataclass(eq=False)
class Value:
    shape: list[Size]
    dtype: torch.dtype
    element: Element
    temporary: str | None = None
    parent: Value | None = None  # of a view
    inverse: Inverse | None = None
    # The integer parameter whose values it holds unchanged, and all that it was computed from.
    parameter: str | None = None
    origins: frozenset[str] = field(default_factory=frozenset)
    # A better way to fill an output with it: statements, each less the output's name.
    stores: list[str] = field(default_factory=list)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_empty(self) -> bool:
        return any(isinstance(size, int) and not size for size in self.shape)

    def axis(self, dim: int) -> int:
        return dim % max(self.rank, 1)

    def at(self, index: Index) -> str:
        """The element at the last positions of `index`, with broadcasting."""
        if self.is_empty:
            return "0.0" if self.dtype.is_floating_point else "0"
        own = index[len(index) - self.rank :]
        return self.element(["0" if is_one(size) else i for size, i in zip(self.shape, own)])

    def root(self) -> Value:
        return self.parent.root() if self.parent else self


class Traced(torch.Tensor):  # type: ignore[misc]
    """A tensor with sizes and no data."""

    value: Value
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls: Any, value: Value) -> Traced:
        strides: list[Size] = [1]
        for size in reversed(value.shape):
            strides.insert(0, strides[0] * size)
        tensor: Traced = torch.Tensor._make_wrapper_subclass(
            cls, value.shape, strides=strides[1:], storage_offset=0, dtype=value.dtype, device="cpu"
        )
        tensor.value = value
        return tensor

    @classmethod
    def __torch_dispatch__(cls, function: Any, *_: Any, **__: Any) -> Any:
        raise Unsupported(f"{function} outside of forward()")

    # PyTorch's own versions would ask whether each size is 1, and that would narrow the contract.
    def is_contiguous(self, *_: Any, **__: Any) -> bool:
        return True

    def contiguous(self, *_: Any, **__: Any) -> Any:
        return self.clone() if self.value.parent else self

    def __repr__(self, **_: Any) -> str:
        return f"Traced({self.value.shape})"


class Graph:
    def __init__(self, text: Printer, environment: Any = None) -> None:
        self.text = text
        self.selections = Selections(text, environment)
        self.statements: list[str] = []
        self.public: set[str] = set()  # the temporaries that are results of whole operations
        self.operation = ""
        self.origins: frozenset[str] = frozenset()  # of the present operation's operands
        self.bounds: dict[str, list[tuple[Size, Size]]] = {}  # on the values of parameters
        self.subscripts: set[str] = set()  # the parameters that subscripts are computed from
        self.conditions: list[Any] = []  # that hold unless an example breaks them
        self.computes_subscripts = False  # from sizes, so that they may leave their axes
        # Libraries differ in whether they multiply what is masked or padded by 0, or skip it.
        self.exact_on_nan = True
        self.breaks_ties = False  # by position, where PyTorch may take any order
        self.serial = 0

    def ranges(self, letter: str, shape: Sequence[Size]) -> tuple[list[str], str]:
        """New indices over a shape, and their declarations. An axis of length 1 gets none."""
        self.serial += letter != "i"
        stem = letter if letter == "i" else f"{letter}{self.serial}_"
        index = [
            "0" if is_one(size) else f"{stem}{axis}{self.selections.suffix(size)}"
            for axis, size in enumerate(shape)
        ]
        ends = (self.text(self.selections.room(size)) for size in shape)
        return index, ", ".join(f"{i} < {end}" for i, end in zip(index, ends) if i != "0")

    def reduce(self, how: str, shape: Sequence[Size], body: Element) -> str:
        index, ranges = self.ranges("k", shape)
        text = self.selections.narrow(how, shape, index, body(index))
        return f"{how}({ranges}: {text})" if ranges else f"({text})"

    def define(self, shape: Sequence[Size], dtype: torch.dtype, element: Element) -> Value:
        """Adds a statement for a temporary."""
        if (nothing := Value(list(shape), dtype, element)).is_empty:
            return nothing
        index, ranges = self.ranges("i", shape)
        text = element(index)
        self.selections.check_text(text)
        if not dtype.is_floating_point and dtype not in (torch.int64, torch.bool):
            text = f"{type_name(dtype)}({text})"
        elif dtype.is_floating_point:
            text = f"real({text})" if re.fullmatch(r"[-\d()]+", text) else text
        name = f"_{self.operation}_{len(self.statements) + 1}t"
        self.statements.append(f"{name}[{ranges}] = {text}" if ranges else f"{name} = {text}")
        kept = [axis for axis, i in enumerate(index) if i != "0"]

        def load(at: Index) -> str:
            self.selections.check_subscripts(shape, at)
            return f"{name}[{', '.join(at[axis] for axis in kept)}]" if kept else name

        origins = frozenset() if dtype.is_floating_point else self.origins
        return Value(list(shape), dtype, load, name, origins=origins)

    def like(self, x: Value, element: Element) -> Value:
        return self.define(x.shape, x.dtype, element)

    def view(
        self,
        parent: Value,
        shape: Sequence[Size],
        place: Callable[[Index], Index],
        inverse: Inverse | None = None,
    ) -> Value:
        """`place` gives the position in the parent. Later changes of the parent show in the view."""
        self.selections.check_view(parent.shape, shape)
        view = Value(list(shape), parent.dtype, lambda index: parent.at(place(index)))
        view.parent, view.inverse = parent, inverse
        view.parameter, view.origins = parent.parameter, parent.origins
        return view

    def assign(self, target: Value, element: Element) -> None:
        """Changes a value in place, and with it the values that it is a view of."""
        parent, inverse = target.parent, target.inverse
        if not parent:
            new = self.define(target.shape, target.dtype, element)
            target.element, target.temporary, target.stores = new.element, new.temporary, []
            target.parameter, target.origins = None, target.origins | new.origins
            return
        if not inverse:
            raise Unsupported("a change in place through this kind of view")

        def merged(index: Index) -> str:
            inside, own = inverse(index)
            new = element(own)
            return new if inside == "1" else f"({inside} ? {new} : {parent.at(index)})"

        self.assign(parent, merged)

    def subscript(self, value: Value, low: Size, extent: Size) -> None:
        """Notes that a value is used as a subscript, which limits what its sources may hold."""
        self.subscripts |= value.origins
        self.computes_subscripts |= not value.origins
        if value.parameter:
            self.bounds.setdefault(value.parameter, []).append((low, extent - 1))

    def body(self) -> str:
        """The statements. An underscore marks a temporary as a mere part of one operation."""
        text = "\n".join(self.statements)
        return re.sub(r"\b_(\w+_\d+t)\b", lambda m: m[1] if m[0] in self.public else m[0], text)


RULES: dict[str, Callable[..., Any]] = {}
Rule = TypeVar("Rule", bound=Callable[..., Any])


def rule(names: str | dict[str, Any]) -> Callable[[Rule], Rule]:
    """Registers how ATen operations become IR. A rule gets the graph, then the operation's
    arguments with values for tensors and their defaults filled in. Before those comes each name's
    entry, if `names` is a table. It may return NotImplemented, to have the operation decomposed."""

    def register(function: Rule) -> Rule:
        if isinstance(names, str):
            RULES.update(dict.fromkeys(names.split(), function))
        else:
            RULES.update({name: functools.partial(function, own) for name, own in names.items()})
        return function

    return register


def convert(text: str, source: torch.dtype, target: torch.dtype) -> str:
    """Floats are not rounded on the way up, and integers not narrowed until they are defined."""
    if source == target or (source == torch.bool and not target.is_floating_point):
        return text
    if target in FORMATS:
        return FORMATS[target].round(f"real({text})")
    if target.is_floating_point:
        return f"real({text})" if target == torch.float32 else f"{type_name(target)}({text})"
    return f"bool({text})" if target == torch.bool else f"long({text})"


def replace(index: Sequence[Any], axis: int, *new: Any) -> list[Any]:
    return [*index[:axis], *new, *index[axis + 1 :]]
