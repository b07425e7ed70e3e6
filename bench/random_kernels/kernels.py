"""Random kernels that are free of races, with their contracts and the launches to compare."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from random import Random

from idioms import lists, rows_by_waves, swaps
from irregular import across_lanes, scatter
from program import Kernel
from values import DIGITS, NARROW, Scope, Value, Values

PARAMETERS = """const float *x, const __half *h, const int *k, const int *p, const unsigned *u,
    const unsigned char *b, float *y, float *v, double *w, int *z, int rows, int cols, int step,
    unsigned seed, float alpha"""
CONTRACT = (
    "rows=1..2000 cols=1..2048 step=0..1000000 seed=0..4294967295 alpha=-2..2 "
    "p[rows*cols]=0..cols-1 " + " ".join(f"{name}[rows*cols]" for name in "xhkubyvwz")
)
SCALARS = {
    "rows": "int", "cols": "int", "step": "int", "seed": "unsigned", "alpha": "float",
    "blocks": "unsigned", "threads": "unsigned",  # where the contract leaves them open
}  # fmt: skip
BUFFERS = """size_t n = rows * cols;
    auto x = d.reals<float>("x", n); auto h = d.reals<__half>("h", n);
    auto k = d.integers<int>("k", n), p = d.below<int>("p", n, cols);
    auto u = d.integers<unsigned>("u", n); auto b = d.below<unsigned char>("b", n, 256);
    auto y = d.reals<float>("y", n), v = d.reals<float>("v", n, 2e-5);
    auto w = d.reals<double>("w", n); auto z = d.integers<int>("z", n);"""
ARGUMENTS = "x, h, k, p, u, b, y, v, w, z, rows, cols, step, seed, alpha"
MOST_TERMS = 1 << 14


@dataclass
class Fold:
    """A variable that gathers terms."""

    declaration: str
    result: Value
    join: Callable[[str, str], str]  # the statement that takes a term into a variable
    term: Callable[[Scope], str]


class Maker:
    def __init__(self, seed: int) -> None:
        self.rng = Random(seed)
        self.values = Values(self.rng)
        self.chance = self.values.chance
        self.serial = 0

    def name(self, stem: str) -> str:
        self.serial += 1
        return f"{stem}{self.serial}"

    def real_fold(self, name: str, parallel: bool) -> Fold:
        kind = self.rng.choice(list(DIGITS))
        size, places = (32, 4) if kind == "float" else (1 << 32, 6)

        def term(scope: Scope) -> str:
            return self.values.real_within(scope, size, places).text

        result = Value(name, kind, size * MOST_TERMS, places)
        if self.chance(0.6):
            first = self.rng.choice(["0", "0", "1.5f"])
            return Fold(f"{kind} {name} = {first};", result, "{} += {};".format, term)
        forms = ["{0} = fmax({0}, (T){1});", "{0} = fmin({0}, (T){1});"]
        forms += ["if ({1} > {0}) {0} = {1};", "{0} = {1} < {0} ? {1} : {0};"]
        forms += [] if parallel else ["{0} = larger<T>({0}, {1});"]
        first = self.rng.choice(["-INFINITY", "INFINITY", "0", "-3", "x[r * cols]"])
        join = self.rng.choice(forms).replace("T", kind).format
        return Fold(f"{kind} {name} = {first};", Value(name, kind, size, places), join, term)

    def fold(self, parallel: bool = False) -> Fold:
        name = self.name("s")
        if self.chance(0.6):
            return self.real_fold(name, parallel)
        kind = self.rng.choice(["unsigned", "long", "int", *([] if parallel else NARROW)])

        def term(scope: Scope) -> str:
            return f"({'unsigned' if kind != 'long' else 'int'}){self.values.integer(scope).text}"

        forms = ["{0} += {1};", "{0} += {1};", "{0} = larger<T>({0}, {1});", "{0} -= {1};"]
        forms += ["{0} |= {1};", "{0} ^= {1};", "{0} = {1};", "{0} = {0} * 31u + {1};"]
        join = self.rng.choice(forms[1:3] if parallel else forms).replace("T", kind).format
        if parallel and kind == "int":
            join = "{0} = larger<int>({0}, {1});".format
        size = (1 << 46) if kind == "long" else NARROW.get(kind, 1 << 32)
        result = Value(name, "int" if kind in NARROW else kind, size)
        return Fold(f"{kind} {name} = {self.rng.choice([0, 0, 9])};", result, join, term)

    def store(self, scope: Scope, column: str) -> str:
        values, at = self.values, f"[r * cols + ({column})]"
        real = values.real(scope)
        forms = [
            f"y{at} {self.rng.choice(['=', '=', '+='])} {values.real_within(scope, 32, 4).text};",
            f"z{at} = {values.integer(scope, 3).text};",
            f"w{at} = {real.text};",
            f"v{at} = {real.text} / {self.rng.choice(['cols', '3', values.real(scope, 1).text])};",
            f"v{at} = {self.rng.choice(['sqrtf', 'expf'])}(clip<float>({real.text}, 9));",
        ]
        return self.rng.choice(forms)

    def keep(self, value: Value, column: str) -> str:
        return f"w[r * cols + {column}] = {value.text};"

    def declare(self, scope: Scope) -> str:
        value = self.values.real(scope) if self.chance(0.5) else self.values.integer(scope)
        name = self.name("t")
        text = f"{value.type} {name} = {value.text};"
        if self.chance(0.15):
            capture = self.rng.choice("=&")
            text += f" auto f{name} = [{capture}] {{ return {name}; }}; {name} = 1;"
            name = f"f{name}()"
        scope.variables.append(Value(name, value.type, max(value.size, 1), value.places))
        return text

    def guarded(self, scope: Scope, statement: str) -> str:
        if self.chance(0.7):
            return statement
        return f"if ({self.values.condition(scope)}) {{ {statement} }}"

    def stores(self, scope: Scope, column: str) -> str:
        lines = [self.declare(scope) for _ in range(self.rng.randrange(3))]
        count = self.rng.choice([1, 1, 2, 3])
        return "\n".join(
            lines + [self.guarded(scope, self.store(scope, column)) for _ in range(count)]
        )

    def head(self, j: str) -> str:
        """A loop whose index stays inside the row."""
        end = f"({self.values.rare()} ? cols / 2 : cols)" if self.chance(0.25) else "cols"
        return self.rng.choice([
            *[f"for (int {j} = 0; {j} < {end}; {j}++)"] * 5,
            f"for (int {j} = 0; {j} < cols && {j} < {end}; ++{j})",
            f"for (int {j} = {self.rng.choice([1, 2, 100])}; {j} < {end}; {j} += {self.rng.randrange(1, 4)})",
            f"for (int {j} = {end} - 1; {j} >= 0; {j}--)",
            f"for (int {j} = 0; {j} != {end}; {j}++)",
            f"for (int {j} = 0; {j} < min(cols, 3); {j}++)",
            f"for (int {j} = 0; {j} <= r % cols; {j}++)",
            f"for (int {j} = 0; {j} < p[r * cols]; {j}++)",
            f"for (int {j} = 0; {j} + 1u < cols; {j} += 2u)",
            f"for (int {j} = 0; {j} < cols && x[r * cols + {j}] != 7.75f; {j}++)",
        ])  # fmt: skip

    def jump(self, scope: Scope, j: str) -> str:
        limit = self.rng.choice([5, 100, 1000])
        reason = self.rng.choice([f"{j} > {limit}", f"{j} >= step", self.values.condition(scope)])
        return f"if ({reason}) {self.rng.choice(['break', 'continue', 'continue', 'return'])};"

    def loop(self, scope: Scope) -> str:
        """A loop of one thread over its row, which leaves its folds in `scope`."""
        j = self.name("j")
        inner = scope.inner(j)
        folds = [self.fold() for _ in range(self.rng.choice([0, 1, 1, 2]))]
        if folds and self.chance(0.08):
            inner.variables.append(folds[0].result)
        opening = [self.declare(inner) for _ in range(self.rng.randrange(2))]
        body = [self.guarded(inner, f.join(f.result.text, f.term(inner))) for f in folds]
        if folds and self.chance(0.2):
            i = self.name("i")
            term = folds[0].join(folds[0].result.text, folds[0].term(inner.inner(i)))
            body.append(f"for (int {i} = 0; {i} < min(cols, 3); {i}++) {{ {term} }}")
        if not folds or self.chance(0.15):
            body += [
                self.guarded(inner, self.store(inner, self.values.column(inner)))
                for _ in range(self.rng.choice([1, 1, 2]))
            ]
        if self.chance(0.25):
            body.insert(self.rng.choice([0, 0, len(body)]), self.jump(inner, j))
        scope.variables += [f.result for f in folds]
        after = [self.keep(f.result, f"{i} % cols") for i, f in enumerate(folds)]
        loop = [f"{self.head(j)} {{", *opening, *body, "}"]
        return "\n".join([*(f.declaration for f in folds), *loop, *after])

    # Each of these returns the body, the contract's geometry, and the launch's.

    def thread_for_each_row(self) -> tuple[str, str, str]:
        scope = Scope(owns_row=self.chance(0.4))
        lines = ["int r = blockIdx.x * blockDim.x + threadIdx.x;", "if (r >= rows) return;"]
        lines += [self.loop(scope) for _ in range(self.rng.choice([1, 1, 2]))]
        if self.chance(0.4):
            lines.append(self.stores(scope, self.values.column(scope)))
        return "\n".join(lines), "grid((rows+63)/64) block(64)", "(rows + 63) / 64, 64"

    def thread_for_each_element(self) -> tuple[str, str, str]:
        body = f"int r = i / cols, c = i % cols;\n{self.stores(Scope().inner('c'), 'c')}"
        first = f"{self.rng.choice(['int', 'unsigned', 'size_t'])} i = blockIdx.x * blockDim.x + threadIdx.x"
        if self.chance(0.5):
            loop = f"for ({first}; i < rows * cols; i += gridDim.x * blockDim.x) {{\n{body}\n}}"
            return loop, "grid(any) block(64)", "blocks, 64"
        return (
            f"{first};\nif (i >= rows * cols) return;\n{body}",
            "block.x=64,128 grid((rows*cols+block.x-1)/block.x)",
            "(rows * cols - 1) / threads + 1, threads",
        )

    def combine(self, fold: Fold) -> str:
        """Leaves in every thread what a tree makes of the threads' values."""
        name, kind = fold.result.text, fold.result.type
        part, last = f"part_{name}", self.rng.choice([0, 0, 0, 1])
        if self.chance(0.5):
            return f"""__shared__ {kind} {part}[128];
{part}[t] = {name};
__syncthreads();
for (int d = 64; d > {last}; d /= 2) {{
if (t < d) {{ {fold.join(f"{part}[t]", f"{part}[t + d]")} }}
__syncthreads();
}}
{name} = {part}[0];"""
        shuffle = self.rng.choice(["__shfl_down", "__shfl_xor"])
        return f"""__shared__ {kind} {part}[2];
for (int d = 32; d > {last}; d >>= 1) {{
{kind} other = {shuffle}({name}, d);
{fold.join(name, "other")}
}}
if (t % 64 == 0) {part}[t / 64] = {name};
__syncthreads();
{name} = {part}[0];
{fold.join(name, f"{part}[1]")}"""

    def block_for_each_row(self) -> tuple[str, str, str]:
        scope, lines = Scope(), ["int r = blockIdx.x, t = threadIdx.x;"]
        for _ in range(self.rng.choice([1, 1, 2])):
            fold, inner = self.fold(parallel=True), scope.inner("j")
            take = self.guarded(inner, fold.join(fold.result.text, fold.term(inner)))
            lines += [fold.declaration, f"for (int j = t; j < cols; j += blockDim.x) {{ {take} }}"]
            lines.append(self.combine(fold))
            scope.variables.append(fold.result)
        body = self.stores(scope.inner("j"), "j") if self.chance(0.6) else ""
        keep = self.keep(scope.variables[-1], "j") if "w[" not in body else ""
        lines.append(f"for (int j = t; j < cols; j += 128) {{\n{body}\n{keep}\n}}")
        return "\n".join(lines), "grid(rows) block(128)", "rows, 128"

    def lanes_for_each_row(self) -> tuple[str, str, str]:
        lanes, fold = self.rng.choice([8, 32, 64]), self.fold(parallel=True)
        inner, name = Scope().inner("j"), fold.result.text
        take = self.guarded(inner, fold.join(name, fold.term(inner)))
        width = self.rng.choice(["", f", {lanes}"])
        end = f"w[r * cols] = {name};"
        if fold.result.type == "double" and self.chance(0.5):
            end = f"atomicAdd(&w[r / 2], {name} / 4);"
        body = f"""int i = blockIdx.x * 128 + threadIdx.x, r = i / {lanes}, lane = i % {lanes};
if (r >= rows) return;
{fold.declaration}
for (int j = lane; j < cols; j += {lanes}) {{ {take} }}
for (int d = {lanes // 2}; d; d /= 2) {{
{fold.result.type} other = __shfl_down({name}, d{width});
{fold.join(name, "other")}
}}
if (lane == 0) {end}"""
        grid = f"(rows*{lanes}+127)/128"
        return body, f"grid({grid}) block(128)", f"{grid.replace('rows', 'rows')}, 128"

    def tile_with_border(self) -> tuple[str, str, str]:
        def cell(shift: int, inside: str) -> str:
            more = f" && {self.values.condition(Scope(), 0)}" if self.chance(0.2) else ""
            outside = self.rng.choice(["0", "0", "0", "2"])
            return f"{inside}{more} ? x[r * cols + c + {shift}] : {outside}"

        scope = Scope([Value(f"tile[t + {i}]", "float", 8, 2) for i in range(3)]).inner("c")
        body = f"""__shared__ float tile[66];
int r = blockIdx.y, t = threadIdx.x, c = blockIdx.x * 64 + t;
tile[t + 1] = {cell(0, "c < cols")};
if (t == 0) tile[0] = {cell(-1, "c > 0")};
if (t == 63) tile[65] = {cell(1, "c + 1 < cols")};
__syncthreads();
if (c >= cols) return;
w[r * cols + c] = tile[t] + 2 * tile[t + 1] - tile[t + 2];
{self.stores(scope, "c")}"""
        return body, "grid((cols+63)/64, rows) block(64)", "dim3((cols + 63) / 64, rows), 64"

    def atomics(self) -> tuple[str, str, str]:
        scope = Scope().inner("c")
        target = self.rng.choice(["0", "r", "c", "c / 2", "p[i]", "(r + c) % cols"])
        term = self.values.integer(scope).text
        update = self.rng.choice([
            f"atomicAdd((unsigned *)&z[{target}], (unsigned){term});",
            f"{{ int more = (short){term}; if (more > 0) atomicAdd((unsigned *)&z[{target}], more); }}",
            f"atomic{self.rng.choice(['Max', 'Min', 'Or', 'And', 'Xor'])}(&z[{target}], (int){term});",
            f"atomic{self.rng.choice(['Max', 'Min'])}((unsigned *)&z[{target}], (unsigned){term});",
            f"atomicAdd(&z[{target}], b[i]); atomicAdd(&z[r * cols + p[i]], 1);",
            f"atomicAdd(&w[{target}], (double){self.values.real_within(scope, 1 << 24, 4).text});",
        ])  # fmt: skip
        body = f"""int i = blockIdx.x * 64 + threadIdx.x, r = i / cols, c = i % cols;
if (r < rows) {{ {self.guarded(scope, update)} }}"""
        return body, "grid((rows*cols+63)/64) block(64)", "(rows * cols + 63) / 64, 64"

    def product(self) -> tuple[str, str, str]:
        """Rows of x times rows of h, or a transposition, directly or through shared tiles."""
        kind, scope = self.rng.choice(list(DIGITS)), Scope().inner("c")
        left = self.rng.choice(["x[r * cols + J]", "x[r * cols + J]", "fmaxf(x[r * cols + J], 0)"])
        right = "__half2float(h[C * cols + J])"
        ends = [
            f"({self.values.rare()} ? cols / 2 : cols)" if self.chance(0.2) else "cols"
            for _ in "ab"
        ]
        direct = f"""for (int j = 0; j < {ends[0]} && r < rows && c < side; j++)
sum += ({kind}){left.replace("J", "j")} * {right.replace("J", "j").replace("C", "c")};"""
        tiled = f"""__shared__ float left[8][8], right[8][9];
for (int start = 0; start < cols; start += 8) {{
int j = start + tx, other = blockIdx.x * 8 + ty;
left[ty][tx] = r < rows && j < {ends[0]} ? {left.replace("J", "j")} : 0;
right[ty][tx] = other < side && j < {ends[1]} ? {right.replace("J", "j").replace("C", "other")} : 0;
__syncthreads();
for (int i = 0; i < 8; i++) sum += ({kind})left[ty][i] * right[tx][i];
__syncthreads();
}}"""
        turned = "if (r < side && c < side) sum = x[c * cols + r];"
        scope.variables.append(Value("sum", kind, 64 * 2048, 4))
        body = f"""int tx = threadIdx.x, ty = threadIdx.y, side = min(rows, cols);
int c = blockIdx.x * 8 + tx, r = blockIdx.y * 8 + ty;
{kind} sum = 0;
{self.rng.choice([direct, tiled, tiled, turned])}
if (r >= rows || c >= side) return;
{self.stores(scope, "c") if self.chance(0.5) else ""}
w[r * cols + c] = sum;"""
        blocks = "dim3((rows + 7) / 8, (rows + 7) / 8), dim3(8, 8)"
        return body, "grid((rows+7)/8, (rows+7)/8) block(8, 8)", blocks

    def idiom(self) -> tuple[str, str, str]:
        """What the lifter knows in closed form, written rightly and nearly so."""
        rng, scope = self.rng, Scope().inner("j")
        term = self.values.real_within(scope, 32, 4).text
        head, number = self.head("j"), f"fminf(fmaxf((float){term}, -9), 9)"
        first = rng.choice(["-INFINITY", "-1e30f", "0", "x[r * cols]"])
        rescale = rng.choice([
            "float next = fmaxf(top, e); total = total * expf(top - next) + expf(e - next); top = next;",
            "if (e > top) { total = total * expf(top - e) + 1; top = e; } else total += expf(e - top);",
            "if (e > top) { total *= expf(top - e); top = e; } total += expf(e - top);",
            "float next = fmaxf(top, e); total = total + expf(top - next) + expf(e - next); top = next;",
        ])  # fmt: skip
        slot = rng.choice(["j % 4", "i", "step % 4", "b[r * cols + j] % 4"])
        body = rng.choice([
            f"""float top = {first}; int at = -1;
{head} {{ float e = {term}; if (e {rng.choice([">", ">", ">=", "<"])} top) {{ top = e; at = j; }} }}
z[r * cols] = at; y[r * cols] = top;""",
            f"""float top = {rng.choice(["-1e30f", "0"])}, total = 0;
{head} {{ float e = {number}; {self.guarded(scope, rescale)} }}
v[r * cols] = total; y[r * cols] = top;""",
            f"""float own[4] = {{1}};
{head} for (int i = 0; i < {rng.choice([1, 4])}; i++) own[{slot}] += {term};
for (int i = 0; i < 4 && i < cols; i++) y[r * cols + i] = own[i];""",
            f"""float before = {rng.choice(["x[r * cols]", "0"])};
for (int j = {rng.choice([0, 1, 1])}; j < cols; j++) {{
float now = x[r * cols + j]; y[r * cols + j] = now - before; {self.guarded(scope, "before = now;")}
}}""",
            f"""double total = 0;
{head} switch ({self.values.integer(scope, 1).text} & 3) {{
case 0: total += {term}; {rng.choice(["break;", ""])}
case 2: {rng.choice(["continue;", "total -= 1; break;"])}
default: total += 2;
}}
w[r * cols] = total;""",
            f"""float total = 0; int last = cols; bool done = {rng.choice(["false", "false", "step % 2"])};
{head} {{
if ({self.values.condition(scope)}) {{ done = true; last = j; }}
total += (last - j) % 4 * {term};
{rng.choice(["if (done) break;", "if (done) break;", "if (done && j % 2) break;"])}
}}
y[r * cols] = total; z[r * cols] = last;""",
            f"""float total = 0; int j = 0;
while ({rng.choice(["j < cols", "j < cols && j < step", "j + 1 < cols"])}) {{ total += {term}; j += {rng.choice([1, 3])}; }}
y[r * cols] = total; z[r * cols] = j;""",
        ])  # fmt: skip
        opening = "int r = blockIdx.x * 64 + threadIdx.x;\nif (r >= rows) return;\n"
        return opening + body, "grid((rows+63)/64) block(64)", "(rows + 63) / 64, 64"

    def recurrence(self) -> tuple[str, str, str]:
        """Values that must be carried in order. Halving and adding round alike in any right code."""
        rng, scope = self.rng, Scope(owns_row=self.chance(0.3)).inner("j")
        term, other = (f"(float){self.values.real_within(scope, 32, 4).text}" for _ in "ab")
        head, at = self.head("j"), "[r * cols + j]"
        jump = self.jump(scope, "j") if self.chance(0.3) else ""
        step = rng.choice([
            f"s = s * 0.5f + {term};",
            f"float e = {term} * 1025 - t, next = s + e; t = (next - s) - e; s = next;",
            f"float old = s; s = t / 2 - {term}; t = old;",
            f"s += {term}; if (s > 9) {{ s = 0; n++; }}",
            f"s = fmaxf(s + {term}, {other}); n = n * 3 + (s > t);",
            f"for (int i = 0; i < min(cols, 3); i++) s = s / 2 + x[i]; t += {term};",
        ])  # fmt: skip
        step = self.guarded(scope, step)
        store = self.guarded(scope, rng.choice([f"y{at} = s;", f"w{at} = s; z{at} = n;"]))
        body = rng.choice([
            *[f"{head} {{ {step} {jump} }}"] * 2,
            *[f"{head} {{ {jump} {step} {store} }}"] * 2,
            f"{head} {{ {store} {jump} {step} }}",
            f"for (int j = 1; j < cols; j++) {{ {jump} y{at} = y[r * cols + j - 1] / 2 + {term}; }}",
            f"""for (int j = 0; j < cols; j++) y{at} = (j ? y[r * cols + j - 1] / 2 : 1) + {term};
for (int j = cols - 1; j >= 0; j--) w{at} = s = y{at} - s / 4;""",
            f"{head} if ({self.values.condition(scope)}) {{ z[r * cols] = j; {rng.choice(['break;', 'return;', ''])} }}",
            """int low = 0, high = cols - 1;
while (low < high) { int j = (low + high) / 2; if (x[r * cols + j] < alpha) low = j + 1; else high = j; }
n = low;""",
            f"""s = fabsf(x[r * cols]);
if (s > 0) {rng.choice(["while (s < 99) { s *= 2; n++; }", "for (;;) { if (s > 99) break; s *= 2; n++; }", "do { s *= 2; t++; } while (s < 99);"])}""",
            f"""Tally tally(step);
{head} {{ tally.take({term}, j); {jump} }}
Row<double>{{w, r * cols}}(0) = tally.total; n = tally.count + tally.last[0] - tally.last[1];""",
        ])  # fmt: skip
        body = f"""int r = blockIdx.x * 64 + threadIdx.x;
if (r >= rows) return;
float s = {rng.choice(["0", "alpha", "x[r * cols]"])}, t = 0; unsigned n = 0;
{body}
{rng.choice(["v[r * cols] = s;", "v[r * cols] = t + n % 64;", "v[r * cols] = n % 512;"])}"""
        return body, "grid((rows+63)/64) block(64)", "(rows + 63) / 64, 64"

    def other_types(self) -> tuple[str, str, str]:
        """Buffers that are read and written as what they were not declared as."""
        scope = Scope().inner("c")
        number, real = self.values.integer(scope).text, self.values.real_within(scope, 32, 4).text
        body = self.rng.choice([
            f"""Record *out = (Record *)z + i;
{self.rng.choice([f"out->low = {number}; out->flag += out->tag;", f"*out = Record{{(short){number}, 1, b[i]}};"])}""",
            f"Pun pun; pun.bits = u[i]; pun.{self.rng.choice(['halves[1]', 'bytes[c % 4]'])} = {number}; z[i] = pun.bits;",
            f"""if (i % 2 == 0 && i + 1 < rows * cols) {{
int2 both = *(const int2 *)(x + i); float *own = (float *)&both;
own[1] += {real}; *(int2 *)(y + i) = both;
}}""",
            f"__half pair[2] = {{h[i], __half((float)(c % 9))}}; memcpy(&z[i], pair, sizeof pair); y[i] = {real};",
            """const Block *blocks = (const Block *)k + i / cols * cols / 2;
double sum = 0;
for (int j = 0; j < cols / 2 && !c; j++)
for (auto q : blocks[j].q) sum += blocks[j].scale * q;
w[i] = sum;""",
            f"""char own[8] = {{}}; *(short *)&own[c % 4 * 2] = {number}; own[1] ^= b[i];
z[i] = ((int *)own)[r % 2];""",
            f"""float *out = nullptr;
if ({self.values.condition(scope)}) out = y + i; else if (c % 3) out = v + r * cols + c;
if (out) *out = {real};""",
            """const int *in;
for (int j = 0; j < min(cols, 3); j++) {
if (j < c && step % 2) in = k + j; else in = p + i;
if (j == 1) z[i] = *in;
}""",
            f"char *out = (char *)(z + i); *(short *)out = {number}; out[{self.rng.choice([1, 2, 3])}] = b[i];",
            f"if (p[r * cols] == c) w[r] = {real};",
            f"if (!c) for (int j = r * cols; j < r * cols + cols; j += rows) w[j] = x[j] + {real};",
            f"atomic{self.rng.choice(['Or', 'Xor', 'And'])}(&z[{self.rng.choice(['r', '0', 'i'])}], (int){number});",
        ])  # fmt: skip
        body = f"int i = blockIdx.x * 64 + threadIdx.x, r = i / cols, c = i % cols;\nif (i >= rows * cols) return;\n{body}"
        return body, "grid((rows*cols+63)/64) block(64)", "(rows * cols + 63) / 64, 64"

    def votes(self) -> tuple[str, str, str]:
        scope = Scope().inner("c")
        vote = self.rng.choice(
            [
                "__any({})",
                "__all({})",
                "__popcll(__ballot({}))",
                "__ballot({}) >> 33",
                "__syncthreads_count({})",
            ]
        )
        leave = "" if "sync" in vote else self.rng.choice(["", "if (t >= cols) return;"])
        body = f"""int r = blockIdx.x, t = threadIdx.x, c = t % cols;
{leave}
int result = {vote.format(self.values.condition(scope))};
if (t < cols) z[r * cols + t] = result;"""
        return body, "grid(rows) block(128)", "rows, 128"

    def through_memory(self) -> tuple[str, str, str]:
        """A block that passes values between its threads in a row of y, behind barriers."""
        scope = Scope().inner("j")
        first = self.guarded(
            scope, f"y[r * cols + j] = {self.values.real_within(scope, 32, 4).text};"
        )
        writers = self.rng.choice(
            [
                "int j = t; j < cols; j += 64",
                "int j = 0; j < cols && !t; j++",
                "int j = t; j < 1; j += 64",
            ]
        )
        body = f"""int r = blockIdx.x, t = threadIdx.x;
for ({writers}) {{ {first} }}
__syncthreads();
for (int j = t; j < cols; j += 64)
w[r * cols + j] = y[r * cols + ({self.values.column(scope)})] - 2 * y[r * cols + cols - 1 - j];"""
        return body, "grid(rows) block(64)", "rows, 64"

    def launches(self) -> list[list[float]]:
        rng, found = self.rng, []
        for i in range(12):
            cols = rng.choice([1, 2, 5, 63, 64, 130, 257, 1024, 1100, *self.values.lengths])
            step = rng.choice([rng.randrange(10**6), rng.randrange(200), *self.values.steps * 2])
            rows = rng.randint(1, 3 if cols > 200 else 70 if cols < 10 or i < 2 else 9)
            scalars = [rows, cols, step, rng.getrandbits(32), rng.randint(-8, 8) / 4]
            found.append([*scalars, rng.choice([1, 2, 7, 40]), rng.choice([64, 128])])
        return found


