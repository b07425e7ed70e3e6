"""Recorded contracts: at a link, and with gaia record."""

import re
import shutil
import sys

import pytest
from builds import ARCH, KERNEL, MAIN, QUICK, agent_runs, trace, write_program
from conftest import BUILD, DATA, ROOT
from scripted import Scripted, compile_reference, fenced

TUNED = ["affine: tuned"]
WITH_NOTES = {"GAIA_TRIAL": "1"}


def entries(text):
    """Maps each kernel's name to its clauses."""
    found = re.findall(r"^\[.*\]\n# (.*)\n((?:[^[\n].*\n)+)", text, re.MULTILINE)
    return {name: " ".join(clauses.split()) for name, clauses in found}


@pytest.fixture(scope="module")
def zoo(module_user):
    module_user.hipcc("-std=c++17", DATA / "record/zoo.hip", "-o", "zoo")
    table = module_user.gaia("record", "--output", "zoo.contracts", "--", "./zoo").stdout
    return table, entries((module_user.dir / "zoo.contracts").read_text())


# Plain hipcc built the program, so parameters go by their place.
@pytest.mark.parametrize(
    ("kernel", "parts"),
    [
        (
            "axpy",
            [
                "arg4=1..536870912 arg1=0.000488..8190 arg2[arg4] arg3[arg4]",
                "grid((arg4+255)/256) block(256) at(arg4=10000, arg1=2)",
                "at(arg4=320000, arg1=2, weight=0.25)",
            ],
        ),
        (
            "gemm",
            ["arg1[arg4*arg6] arg2[arg5*arg6] arg3[arg4*arg5] grid((arg5+15)/16, (arg4+15)/16)"],
        ),
        (
            "tiled_gemm",
            ["arg4=16..", ":16 arg1[size_y*arg4] arg2[size_x*arg4] arg3[size_x*size_y] grid(1.."],
        ),
        ("pitched", ["arg1[arg4*arg5+arg3-arg5]"]),
        ("strided", ["arg1[arg3] arg2[arg3] grid(1..131072) block(128) let(blocks_x=grid.x)"]),
        ("looped", ["grid(1..131072) block(256) let(blocks_x=grid.x) at(grid.x=12, arg3=3000)"]),
        ("thinned", ["arg3=2 arg4=1..", "grid((arg4+15)/16, (arg5+15)/16)"]),
        ("pairs", ["arg2=1..32768 arg1[arg2] grid((arg2+255)/256)"]),
        ("block_sums", ["grid((block.x+arg3-1)/block.x) block.x=64,256 shared(4*block.x) let("]),
        ("fill", ["where(block.x!=32 || block.y==8)", "/block.y) block.x=16,32 block.y=8,16"]),
        ("sampled", ["arg4=2.44e-07..4.1 arg5=0.000122..0.5 arg6=0.000244..1 "]),
        ("rings", ["arg1[arg2*arg2", "grid((arg2+511)/512) block(256)"]),
        ("partial_sums", ["arg2[grid.x]", "shared(1024)"]),
        ("transpose", ["arg1[size_x*size_y]", "let(size_x=grid.x*16) let(size_y=grid.y*16)"]),
        (
            "spmv",
            [
                "arg1[arg6+1] offsets(arg1, arg1_total) hint(arg1)",
                "arg2[arg1_total]=0..arg2_limit-1",
                "arg4[arg2_limit]",
                "arg2_limit=1..2147483647",
            ],
        ),
        ("spans", ["arg1[].x=0..arg1_x_limit-1 arg1[].y=", "arg1_x_limit=701, arg1_y_limit=6"]),
        ("diagonal_first", ["..] arg3[arg4]"]),
        ("pitch_in_bytes", ["arg2=4*arg3 ", "arg1[arg3*arg4]"]),
        ("scatter", ["arg1[arg4]=0..arg1_limit-1", "permutation(arg1) hint(arg1)"]),
        ("rare_branches", ["arg1[arg5] arg2[arg5..] arg3[1..] arg4[arg5]"]),
        ("masked", ["arg3[arg6] arg4[arg6] arg5[", "..] grid("]),
        ("histogram", ["arg1[arg3] arg2[256]"]),
        ("filter", ["arg1[arg4+arg5-1] arg2[arg5] arg3[arg4]"]),
        ("relax", [":16 arg4=0..arg3-1 arg1[arg3*arg3]=0..", "hint(arg1)", "arg2[arg3*arg3]"]),
        (
            "by_fours",
            [":4 arg1[arg4] arg2=null arg3[arg4] alias(arg1, arg3) grid((arg4+1023)/1024)"],
        ),
        ("staged_row", ["arg3=1..512 ", "grid(1..1048576)"]),
        ("windows", ["arg3=97..", "arg1[arg3] arg2[arg3-96]"]),
        ("exchange", ["arg2=1,2,4,8,16,32,64,128", "where(arg2!=2 || arg3==2 || arg3==1)"]),
        ("stretched", ["arg6=arg3*arg4-arg4+arg5 arg7=arg6*arg8 ", "arg2[arg6*arg8]"]),
        ("row_totals", ["block(64) at(arg3=100, arg4=90) at(arg3=1000, arg4=2)"]),
        ("folded", ["# Pinned", "arg3=10 arg1[12]"]),
        ("hashed", ["# Pinned", "arg3=1000 arg1[997] arg2[1000] grid(4)"]),
    ],
)
def test_lengths_come_from_the_accesses_and_rules_from_experiments(zoo, kernel, parts):
    for part in parts:
        assert part in zoo[1][kernel]


