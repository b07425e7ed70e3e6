"""What the user is told about a partition."""

from __future__ import annotations

import sys
from dataclasses import dataclass


@dataclass
class Outcome:
    name: str
    shapes: str  # of its inputs
    reference: str  # the file that was tuned, which `gaia compile` and `gaia ir` take too
    why_left: str = ""  # to PyTorch; empty where Gaia's kernel is in the graph
    searched: bool = False  # by this process
    seconds: float | None = None  # measured on the GPU
    inductor_seconds: float | None = None
    launches: int = 0  # not counting the replays of a CUDA graph
    outside: int = 0  # calls that PyTorch served, since their sizes were not verified

    def __str__(self) -> str:
        text = f"{self.name}({self.shapes}): "
        text += f"left to PyTorch: {self.why_left}" if self.why_left else "runs Gaia's kernel"
        if self.seconds and self.inductor_seconds:
            times = f"{self.seconds * 1e6:.1f} us, Inductor {self.inductor_seconds * 1e6:.1f} us"
            text += f" (measured: {times})"
        return text


OUTCOMES: dict[tuple[str, str], Outcome] = {}  # by the device and the reference's text
_said: set[str] = set()


def say(message: str) -> None:
    """Prints a message unless it has been printed before."""
    if message not in _said:
        _said.add(message)
        print(f"gaia: {message}", file=sys.stderr, flush=True)
