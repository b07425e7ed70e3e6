"""What a mask selects, as in `x[x > 0]`, for as long as it ends in a reduction.

Its length is a size of its own. The axis is stored whole, and a reduction skips what the mask leaves
out. So positions along it mean nothing, and any use of one is refused.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .sizes import Printer, Size, Unsupported, expression_of

DEPENDS_ON_DATA = "a result whose size depends on the data"
_MARKED = r"\b[ik][\d_]+_0\d+\b"  # an index along such an axis


@dataclass
class Selection:
    count: Size
    room: Size
    has: Callable[[str], str]
    suffix: str


class Selections:
    def __init__(self, text: Printer, environment: Any) -> None:
        self.text, self.environment = text, environment
        self.by_symbol: dict[Any, Selection] = {}
        self.masks: dict[str, Any] = {}  # flat copies, by the text of an element
        self.by_mask: dict[str, Selection] = {}

    def length(self, room: Size, has: Callable[[str], str], count: Callable[[], str]) -> Size:
        """The size of the selection of those positions below `room` that a mask has."""
        if self.environment is None:
            raise Unsupported(DEPENDS_ON_DATA)
        key = f"{self.text(room)} {has('k')}"
        if key not in self.by_mask:
            size = self.environment.create_unbacked_symint()
            self.environment._constrain_range_for_size(size.node.expr, 0)
            self.text.counts[size.node.expr] = count()
            own = Selection(size, room, has, f"_0{len(self.by_mask)}")
            self.by_mask[key] = self.by_symbol[size.node.expr] = own
        return self.by_mask[key].count

    def find(self, size: Size) -> Selection | None:
        if not self.by_symbol or isinstance(size, int):
            return None
        node = expression_of(size)
        if node not in self.by_symbol and node.free_symbols & self.by_symbol.keys():
            raise Unsupported(DEPENDS_ON_DATA)
        return self.by_symbol.get(node)

    def suffix(self, size: Size) -> str:
        return own.suffix if (own := self.find(size)) else ""

    def room(self, size: Size) -> Size:
        return own.room if (own := self.find(size)) else size

    def narrow(self, how: str, shape: Sequence[Size], index: Sequence[str], term: str) -> str:
        tests = [own.has(i) for size, i in zip(shape, index) if (own := self.find(size))]
        if not tests:
            return term
        nothing = {"sum": "0", "prod": "1", "max": "-inf", "min": "inf"}[how]
        return f"{' && '.join(tests)} ? ({term}) : {nothing}"

    def check_subscripts(self, shape: Sequence[Size], at: Sequence[str]) -> None:
        for size, i in zip(shape, at) if self.by_symbol else ():
            suffix = self.suffix(size)
            if suffix and not (re.fullmatch(_MARKED, i) and i.endswith(suffix)):
                raise Unsupported(DEPENDS_ON_DATA)

    def check_view(self, old: Sequence[Size], new: Sequence[Size]) -> None:
        """A view may not take as many of another tensor's elements as a mask selects."""
        for size in new:
            if (own := self.find(size)) and own not in map(self.find, old):
                raise Unsupported(DEPENDS_ON_DATA)

    def check_text(self, text: str) -> None:
        """Such an index may be a whole subscript, or be declared."""
        for use in re.finditer(_MARKED, text) if self.by_symbol else ():
            before, after = text[: use.start()], text[use.end() :]
            is_subscript = before.endswith(("[", ", ")) and after.startswith(("]", ","))
            if not is_subscript and not re.match(r" < [^?]*?:", after):
                raise Unsupported(DEPENDS_ON_DATA)