def test_places_that_must_differ_need_not_be_a_permutation(user):
    user.write(
        "sparse.hip",
        """#include <hip/hip_runtime.h>
__global__ void add_at(const int *to, float *y, int n)
{
    int i = blockIdx.x * 64 + threadIdx.x;
    if (i < n)
        y[to[i]] += i;
}
int main()
{
    int *to;
    float *y;
    if (hipMallocManaged(&to, 100 * sizeof *to) || hipMallocManaged(&y, 999 * sizeof *y))
        return 2;
    for (int i = 0; i < 100; i++)
        to[i] = i * 343 % 999;
    add_at<<<2, 64>>>(to, y, 100);
}
""",
    )
    user.hipcc("sparse.hip", "-o", "sparse")
    user.gaia("record", "--output", "sparse.contracts", "--", "./sparse")
    clauses = entries((user.dir / "sparse.contracts").read_text())["add_at"]
    assert "permutation(arg1) hint(arg1) where(arg1_limit>=arg3)" in clauses


def test_no_shape_is_timed_at_which_most_workgroups_are_idle(user):
    user.write(
        "groups.hip",
        """#include <hip/hip_runtime.h>
__global__ void groups(float *x, int size, int total)
{
    int end = min((int)(blockIdx.x + 1) * size, total);
    for (int i = blockIdx.x * size + threadIdx.x; i < end; i += blockDim.x)
        x[i] *= 2;
}
int main()
{
    for (int size : {3000, 9000}) {
        float *x;
        (void)hipMalloc(&x, 32 * size * sizeof *x);
        groups<<<32, 256>>>(x, size, 32 * size);
    }
}
""",
    )
    user.hipcc("groups.hip", "-o", "groups")
    user.gaia("record", "--", "./groups")
    contract = entries((user.dir / "gaia.contracts").read_text())["groups"]
    assert "arg3=96000,288000 " in contract
    assert re.findall(r"at\(grid.x=(\d+)", contract) == ["32", "32"]


def test_kernels_are_listed_by_their_share_of_the_time(zoo):
    head, *rows = (line.split() for line in zoo[0].strip().splitlines())
    shares = [float(row[0].rstrip("%")) for row in rows]
    assert "SIMULATED" in head
    assert ["32", "32", "relax"] in [row[2:] for row in rows[:3]]
    assert shares == sorted(shares, reverse=True)
    assert sum(shares) == pytest.approx(100, abs=1)


@pytest.mark.parametrize(
    ("argv", "status", "cause"),
    [
        ([], 2, "no command"),
        (["--", "./none"], 2, "cannot find the program"),
        (["--", "true"], 3, "launched no kernel"),
        (["--kernel", "none", "--", "./zoo"], 2, "no kernel of that name"),
    ],
)
def test_gaia_record_explains_an_empty_result(module_user, zoo, argv, status, cause):
    assert cause in module_user.gaia("record", *argv, status=status).stderr
    assert not (module_user.dir / "gaia.contracts").exists()


