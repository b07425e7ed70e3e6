"""Random C++ expressions that are well defined on any data, and exact on that of compare.h.

Each value carries bounds. They keep signed integers from overflowing and reals from rounding, so
two kernels that sum in different orders must still agree in every bit.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

DIGITS = {"float": 24, "double": 53}
WRAPS = {"unsigned": 1 << 32, "size_t": 1 << 64}
SIGNED = {"int": 1 << 31, "long": 1 << 63}
NARROW = {"unsigned char": 255, "signed char": 128, "short": 32768, "unsigned short": 65535}
HELPERS = """template <class T> __device__ T larger(T a, T b) { return a > b ? a : b; }
template <class T> __device__ T clip(T a, T top)
{
    if (a < -top) return -top;
    do { if (a <= top) break; a = top; } while (0);
    return a;
}
union Pun { float real; unsigned bits; short halves[2]; unsigned char bytes[4]; };
struct Block { unsigned short scale; signed char q[6]; };
struct Record { short low; unsigned char tag, flag; };
struct Tally {
    double total = 1;
    int count;
    char last[2];
    __device__ Tally(int first) : count(first), last{} {}
    __device__ void take(float term, int at) { total += term; count++; last[at & 1] = at; }
};
template <class T> struct Row {
    T *data;
    int start;
    __device__ T &operator()(int j) const { return data[start + j]; }
};
static const __device__ unsigned short table[5][8] = {{1, 515, 65535}, {}, {9, 8, 7, 6, 5, 4, 3, 2}, {40000}};
__device__ unsigned mixed(unsigned a)
{
#define MIX a = (a ^ a >> 15) * 2246822519u + __umulhi(a, 7);
    MIX MIX MIX MIX MIX MIX
    return a;
}
"""


@dataclass(frozen=True)
class Value:
    text: str
    type: str
    size: float  # its magnitude is at most this
    places: int = 0  # binary digits after the point

    def is_exact(self) -> bool:
        if self.type in DIGITS:
            return math.log2(max(self.size, 1)) + self.places < DIGITS[self.type]
        return self.type in WRAPS or self.size < SIGNED[self.type]


@dataclass
class Scope:
    """What an expression may use."""

    variables: list[Value] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)  # each from 0 to cols - 1
    owns_row: bool = False  # so that it may read the outputs of its row

    def inner(self, *columns: str) -> Scope:
        indices = [Value(column, "int", 4096) for column in columns]
        return Scope([*self.variables, *indices], [*self.columns, *columns], self.owns_row)


class Values:
    def __init__(self, rng: Random) -> None:
        self.rng = rng
        # Values of the scalars at which a rare branch is taken.
        self.steps: list[int] = []
        self.lengths: list[int] = []

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def column(self, scope: Scope) -> str:
        own = scope.columns[-1] if scope.columns else "0"
        gap = self.rng.choice([1, 1, 2, 3, 700])
        others = [
            f"cols - 1 - {own}",
            f"min({own} + {gap}, cols - 1)",
            f"max({own} - {gap}, 0)",
            f"({own} + {gap}) % cols",
            f"({own} + 0u - {gap} < cols ? {own} - {gap} : {own})",
            f"p[r * cols + {own}]",
            "step % cols",
            "0",
            self.rng.choice(scope.columns or ["cols / 2"]),
        ]
        return own if self.chance(0.75) else self.rng.choice(others)

    def element(self, buffer: str, scope: Scope) -> str:
        row = "r * cols + " if buffer in "yzp" or self.chance(0.85) else ""
        return f"{buffer}[{row}({self.column(scope)})]"

    def rare(self) -> str:
        """A condition on the scalars that a sample of them would miss."""
        period = self.rng.choice([7, 1000, 4096])
        step, length = self.rng.randrange(period), self.rng.choice([1, 3, 77, 129, 333, 1031])
        self.steps.append(step)
        self.lengths.append(length)
        return self.rng.choice([
            f"step % {period} == {step}", f"step == {step}", f"cols == {length}",
            f"step != {step}", f"cols % 512 == {length % 512}", f"step - {step}u < 2",
        ])  # fmt: skip

    def condition(self, scope: Scope, depth: int = 1) -> str:
        order = self.rng.choice(["<", "<=", ">", ">=", "==", "!="])
        kind = self.rng.randrange(6 if depth else 5)
        if kind == 0:
            return self.rare()
        if kind < 3:
            return f"{self.real(scope, depth).text} {order} {self.real(scope, 0).text}"
        if kind < 5:
            return f"{self.integer(scope, depth).text} {order} {self.integer(scope, 0).text}"
        first, second = self.condition(scope, 0), self.condition(scope, 0)
        return self.rng.choice([f"({first} && {second})", f"({first} || !({second}))"])

    def variable(self, scope: Scope, real: bool) -> Value | None:
        found = [value for value in scope.variables if (value.type in DIGITS) == real]
        return self.rng.choice(found[-4:]) if found and self.chance(0.4) else None

    def integer_leaf(self, scope: Scope) -> Value:
        constant = self.rng.choice([0, 1, 2, 3, 7, 255, 1000, -1, -5])
        return self.variable(scope, False) or self.rng.choice([
            Value(self.element("k", scope), "int", 1 << 31),
            Value(self.element("z" if scope.owns_row else "k", scope), "int", 1 << 31),
            Value(self.element("u", scope), "unsigned", 1 << 32),
            Value(f"(+{self.element('b', scope)})", "int", 255),
            Value(f"({constant})", "int", abs(constant)),
            Value("2654435761u", "unsigned", 1 << 32),
            Value("seed", "unsigned", 1 << 32),
            self.punned(scope),
            self.punned(scope),
            Value(self.rng.choice(["r", "cols"]), "int", 4096),
            Value("step", "int", 1e6),
        ])  # fmt: skip

    def punned(self, scope: Scope) -> Value:
        """Bits of an input as another type. They are never those of a computed zero or NaN."""
        x, k, u, h = (self.element(buffer, scope) for buffer in "xkuh")
        part, column = self.rng.choice(["0", "1", "(step & 1)"]), self.column(scope)
        vast = f"({u} * 0x9e3779b97f4a7c15ul)"
        text = self.rng.choice([
            f"__float_as_uint({x})", f"Pun{{{x}}}.halves[{part}]", f"Pun{{{x}}}.bytes[2 + {part}]",
            f"((const short *)&{k})[{part}]", f"((const Record *)&{u})->tag", f"__half_as_ushort({h})",
            f"((const Record *)(const void *)k)[{column}].low", f"__popc({u})", f"__clz({k})",
            f"__umulhi({u}, seed)", f"sizeof(Block) + sizeof {h}", f"isinf({x})", f"__brev({u})",
            f"table[{u} % 5][{column} & 7]", f"((const signed char *)table)[{u} % 80]",
            f"({u} & 1 ? k + r * cols : p)[{column}]", f"mixed({u})",
            f"{vast} {self.rng.choice(['/ 77', '% (seed | 1)', '>> step % 64', '< 1ul << 63', '>= (size_t)' + k])}",
            f"(double){vast} > 1e19", f"(long){vast} + 5 < {k}",
            f"Row<const int>{{k, r * cols}}({column})", f"*(const short *)((const char *)&{u} + step % 3)",
        ])  # fmt: skip
        return Value(f"(unsigned)({text})", "unsigned", 1 << 32)

    def convert(self, value: Value, to: str) -> Value:
        limit = {**WRAPS, **SIGNED, **NARROW}[to]
        keeps = to in SIGNED and value.type != "size_t"
        size = min(value.size, limit) if keeps else limit
        return Value(f"(+({to}){value.text})", "int" if to in NARROW else to, size)

    def integer(self, scope: Scope, depth: int = 2) -> Value:
        if not depth or self.chance(0.2):
            return self.integer_leaf(scope)
        a, b = self.integer(scope, depth - 1), self.integer(scope, depth - 1)
        kind = self.rng.randrange(10)
        if kind == 0:
            return self.convert(a, self.rng.choice([*WRAPS, *SIGNED, *NARROW]))
        if kind == 1:
            real = self.real(scope, depth - 1).text
            return Value(f"(fabs({real}) < 999 ? (int){real} : 1)", "int", 999)
        if kind == 2:
            return Value(f"({a.text} >> {self.rng.randrange(1, 31)})", a.type, a.size)
        if kind == 3:
            divisor = self.rng.choice([2, 3, 16, 1000])
            return Value(f"({a.text} {self.rng.choice('/%&')} {divisor})", a.type, a.size + 1000)
        common = max(a.type, b.type, key=["int", "unsigned", "long", "size_t"].index)
        size = WRAPS.get(common) or max(a.size, b.size)
        if kind == 4:
            return Value(f"({self.condition(scope, 0)} ? {a.text} : {b.text})", common, size)
        if kind == 5:
            pick = self.rng.choice(["min", "max", "larger"])
            return Value(f"{pick}(({common}){a.text}, ({common}){b.text})", common, size)
        if kind == 6:
            return Value(f"({b.text} > 0 ? {a.text} / {b.text} : 0)", common, size)
        op = self.rng.choice("++--**^|")
        grown = a.size * b.size if op == "*" else 2 * (a.size + b.size)
        result = Value(f"({a.text} {op} {b.text})", common, WRAPS.get(common) or grown)
        wrapped = Value(f"((unsigned){a.text} {op} (unsigned){b.text})", "unsigned", 1 << 32)
        return result if result.is_exact() else wrapped

    def real_leaf(self, scope: Scope) -> Value:
        constant = self.rng.choice([0, 0.5, 1, -1.5, 2, 7.75])
        kept = f"clip({self.element('y', scope)}, 8.f)"
        return self.variable(scope, True) or self.rng.choice([
            *[Value(self.element("x", scope), "float", 8, 2)] * 4,
            Value(f"__half2float({self.element('h', scope)})", "float", 8, 2),
            Value(kept if scope.owns_row else f"(float){self.element('h', scope)}", "float", 8, 4),
            Value(f"({float(constant)}f)", "float", 8, 2),
            Value(f"({float(constant)})", "double", 8, 2),
            Value("alpha", "float", 2, 2),
        ])  # fmt: skip

    def real(self, scope: Scope, depth: int = 2) -> Value:
        if not depth or self.chance(0.2):
            return self.real_leaf(scope)
        a, b = self.real(scope, depth - 1), self.real(scope, depth - 1)
        common = "double" if "double" in (a.type, b.type) else "float"
        size, places = max(a.size, b.size), max(a.places, b.places)
        pick = self.rng.choice(["fmin", "fmax", "larger"])
        forms: list[Callable[[], Value]] = [
            lambda: Value(f"({a.text} + {b.text})", common, a.size + b.size, places),
            lambda: Value(f"({a.text} - {b.text})", common, a.size + b.size, places),
            lambda: Value(f"({a.text} * {b.text})", common, a.size * b.size, a.places + b.places),
            lambda: Value(f"({a.text} * 1048577.0)", "double", a.size * 1048577, a.places),
            lambda: Value(f"{pick}(({common}){a.text}, ({common}){b.text})", common, size, places),
            lambda: Value(
                f"({self.condition(scope, 0)} ? {a.text} : {b.text})", common, size, places
            ),
            lambda: Value(f"{self.rng.choice(['fabs', 'floor', '-'])}({a.text})", a.type,
                          a.size + 1, a.places),
            lambda: self.rounded(a),
            lambda: Value(f"round({a.text})", a.type, a.size + 1),
            lambda: Value(f"copysign(({common}){a.text}, ({common}){self.element('x', scope)})",
                          common, a.size, a.places),
            lambda: Value(f"(float)({self.integer(scope, depth - 1).text} % 64)", "float", 64),
            lambda: Value(f"(double)(int){self.integer(scope, depth - 1).text}", "double", 1 << 31),
        ]  # fmt: skip
        result = self.rng.choice(forms)()
        return result if result.is_exact() else a

    def rounded(self, value: Value) -> Value:
        """Rounding an exact value loses digits, and loses the same ones in every right kernel."""
        size, places = value.size * 2050, value.places
        if not Value("", "float", size, places).is_exact():
            return Value(f"(double)(float){value.text}", "double", 2 * value.size, places)
        text = f"__half2float(__float2half((float){value.text} * 1025))"
        return Value(text, "float", size, places)

    def real_within(self, scope: Scope, size: float, places: int) -> Value:
        while True:
            value = self.real(scope, self.rng.randrange(4))
            if value.size <= size and value.places <= places:
                return value
