"""Cuts one of AOTAutograd's graphs into the regions that one kernel each could compute.

A region is a connected set of operations that lie between the same calls of libraries. Views and
constants belong to none: each region that reads through them gets a copy.
"""

from __future__ import annotations

import collections
import operator
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.utils._pytree import tree_leaves

from .layout import SYMBOLIC, expression_of, hint_of, memory_order

VIEWS = frozenset(
    [
        "view",
        "reshape",
        "_unsafe_view",
        "permute",
        "transpose",
        "t",
        "expand",
        "squeeze",
        "unsqueeze",
        "slice",
        "select",
        "split",
        "split_with_sizes",
        "unbind",
        "alias",
    ]
)
CONSTANTS = frozenset(["full", "scalar_tensor", "iota"])
COPIES = frozenset(["convert_element_type", "clone", "copy", "getitem"])
MOVES = frozenset(["cat", "constant_pad_nd", "repeat", "slice_scatter", "select_scatter", "rev"])
REDUCTIONS = frozenset(
    ["sum", "mean", "prod", "amax", "amin", "max", "min", "var", "var_mean", "any", "avg_pool2d"]
)
PRODUCTS = frozenset(["mm", "addmm", "bmm"])
LIBRARY_CALLS = re.compile(
    r"(add|badd)?b?mm|_?convolution.*|_(int|scaled)_mm|_scaled_dot_product.*"
)
TYPES = (
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.bool),
    *(torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
)
MOST_OPERATIONS = 96
# A product of which two sides are this short leaves a library's tiles mostly empty.
THIN = 64


def name_of(node: Node) -> str:
    if node.target is operator.getitem:
        return "getitem"
    ours = getattr(node.target, "namespace", None) in ("aten", "prims")
    return str(node.target.overloadpacket.__name__) if ours else ""


def is_size(node: Node) -> bool:
    return isinstance(node.meta.get("val"), (int, *SYMBOLIC))


def operands(node: Node) -> list[Node]:
    return [x for x in node.all_input_nodes if not is_size(x)]


def _is_plain(node: Node, device: torch.device) -> bool:
    """Whether it takes and gives only sizes, and tensors of the device that a kernel can hold."""
    values = tree_leaves([x.meta.get("val") for x in (node, *node.all_input_nodes)])
    return all(
        type(x) is int
        or (isinstance(x, SYMBOLIC) and not free_unbacked_symbols(x))
        or (
            isinstance(x, torch.Tensor)
            and (x.device, x.layout) == (device, torch.strided)
            and x.dtype in TYPES
            and not (x.is_neg() or free_unbacked_symbols(x))
            and hint_of(x.numel()) > 0
        )
        for x in values
    )


def _elements(node: Node) -> int:
    return max(hint_of(x.numel()) for x in tree_leaves(node.meta["val"]))


def _is_thin(node: Node) -> bool:
    left, right = (x.meta["val"] for x in node.args[-2:])
    sides = map(expression_of, (*left.shape[-2:], right.shape[-1]))
    return sum(bool(n.is_Integer and n <= THIN) for n in sides) >= 2


def _is_fence(node: Node) -> bool:
    """Whether others may not be moved across it, as with a change in place or a collective."""
    if node.op != "call_function" or isinstance(node.meta.get("val"), torch.types.py_sym_types):
        return False
    if node.target is operator.getitem:
        return False
    if not name_of(node):
        return True
    return bool(node.is_impure() or torch.Tag.nondeterministic_seeded in node.target.tags)


@dataclass
class Region:
    members: list[Node]  # which it replaces
    nodes: list[Node]  # those with the views and constants that they read, in order
    inputs: list[Node]
    outputs: list[Node]
    neighbours: list[tuple[Node, Node]]  # an input or output, and what makes or reads it outside

    def count(self, names: frozenset[str]) -> int:
        return sum(name_of(node) in names for node in self.members)

    def has_work(self) -> bool:
        """One operation among copies leaves nothing to gain, unless it is a reduction."""
        operations = len(self.members) - self.count(COPIES)
        return bool(self.inputs and self.outputs and (operations > 1 or self.count(REDUCTIONS)))

    def module(self) -> GraphModule:
        """The region by itself, at the sizes of the example."""
        graph = Graph()
        copies = {x: graph.placeholder(f"x{n}") for n, x in enumerate(self.inputs)}

        def own(x: Node) -> Any:
            value = x.meta["val"]
            return value.node.hint if isinstance(value, SYMBOLIC) else copies.get(x, value)

        for node in self.nodes:
            arguments = torch.fx.map_arg((node.args, node.kwargs), own)
            copies[node] = graph.call_function(node.target, *arguments)
        graph.output(tuple(copies[x] for x in self.outputs))
        return GraphModule(torch.nn.Module(), graph)


