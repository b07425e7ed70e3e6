"""Gaia as a back end of torch.compile: `torch.compile(model, backend="gaia")`."""

from __future__ import annotations

from typing import Any

from .outcome import OUTCOMES, Outcome

__all__ = ["Outcome", "backend", "partitions"]


def backend(
    graph: Any, inputs: Any, mode: str | None = None, options: dict[str, Any] | None = None
) -> Any:
    """What the name "gaia" stands for. Where the package is not installed, pass this itself."""
    from .compiler import compile_graph  # The `gaia` command must start without PyTorch.

    return compile_graph(graph, inputs, mode, dict(options or {}))


def partitions() -> list[Outcome]:
    """What became of each distinct partition that this process has compiled or loaded."""
    return list(OUTCOMES.values())