def test_a_library_is_served_by_gaia_record_with_all_processes_merged(user):
    write_program(user)
    launch = (
        'extern "C" void launch(int r, int c) { float *x; (void)hipMalloc(&x, 8 * r * c);\n'
        "affine<<<dim3((r + 63) / 64, c), 64>>>(x, x + r * c, r, c); }\n"
    )
    mark = "// gaia: optimize rtol(1e-3) where(max(rows*4294967296, 1) > 1)"
    user.write("kernel.hip", f'#include "helper.h"\n{mark}\n{KERNEL}{launch}')
    user.write("main.hip", f'#include "helper.h"\n{KERNEL.splitlines()[0]};\n{MAIN}')
    user.write(
        "Makefile",
        f"libk.so: kernel.o\n\tgaia-cc {ARCH} -shared $< -o $@\nkernel.o: kernel.hip\n\tgaia-cc {ARCH} -fPIC -c $<\n",
    )
    assert re.search("affine: no contract yet; .* run 'gaia record", user.run("make").stderr)
    user.hipcc("main.hip", "-L.", "-lk", "-Wl,-rpath,.", "-o", "app")

    user.write("gaia.contracts", "\ufeff# Mine.\r\n[other]\r\nn=1\r\n")
    # Python loads an extension, and HIP with it, out of the global scope.
    user.write("load.py", "import ctypes\nctypes.CDLL('./libk.so').launch(100, 30)\n")
    ranks = f"./app 512 512 & ./app 512 512 & {sys.executable} load.py; wait"
    assert re.search(r" 3 +\d+  affine", user.gaia("record", "--", "sh", "-c", ranks).stdout)
    text = (user.dir / "gaia.contracts").read_text()
    assert text.startswith("# Mine.\n[other]\nn=1\n")
    assert "at(rows=512, columns=512, weight=2) at(rows=100, columns=30" in entries(text)["affine"]

    log = user.run("make").stderr
    assert "running" not in log
    assert "faster (simulated)" in log
    assert trace(user, "./app", 700, 9) == TUNED
    assert "rtol(0.001)" in user.gaia("cache", "show", "affine").stdout

    # The file is the user's, so the build only says what it leaves out.
    assert "outside block.y=1" in trace(user, "./app", 700, 1, "wide", env=WITH_NOTES)[0]
    log = user.run("make", "--always-make").stderr
    assert re.search(r"affine: .* 1 launch fell outside .* rows=700 .* in gaia.contracts", log)
    assert "tuning" not in log


def test_a_rare_key_may_lead_past_a_recorded_length_in_a_trial_and_after_it(user):
    user.env.update(QUICK, GAIA_MAX_CANDIDATES="1", GAIA_KERNELS="count,mark")
    user.write(
        "gaia.contracts",
        "[count]\nn=1..131072 keys[n] counts[128] grid((n+255)/256) block(256) at(n=131072)\n"
        "[mark]\nrows=1..256 columns=1..512 keys[rows*columns] marks[rows*columns]\n"
        "old[rows*columns] grid((rows+63)/64, columns) block(64) at(rows=256, columns=512)\n",
    )
    user.write("rare.hip", (DATA / "record/rare.hip").read_text())
    assert "bins in shared memory" in user.run("gaia-cc", ARCH, "rare.hip", "-o", "rare").stderr
    for trial, deed in ("1", "trial of {}: candidate 1 of 1 agrees"), ("0", "{}: tuned"):
        run = user.gaia("run", "--", "./rare", "back", env={"GAIA_TRIAL": trial, "GAIA_TRACE": "1"})
        assert run.stdout == "1 1\n"
        assert all(deed.format(name) in run.stderr for name in ("count", "mark"))
    run = user.gaia("run", "--", "./rare", "pool", env={"GAIA_TRACE": "1"})
    assert run.stdout == "1 77778\n" and "mark: original (marks overlaps old)" in run.stderr


def test_make_tunes_for_the_launches_that_fell_outside(user):
    write_program(user, mark="")
    user.env.update(GAIA_KERNELS="affine", GAIA_RUN="512 512")
    rules = f"app: app.o\n\tgaia-cc {ARCH} $< -o $@\napp.o: app.hip\n\tgaia-cc {ARCH} -MD -c $<\n"
    user.write("Makefile", f"{rules}-include app.d\n")
    assert "block(64, 1) at(rows=512, columns=512)" in user.run("make").stderr
    assert trace(user, "./app", 8192, 512, env=WITH_NOTES) == TUNED
    assert "up to date" in user.run("make").stdout

    assert "(geometry outside" in trace(user, "./app", 2048, 512, "wide", env=WITH_NOTES)[0]
    log = user.run("make").stderr
    assert "affine: adding 1 shape that fell outside" in log
    assert "block.y=1,2" in log
    assert "at(block.y=2, rows=2048, columns=512) at(block.y=1, rows=512, columns=512)" in log
    assert trace(user, "./app", 2048, 512, "wide", env=WITH_NOTES) == TUNED
    assert trace(user, "./app", 512, 512) == TUNED
    assert "up to date" in user.run("make").stdout