def make(seed: int) -> Kernel:
    maker = Maker(seed)
    kinds: list[Callable[[], tuple[str, str, str]]] = [
        *[maker.thread_for_each_row] * 5, *[maker.block_for_each_row] * 3,
        *[maker.thread_for_each_element] * 2, maker.tile_with_border, maker.atomics,
        *[maker.product] * 2, *[maker.idiom] * 4, maker.through_memory, maker.lanes_for_each_row,
        *[maker.recurrence] * 7, *[maker.other_types] * 5, maker.votes,
        *[partial(scatter, maker.values)] * 5, *[partial(across_lanes, maker.values)] * 4, maker.atomics,
        *[partial(idiom, maker.values) for idiom in (swaps, lists, rows_by_waves)] * 4,
    ]  # fmt: skip
    body, clauses, geometry = maker.rng.choice(kinds)()
    timed = maker.rng.choice(["rows=256, cols=1024", "rows=2000, cols=40", "rows=8, cols=2048"])
    source = f"""// gaia: optimize {CONTRACT}
// gaia: {clauses} at({timed})
__global__ void kernel_{seed}({PARAMETERS})
{{
{body}
}}
"""
    return Kernel(f"kernel_{seed}", source, SCALARS, maker.launches(), BUFFERS, geometry, ARGUMENTS)
