#!/usr/bin/env python3
"""Times what gaia-cc adds to a build, beside ccache.

Commands that are compared take turns. A time is the median CPU time of a command and its children,
but each miss is run once.
Exits with 1 if a goal is missed.
"""

import argparse
import contextlib
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MARKED = (ROOT / "bench/launches.hip").read_text()
UNMARKED = MARKED.replace("// gaia:", "//")
ARCH = "--offload-arch=gfx90a"
# ccache, and Gaia's index, distrust a file that has only just been written.
SETTLING_SECONDS = 2.5
SAMPLING_SECONDS = 0.025


def cpu_time(command: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command.split(), check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def medians(rounds: int, *commands: str) -> list[float]:
    """In milliseconds, after a round that warms the caches."""
    times = [[cpu_time(command) for command in commands] for _ in range(rounds + 1)]
    return [statistics.median(column) * 1000 for column in zip(*times[1:])]


def report(name: str, value: float, unit: str, goal: float, basis: str) -> bool:
    verdict = "met" if value <= goal else "MISSED"
    print(f"{name:<38}{value:8.3f}{unit:<4} goal {goal:.2f}: {verdict:<7}({basis})", flush=True)
    return value <= goal


def own_time_unmarked() -> bool:
    """A compiler that does nothing leaves only the launcher's time."""
    Path("idle").mkdir()
    shutil.copy(shutil.which("true") or "/bin/true", "idle/hipcc")
    idle = f"idle/hipcc {ARCH} -c unmarked.hip"
    alone, gaia = medians(300, idle, f"gaia-cc {idle}")
    return report("own time, unmarked file", gaia - alone, " ms", 2, "before an idle compiler")


def own_time_on_a_hit() -> bool:
    cached = f"ccache hipcc {ARCH} -c marked.hip"
    ccache, both = medians(100, cached, f"gaia-cc {cached}")
    assert b"gaia-entry:" in Path("marked.o").read_bytes()
    return report("own time, hit", both - ccache, " ms", ccache, "the goal is ccache's direct hit")


def whole_hit() -> bool:
    plain, gaia = medians(7, f"hipcc {ARCH} -c marked.hip", f"gaia-cc {ARCH} -c marked.hip")
    return report("hit against plain hipcc", gaia / plain, "x", 1.3, f"hipcc takes {plain:.0f} ms")


def project(files: int) -> bool:
    totals = {"hipcc": 0.0, "gaia-cc": 0.0}
    for i in range(files):
        Path(f"f{i}.hip").write_text(UNMARKED.replace("twice", f"twice{i}"))
        for compiler in sorted(totals, reverse=bool(i % 2)):
            totals[compiler] += cpu_time(f"{compiler} {ARCH} -c f{i}.hip")
    ratio, basis = totals["gaia-cc"] / totals["hipcc"], f"hipcc takes {totals['hipcc']:.0f} s"
    return report(f"{files} unmarked files against hipcc", ratio, "x", 1.01, basis)


def auto_project(files: int) -> bool:
    """Each file has a kernel. ccache serves the rebuilds, so that hipcc's noise hides nothing."""
    names = [f"f{i}" for i in range(files)]
    for name in names[1:]:
        source = kernel(name).split("\n", 1)[1]
        Path(f"{name}.hip").write_text(f"#include <hip/hip_runtime.h>\n{source}")
    Path("f0.hip").write_text(UNMARKED)
    time.sleep(SETTLING_SECONDS)
    os.environ.update(GAIA_KERNELS="auto", GAIA_CHECK_BUDGET="0.2s", GAIA_BUDGET="1h")

    def build(launcher: str) -> float:
        compiles = sum(cpu_time(f"{launcher} ccache hipcc {ARCH} -c {name}.hip") for name in names)
        return compiles + cpu_time(f"{launcher} hipcc {ARCH} {'.o '.join(names)}.o -o app")

    plain = build("")
    build("gaia-cc")
    added = statistics.median(build("gaia-cc") - build("") for _ in range(3))
    build("gaia-cc")
    assert b"gaia-entry:" in Path("app").read_bytes()
    basis = f"{added:.2f} s beside hipcc's {plain:.0f} s"
    return report(f"auto, {files} files from a warm cache", 100 * added / plain, "%", 5, basis)


def kernel(name: str, lines: int = 1, head: str = "") -> str:
    steps = "".join(f"    v = v * 0.{i + 1}f + x[i];\n" for i in range(lines))
    return (
        "// gaia: optimize n=1..4096 x[n] y[n] grid((n+255)/256) block(256)\n"
        f"{head}__global__ void {name}(const float *x, float *y, int n)\n{{\n"
        "    int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
        f"    if (i >= n) return;\n    float v = x[i];\n{steps}    y[i] = v;\n}}\n"
    )


def many_kernels(count: int) -> str:
    return "".join(kernel(f"k{i}", 5) for i in range(count))


def many_instances(count: int) -> str:
    return kernel("k", 5, "template <int N> ").replace("= v;", "= v * N;") + "".join(
        f"template __global__ void k<{i}>(const float *, float *, int);\n" for i in range(count)
    )


def many_lines(count: int) -> str:
    return kernel("k", count)


def many_headers(count: int) -> str:
    helper = "__device__ inline float f{0}_{1}(float v) {{ return v + {1}; }}\n"
    for i in range(count):
        Path(f"h{i}.h").write_text("".join(helper.format(i, j) for j in range(10)))
    return "".join(f'#include "h{i}.h"\n' for i in range(count)) + kernel("k")


def session_memory(session: int) -> int:
    """In KiB. Pages that several processes share, such as LLVM's, are divided among them."""
    total = 0
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if os.getsid(int(pid)) == session:
                sums = Path(f"/proc/{pid}/smaps_rollup").read_text()
                total += sum(map(int, re.findall(r"^Pss: +(\d+)", sums, re.MULTILINE)))
    return total


def costs(command: str, env: dict[str, str]) -> dict[str, float]:
    """Of a command and all its children."""
    started, peak = time.monotonic(), 0
    child = subprocess.Popen(
        command.split(), env=os.environ | env, stderr=subprocess.DEVNULL, start_new_session=True
    )
    while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
        peak = max(peak, session_memory(child.pid))
        time.sleep(SAMPLING_SECONDS)
    assert ended[1] == 0, command
    cpu = ended[2].ru_utime + ended[2].ru_stime
    return {"CPU s": cpu, "wall s": time.monotonic() - started, "peak MiB": peak / 1024}


def miss(name: str, text: str, state: str) -> bool:
    """Gaia keeps precompiled headers in `state`, apart from the cache."""
    Path("miss.hip").write_text(f"#include <hip/hip_runtime.h>\n{text}")
    env = {"GAIA_MODE": "cached", "GAIA_CACHE_DIR": f"{state}/{name}", "XDG_CACHE_HOME": state}
    plain, gaia = (costs(f"{cc} {ARCH} -O3 -c miss.hip", env) for cc in ("hipcc", "gaia-cc"))
    assert b"nothing was cached" in Path("miss.o").read_bytes()
    met = [
        report(f"miss, {name}: {what}", gaia[what] / cost, "x", 2, f"hipcc takes {cost:.1f}")
        for what, cost in plain.items()
    ]
    return all(met)


def misses() -> bool:
    """A miss without a search, at the usual size and at ten times it."""
    state = str(Path("state").resolve())
    met = [miss("first on a machine", many_kernels(1), state)]
    usual = {many_kernels: 10, many_instances: 10, many_lines: 300, many_headers: 200}
    for write, size in usual.items():
        what = write.__name__.removeprefix("many_")
        met += [miss(f"{count} {what}", write(count), state) for count in (size, 10 * size)]
    return all(met)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument(
        "--files", type=int, default=0, help="also build so many; 200 take 20 minutes"
    )
    parser.add_argument("--misses", action="store_true", help="time only the misses")
    parser.add_argument("--auto", type=int, default=0, help="time only auto, on so many files")
    args = parser.parse_args()
    build = args.build.resolve()
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        os.environ.update(PATH=f"{build / 'bin'}:{os.environ['PATH']}", CCACHE_DIR=f"{work}/ccache")
        os.environ.update(
            GAIA_CACHE_DIR=f"{work}/cache", GAIA_MAX_CANDIDATES="1", XDG_CONFIG_HOME=work
        )
        Path("marked.hip").write_text(MARKED)
        Path("unmarked.hip").write_text(UNMARKED)
        time.sleep(SETTLING_SECONDS)
        if args.auto:
            return 0 if auto_project(args.auto) else 1
        results = [misses()]
        if not args.misses:
            results += [own_time_unmarked(), own_time_on_a_hit(), whole_hit()]
        if args.files:
            results.append(project(args.files))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
