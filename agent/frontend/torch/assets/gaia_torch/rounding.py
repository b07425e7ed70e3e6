"""Shows how far a result may move when its intermediate values are rounded differently."""

from __future__ import annotations

import re
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

# Operations whose last bits differ between sound implementations. Copies and choices stay exact.
_INEXACT = re.compile(
    r"_?(sum|mean|var|std|cumsum|(log_)?softmax|logsumexp|.*norm|b?mm|addmm|convolution|avg_pool\dd"
    r"|exp|log|tanh|sigmoid|div|r?sqrt)"
)


class Mode(TorchDispatchMode):  # type: ignore[misc]
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Saves the seconds that importing the compiler takes."""
        return False


class Rounding(Mode):
    def __torch_dispatch__(
        self, function: Any, types: Any, args: Any = (), options: Any = None
    ) -> Any:
        results = function(*args, **(options or {}))
        first = results[0] if isinstance(results, tuple) else results
        if _INEXACT.fullmatch(function.overloadpacket.__name__) and first.dtype == torch.float32:
            step = torch.finfo(first.dtype).eps
            # An inexact constant, such as 1/n, moves all elements the same way.
            first *= 1 + step * (torch.randint_like(first, -1, 2) + torch.randint(-1, 2, ()))
        return results
