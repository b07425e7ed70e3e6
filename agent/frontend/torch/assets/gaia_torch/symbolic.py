"""Keeps sizes symbolic through functions that would take them for plain numbers.

Without this, `float(x.size(1))` or `len(x)` would fix that size to the traced example's.
"""

from __future__ import annotations

import ast
import contextlib
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch

Function = Callable[..., Any]
BUILTINS: dict[str, Function] = {"_gaia_int": int, "_gaia_float": float, "_gaia_len": len}


def redirect_builtins(tree: ast.Module) -> ast.Module:
    """Calls go to the names in BUILTINS. Other uses, as in `type(x) is int`, stay as they are."""
    nodes = list(ast.walk(tree))
    bound = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    bound |= {getattr(n, field, "") for n in nodes for field in ("name", "asname", "arg")}
    for callee in (n.func for n in nodes if isinstance(n, ast.Call)):
        if isinstance(callee, ast.Name) and callee.id not in bound:
            wish = f"_gaia_{callee.id}"
            callee.id = wish if wish in BUILTINS else callee.id
    return tree


def _has_size(thing: Any) -> bool:
    if isinstance(thing, (list, tuple)):
        return any(map(_has_size, thing))
    return isinstance(thing, (torch.SymInt, torch.SymFloat))


def _for_sizes(plain: Function, symbolic: Function) -> Function:
    def choose(*args: Any, **options: Any) -> Any:
        return (symbolic if _has_size([*args, *options.values()]) else plain)(*args, **options)

    return choose


def _power(base: Any, exponent: Any) -> Any:
    return torch.sym_float(base) ** exponent


def _log(x: Any, base: Any = math.e) -> Any:
    return torch.sym_float(x).__sym_log2__() / math.log2(base)


def _tensor(data: Any, dtype: torch.dtype | None = None, **_: Any) -> torch.Tensor:
    if isinstance(data, (list, tuple)):
        return torch.stack([_tensor(part, dtype) for part in data])
    return torch.full((), data, dtype=dtype)


def _line(start: Any, end: Any, steps: Any, dtype: Any = None, **_: Any) -> torch.Tensor:
    gap = (end - start) / torch.sym_max(steps - 1, 1)
    return (torch.arange(steps) * gap + start).to(dtype or torch.get_default_dtype())


def _length(x: Any) -> Any:
    return x.shape[0] if isinstance(x, torch.Tensor) and x.dim() else len(x)


_MATHEMATICS: dict[str, Function] = {
    "sqrt": lambda x: _power(x, 0.5),
    "exp": lambda x: math.e ** torch.sym_float(x),
    "log": _log,
    "log2": lambda x: _log(x, 2),
    "pow": _power,
}


@contextlib.contextmanager
def keeping_sizes(direct: Callable[[str], Function]) -> Iterator[None]:
    """`direct` gives an ATen operation without its Python binding, which takes only integers."""
    own = vars(sys.modules["gaia_reference"])
    tables: dict[Any, dict[str, Function]] = {
        math: _MATHEMATICS,
        torch: {"tensor": _tensor, "linspace": _line},
        torch.nn.functional: {"one_hot": direct("one_hot")},
    }
    for module, kind in ((torch, "max"), (torch.nn.functional, "avg")):
        tables[module] |= {n: direct(n) for n in (f"{kind}_pool{axes}d" for axes in "123")}
    if numpy := sys.modules.get("numpy"):
        tables[numpy] = _MATHEMATICS | {"power": _power, "prod": math.prod}
    with contextlib.ExitStack() as stack:
        names: dict[str, Function] = {"_gaia_len": _length}
        names["_gaia_int"] = _for_sizes(int, torch.sym_int)
        names["_gaia_float"] = _for_sizes(float, torch.sym_float)
        for module, table in tables.items():
            for name in table.keys() & set(dir(module)):
                old = getattr(module, name)
                new = _for_sizes(old, table[name])
                stack.enter_context(mock.patch.object(module, name, new))
                names |= {alias: new for alias, value in own.items() if value is old}
        stack.enter_context(mock.patch.dict(own, names))
        yield