class Cutter:
    """`barred` are operations that must stay with PyTorch."""

    def __init__(self, graph: Graph, device: torch.device, barred: set[Node]) -> None:
        self.position = {node: n for n, node in enumerate(graph.nodes)}
        self.shared: set[Node] = set()  # views and constants
        self.fusible: dict[Node, None] = {}
        for node in graph.nodes:
            if node not in barred and name_of(node) and not is_size(node):
                self._classify(node, device)

    def _classify(self, node: Node, device: torch.device) -> None:
        name = name_of(node)
        if name == "getitem":
            if node.args[0] in self.shared:
                self.shared.add(node)
            elif node.args[0] in self.fusible:
                self.fusible[node] = None
        elif _is_fence(node) or not _is_plain(node, device):
            pass
        elif name in VIEWS or name in CONSTANTS:
            if node.target is not torch.ops.aten.view.dtype:
                self.shared.add(node)
        elif (
            torch.Tag.pointwise in node.target.tags
            or name in COPIES | MOVES | REDUCTIONS
            or (name in PRODUCTS and _is_thin(node))
        ) and all(memory_order(x) is not None for x in tree_leaves(node.meta["val"])):
            self.fusible[node] = None

    def makers(self, node: Node) -> Iterator[Node]:
        for x in operands(node):
            yield from self.makers(x) if x in self.shared else [x]

    def readers(self, node: Node) -> Iterator[Node]:
        for x in node.users:
            yield from self.readers(x) if x in self.shared else [x]

    def _stages(self) -> dict[Node, tuple[int, int]]:
        """For each node, the fences before it, and the most foreign operations on a path to it.

        No path leaves a stage and comes back to it, so joining nodes of one stage makes no cycle.
        """
        stages: dict[Node, tuple[int, int]] = {}
        fences = 0
        for node in self.position:
            fences += _is_fence(node)
            before = [stages[x] for x in node.all_input_nodes]
            depth = max((d for f, d in before if f == fences), default=0)
            own = node in self.fusible or node in self.shared or not before or is_size(node)
            stages[node] = fences, depth + (not own)
        # What is only needed later, such as a value that a backward graph computes again, waits.
        for node in reversed(self.fusible):
            readers = list(self.readers(node))
            wanted = {stages[x] for x in readers}
            stays = name_of(node) in REDUCTIONS | PRODUCTS or name_of(node) == "getitem"
            if not stays and len(wanted) == 1 and all(x in self.fusible for x in readers):
                (stage,) = wanted
                stages[node] = stage if stage[0] == stages[node][0] else stages[node]
        return stages

    def _groups(self) -> list[list[Node]]:
        stages = self._stages()
        leaders = {node: node for node in self.fusible}

        def leader(node: Node) -> Node:
            while leaders[node] is not node:
                leaders[node] = leaders[leaders[node]]
                node = leaders[node]
            return node

        # Those that sweep the same tensor go together too, so that it is read once.
        sweepers: dict[tuple[Node, tuple[int, int]], Node] = {}
        for node in self.fusible:
            for x in self.makers(node):
                if x in self.fusible and stages[x] == stages[node]:
                    leaders[leader(x)] = leader(node)
                elif name_of(node) not in PRODUCTS and _elements(x) >= max(_elements(node), 2):
                    leaders[leader(sweepers.setdefault((x, stages[node]), node))] = leader(node)
        groups = collections.defaultdict(list)
        for node in self.fusible:
            groups[leader(node)].append(node)
        return [part for group in groups.values() for part in _pieces(group)]

    def _region(self, members: list[Node]) -> Region:
        inside = set(members)
        nodes: dict[Node, None] = {}
        inputs: dict[Node, None] = {}

        def visit(node: Node) -> None:
            for x in operands(node):
                if x in self.shared:
                    visit(x)
                elif x not in inside:
                    inputs[x] = None
            nodes[node] = None

        for node in members:
            visit(node)
        exits = [(x, y) for x in members for y in self.readers(x) if y not in inside]
        outputs = list(dict.fromkeys(x for x, _ in exits))
        return Region(members, list(nodes), list(inputs), outputs, [(x, x) for x in inputs] + exits)

    def regions(self) -> list[Region]:
        return [self._region(group) for group in self._groups()]


def _pieces(group: list[Node]) -> list[list[Node]]:
    """Cuts a long group in order. The parts of a tuple stay with the operation that makes it."""
    pieces: list[list[Node]] = [[]]
    homes: dict[Node, list[Node]] = {}
    for node in group:
        if name_of(node) == "getitem":
            homes[node.args[0]].append(node)
            continue
        if len(pieces[-1]) >= MOST_OPERATIONS:
            pieces.append([])
        homes[node] = pieces[-1]
        pieces[-1].append(node)
    return pieces
