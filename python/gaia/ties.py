"""Finds what must stay with one compiler, because a later comparison counts on its last bits.

The gradient of a maximum goes to the elements that equal it. Inductor and AOTAutograd may compute those
elements a second time, and if Gaia had computed them the first time, none need be equal.
"""

from __future__ import annotations

import torch
from torch._functorch import config
from torch.fx import Graph, Node

from .regions import LIBRARY_CALLS, name_of, operands

_SELECTIONS = """amax amin aminmax max min median nanmedian kthvalue mode topk sort cummax cummin
    scatter_reduce index_reduce segment_reduce"""
# These subtract a maximum, and compare nothing with it.
_STABILISED = ("softmax", "logsumexp")


def _on_floats(node: Node, count: int) -> bool:
    values = [x.meta.get("val") for x in operands(node)]
    return sum(isinstance(x, torch.Tensor) and x.is_floating_point() for x in values) >= count


def _selects(node: Node) -> bool:
    origin = str(node.meta.get("original_aten"))
    is_one = name_of(node) in _SELECTIONS.split() and _on_floats(node, 1)
    only_shifts = all(name_of(x) == "sub" for x in node.users)
    return is_one and not (only_shifts or any(word in origin for word in _STABILISED))


def _may_be_repeated(node: Node) -> bool:
    is_cheap = not LIBRARY_CALLS.fullmatch(name_of(node))
    return bool(is_cheap or node.meta.get("recompute") or config.activation_memory_budget < 1)


def bit_exact(graph: Graph, trains: bool) -> set[Node]:
    """With `trains`, the comparison may be in a backward graph that does not exist yet."""
    orders = ("eq", "ne", "lt", "le", "gt", "ge")
    comparisons = [x for x in graph.nodes if name_of(x) in orders and _on_floats(x, 2)]
    waiting = [x for x in comparisons if name_of(x) in ("eq", "ne")]
    waiting += filter(_selects, graph.nodes) if trains or comparisons else []
    found: set[Node] = set()
    while waiting:
        node = waiting.pop()
        if node not in found:
            found.add(node)
            waiting += operands(node) if _may_be_repeated(node) else []
    return found
