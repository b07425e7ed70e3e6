"""Floats of 8 bits. The IR has no such type, so a buffer holds their bytes and a value is a real."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch


@dataclass
class Format:
    dtype: torch.dtype
    digits: int  # of the fraction, in bits
    bias: int
    has_negative_zero: bool  # if not, that code is the NaN

    def __post_init__(self) -> None:
        # PyTorch's releases differ in whether too large a value saturates.
        self.most, self.beyond = (
            torch.finfo(self.dtype).max,
            torch.tensor(1e9).to(self.dtype).item(),
        )
        self.nan = int(torch.tensor(math.nan).to(self.dtype).view(torch.uint8))

    def decode(self, byte: str) -> str:
        unit, size = 1 << self.digits, f"({byte} & 127)"
        exponent = f"max({size} >> {self.digits}, 1)"
        steps = f"({size} - ({exponent} - 1) * {unit}) * ({byte} < 128 ? 1 : -1)"
        text = f"{steps} * exp2(real({exponent} - {self.bias + self.digits}))"
        if not self.has_negative_zero:
            return f"half({byte} == 128 ? nan : {text})"
        if self.digits == 2:
            return (
                f"half({size} > 124 ? nan : {size} == 124 ? ({byte} < 128 ? inf : -inf) : {text})"
            )
        return f"half({size} == 127 ? nan : {text})"

    def exponent_of(self, x: str) -> str:
        """Just below a power of two it may be either, since both round to that power."""
        return f"min(max(floor(log2(abs({x}))), {1 - self.bias}), 20)"

    def round(self, x: str) -> str:
        step = f"({self.exponent_of(x)} - {self.digits})"
        rounded = f"round({x} * exp2(-{step})) * exp2({step})"
        most, beyond = self.most, self.beyond
        return f"half(abs({rounded}) > {most} ? ({x} < 0 ? -{beyond} : {beyond}) : {rounded})"

    def encode(self, x: str) -> str:
        """Of a value that is rounded already."""
        exponent = self.exponent_of(x)
        steps = f"round(abs({x}) * exp2({self.digits} - {exponent}))"
        size = f"min(long(({exponent} + {self.bias - 1}) * {1 << self.digits} + {steps}), 127)"
        size = f"abs({x}) == inf ? 124 : {size}"
        is_negative = f"1 / {x} < 0 || {x} < 0" if self.has_negative_zero else f"{x} < 0"
        return f"{x} != {x} ? {self.nan} : ({size}) + ({is_negative} ? 128 : 0)"


FORMATS = {
    own.dtype: own
    for own in (
        Format(torch.float8_e4m3fn, 3, 7, True),
        Format(torch.float8_e5m2, 2, 15, True),
        Format(torch.float8_e4m3fnuz, 3, 8, False),
        Format(torch.float8_e5m2fnuz, 2, 16, False),
    )
}