def test_the_run_is_announced_confined_and_not_repeated(user):
    prologue = """
    FILE *input = fopen("size.txt", "r");
    if (!input || fscanf(input, "%d", &rows) != 1 || !fopen("out/result.txt", "w") || !fopen("size.txt", "w"))
        return 3;
    fopen(argv[4], "w");
    if (argc > 4 && socket(AF_INET, SOCK_STREAM, 0) >= 0)
        return 4;
    """
    loop = "for (int again = 1; again; again = argc > 4 && !usleep(500000)) affine<<<"
    main = MAIN.replace("    char mode", prologue + "    char mode").replace("affine<<<", loop)
    write_program(user)
    user.write(
        "app.hip",
        f'#include "helper.h"\n#include <sys/socket.h>\n#include <unistd.h>\n{KERNEL}__global__ void idle(int *x) {{}}\n{main}',
    )
    user.write("size.txt", "512")
    (user.dir / "out").mkdir()
    env = {
        "GAIA_KERNELS": "affine, idle,afine",
        "GAIA_RUN": f"size.txt 512 - '{user.dir}/stray'",
        "GAIA_RECORD_TIMEOUT": "10s",
    }
    user.run("gaia-cc", ARCH, "-c", "app.hip", env=env)
    link = ["gaia-cc", ARCH, "app.o", "-o", "app"]

    log = user.run(*link, env=env).stderr
    assert "gaia: running 'app size.txt 512 - " in log
    assert "at(rows=512, columns=512)" in log
    never = "idle: original kept: app.hip:10: the program never launched it (timed out)"
    assert f"{never}; the kernels launched: affine" in log
    assert re.search("'afine' matches no kernel .*: affine, idle", log)
    assert (user.dir / "size.txt").read_text() == "512"
    assert not (user.dir / "stray").exists()
    assert not any((user.dir / "out").iterdir())
    assert trace(user, "./app", 0, 33) == TUNED

    user.write("size.txt", "512")
    log = user.run(*link, env=env).stderr
    assert "running" not in log
    assert "never launched" in log

    user.write("size.txt", "300")
    assert "running" not in user.run(*link, env={**env, "GAIA_RECORD": "off"}).stderr

    # The program never ends, but its shapes repeat.
    env.update(GAIA_KERNELS="affine", GAIA_RECORD_TIMEOUT="1h")
    assert "at(rows=300, columns=512)" in user.run("gaia-cc", ARCH, "app.hip", env=env).stderr
    assert agent_runs(user) == 1


# Random data never count up for so long, and the program's do.
WRONG_ON_A_RAMP = """
__global__ void quick(const float *x, float *y, int n)
{
    int i = blockIdx.x * 256 + threadIdx.x, rising = 0;
    while (rising < 8 && i + rising + 1 < n && x[i + rising + 1] - x[i + rising] == 1)
        rising++;
    if (i < n)
        y[i] = rising == 8 ? -x[i] : 2 * x[i] + 1;
}

hipError_t gaia_launch(const float *x, float *y, int rows, int columns, hipStream_t stream)
{
    quick<<<(rows * columns + 255) / 256, 256, 0, stream>>>(x, y, rows * columns);
    return hipGetLastError();
}
"""


def test_recorded_data_join_the_tests_and_reach_no_model_or_report(user):
    write_program(user)
    model = Scripted(user, fenced(WRONG_ON_A_RAMP), "No further idea.")
    user.hipcc("app.hip", "-o", "app")
    user.gaia("record", "--output", "unused", "--", "./app", 40, 30)
    report = compile_reference(user, "app.hip", env=model.env)[1]
    assert report["status"] == "kept-original"
    assert [each["reason"] for each in report["candidates"]] == [
        "at rows=40 columns=30 (the program's recorded data): its output differs"
    ]
    assert "(the program's recorded data): its output differs" in model.prompts[1]

    unaware = Scripted(user, fenced(WRONG_ON_A_RAMP), "No further idea.", name="unaware")
    env = {**unaware.env, "GAIA_CACHE_DIR": user.dir / "other"}
    assert compile_reference(user, "app.hip", env=env)[1]["status"] == "improved"


def test_the_examples_take_the_tuned_path_by_name_alone(user):
    user.env.update({**QUICK, "GAIA_MAX_CANDIDATES": "3", "HCC_AMDGPU_TARGET": "gfx90a"})
    shutil.copytree(ROOT / "examples", user.dir / "examples")
    flags = ["-GNinja", "-DCMAKE_CXX_COMPILER=hipcc", f"-DCMAKE_PREFIX_PATH={BUILD}"]
    # As a newer CMake does by itself, whose own file then takes this one's place.
    flags += ["-DCMAKE_EXE_LINKER_FLAGS=-Wl,--dependency-file=link.d"]
    user.run("cmake", "-S", "examples/recorded", "-B", "build", *flags)
    user.run("ninja", "-C", "build", "-j1")
    assert not any("tuned.o" in path.read_text() for path in user.dir.glob("build/link.d"))
    assert trace(user, "build/spmm", 777, 33) == ["spmm: tuned"]
    assert trace(user, "build/tone", 5, 7) == ["tone_map: tuned"]
    assert "no work to do" in user.run("ninja", "-C", "build").stdout
