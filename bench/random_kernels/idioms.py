"""Random kernels in the idioms of production code, written rightly and nearly so.

Each function returns the body, the contract's geometry, and the launch's.
"""

from irregular import THREAD_FOR_EACH_ROW
from values import Scope, Values

EACH_ROW = "int r = blockIdx.x * 64 + threadIdx.x;\nif (r >= rows) return;"


def swap_loop(values: Values, scope: Scope) -> str:
    rng = values.rng
    at = rng.choice(["0", "r", "c", "p[i]", "r * cols + p[i]"])
    real, whole = values.real_within(scope, 1 << 10, 4).text, values.integer(scope).text
    beats = rng.choice([">", "<", ">="])
    kind, word, place, value, read, bits = rng.choice([
        ("float", "int", "y", rng.choice([real, "x[i]"]), "__int_as_float", "__float_as_int"),
        ("double", "unsigned long long", "w", real, "__longlong_as_double", "__double_as_longlong"),
        ("int", "int", "z", whole, "", ""), ("unsigned", "unsigned", "z", whole, "", ""),
    ])  # fmt: skip
    old = f"{read}(seen)"
    joins = [f"max({old}, value)", f"min(value, {old})", f"value {beats} {old} ? value : {old}"]
    joins += [f"value + {old}"] if kind in ("double", "unsigned") else []
    joins += [] if read else [f"{old} | value", f"value ^ {old}"]
    swap = "old = atomicCAS(at, seen, {}({}));".format
    loop = rng.choice([
        *[f"do {{ seen = old; {swap(bits, rng.choice(joins))} }} while (seen != old);"] * 2,
        f"do {{ seen = old; {swap(bits, joins[0])} }} while (seen != old || {read}(old) < value);",
        f"while (value {beats} {read}(old)) {{ seen = old; {swap(bits, 'value')} if (old == seen) break; }}",
        f"do {{ seen = old; if (!(value {beats} {old})) break; {swap(bits, 'value')} }} while (seen != old);",
    ])  # fmt: skip
    once = f"{{ {word} *at = ({word} *)&{place}[{at}], old = *at, seen; {loop} }}"
    again = f"value = value / 2; {once}" if values.chance(0.2) and not read else ""
    return f"{{ {kind} value = {value}; {once} {again} }}"


def swaps(values: Values) -> tuple[str, str, str]:
    scope = Scope().inner("c")
    loop = swap_loop(values, scope)
    loop = f"if ({values.condition(scope)}) {loop}" if values.chance(0.4) else loop
    body = f"""{EACH_ROW}
for (int c = 0; c < min(cols, 40); c++) {{ int i = r * cols + c; {loop} }}"""
    return body, *THREAD_FOR_EACH_ROW


def lists(values: Values) -> tuple[str, str, str]:
    """Counts, pointers and short arrays that the data move."""
    rng, scope = values.rng, Scope().inner("j")
    keeps, real = values.condition(scope), values.real_within(scope, 32, 4).text
    each, whole = "for (int j = 0; j < cols; j++)", values.integer(scope).text
    step = rng.choice(["n++", "n++", "n += j & 1", "n += n < j", "n += 1 - 2 * (n > 2)"])
    loop = rng.choice([
        f"int n = 0; {each} {{ if (!({keeps})) continue; y[r * cols + n] = {real}; {step}; }}\nz[r * cols] = n;",
        f"int n = 0; {each} {{ z[r * cols + n] = j; if ({keeps}) {step}; }}",
        f"float *to = y + r * cols; {each} if ({keeps}) *to++ = {real};\nz[r * cols] = to - y;",
        f"int n = 0; {each} if ({keeps}) {{ w[r * cols + n] += {real}; if (++n == 3) break; }}",
        f"int j = 0; while (j < cols && ({keeps})) {{ y[r * cols + j] = {real}; j++; }}\nz[r * cols] = j;",
        f"int n = 0; for (int j = cols - 1; j > 0; j = min(j - 1, p[r * cols + j])) y[r * cols + n++] = {real};",
        f"unsigned bins[4] = {{1}}; {each} bins[p[r * cols + j] % 4] {rng.choice(['+=', '^=', '='])} {whole};\n"
        "z[r * cols] = bins[0] + 3 * bins[1] + bins[r % 4];",
        "float *to = y + r * cols;\nfor (int i = 0; i < cols / 4; i++) "
        f"for (int j = {rng.choice(['0', '0', 'i % 2'])}; j < min(step, 4) && j < cols; j++) *to++ = {real};",
        f"{each} {{ assert(p[r * cols + j] < cols); y[r * cols + j] = x[p[r * cols + j]]; }}",
    ])  # fmt: skip
    return f"{EACH_ROW}\n{loop}", *THREAD_FOR_EACH_ROW


def rows_by_waves(values: Values) -> tuple[str, str, str]:
    """A wave walks a row that the data cut, with counters that could wrap, or by votes."""
    rng, scope = values.rng, Scope().inner("j")
    found = f"j < high && ({values.condition(scope)})"
    store = f"y[r * cols + j] = {values.real_within(scope, 32, 4).text};"
    kind = rng.choice(["int", "unsigned", "size_t"])
    voting = "for (int j = low + t; __any(j < high); j += 64)"
    loop = rng.choice([
        f"for ({kind} at = t; at < ({kind})high; at += blockDim.x) {{ int j = at; n += {found}; {store} }}",
        f"for ({kind} at = low; at {rng.choice(['<', '<='])} ({kind})high; at++) {{ int j = at; n += {found}; }}",
        f"for (int j = t; j < high; j += blockDim.x * (1 + step % 3)) {store}",
        f"for (int s = 0; s < high - low; s += blockDim.x) {{ int j = s + threadIdx.x; if (j < high - low) {store} }}",
        f"{voting} n += __popcll(__ballot({found}) {rng.choice(['', '', '& seed', '& (1ull << step % 64) - 1'])});",
        f"{voting} n += __popc(__ballot({found}));",
        f"{voting} if (__any({found})) {{ n = {rng.choice(['1', 'j - t', 'j'])}; break; }}",
        f"{voting} {{ auto all = __ballot({found}); if (all) {{ n = j - t + __ffsll(all); break; }} }}",
    ])  # fmt: skip
    body = f"""int r = blockIdx.x, t = threadIdx.x, n = 0;
int low = p[r * cols] / 2, high = p[r * cols + cols - 1];
{loop}
if (t < blockDim.x / 64.f) z[r * cols] = n;"""
    return body, "grid(rows) block(64)", "rows, 64"
