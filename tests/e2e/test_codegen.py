"""Code generated from the IR agrees with the interpreter, under each kind of schedule."""

import re
import struct

import pytest
from conftest import DATA, DEPS, ROOT

ROCM7 = {"GAIA_HIPCC": str(DEPS / "rocm7/bin/hipcc")}
CASES = [
    ("norm_in_place", "MI210", "rows held in registers (1 launch)"),
    ("steep_softmax", "MI300X", "(1 launch)"),
    ("long_softmax", "MI300X", "wave and block reductions (1 launch)"),
    ("columns", "RX 6800", "column reductions in wide loads"),
    ("loss", "RX 6800", "in two stages (2 launches)"),
    ("turn", "MI300X", "tiled transpose (1 launch)"),
    ("product", "MI300X", "product in tiles"),
    ("product", "MI355X", "product in tiles"),
    ("product", "RX 7900 XTX", "product in tiles"),
    ("product", "RX 9070 XT", "product in tiles"),
    ("product", "H100", "product in tiles"),
    ("convolution", "RX 6800", "product"),
    ("skipping_convolution", "MI210", "product"),
    ("transposed_convolution", "MI355X", "product in tiles"),
    ("channels_last", "MI210", "product in tiles"),
    ("gated", "MI355X", "product in tiles of 16 x"),
    ("scaled_weights", "MI210", "product in tiles"),
    ("bytes", "MI210", "product in tiles"),
    ("bytes", "RX 9070 XT", "product in tiles"),
    ("small_floats", "MI300X", "product in tiles"),
    ("wide_heads", "MI210", "streamed scores on the matrix units (1 launch)"),
    ("wide_heads", "RX 6800", "streamed scores (1 launch)"),
    ("attention", "MI210", "streamed scores on the matrix units (1 launch)"),
    ("attention", "RX 6800", "streamed scores (1 launch)"),
    ("network", "MI210", "layers through shared memory (1 launch)"),
    ("chain", "MI210", "launches)"),
    ("scans", "MI300X", "scans by teams"),
    ("long_scans", "RX 6800", "in two stages (4 launches)"),
    ("distances", "MI210", "tiles staged in shared memory (1 launch)"),
    ("few_queries", "MI210", "wave and block reductions (1 launch)"),
    ("masked", "MI210", "wide loads (1 launch)"),
    ("tally", "MI300X", "(2 launches)"),
    ("empty_ranges", "MI210", "launches)"),
    ("deep_stencil", "MI300X", "register tiles across planes (1 launch)"),
    ("scatter", "MI210", "launches)"),
    ("phases", "MI210", "launches)"),
    ("ragged", "RX 6800", "launches)"),
]


@pytest.mark.parametrize(("name", "gpu", "strategy"), CASES)
def test_the_best_proposal_is_correct(user, name, gpu, strategy):
    if gpu in ("MI355X", "RX 9070 XT"):
        user.env.update(ROCM7)
    show = ["ir", DATA / f"ir/{name}.gir", f"--gpu-name={gpu}"]
    assert strategy in user.gaia(*show, "--code=list").stdout.splitlines()[0]
    user.write("k.hip", user.gaia(*show, "--code=1").stdout)
    judge = [f"--reference={show[1]}", show[2], "--candidate=k.hip", "--quick"]
    assert "accepted" in user.gaia("eval", *judge).stdout


@pytest.mark.parametrize(
    ("name", "target", "instruction"),
    [
        ("product", "gfx950", "v_mfma_f32_16x16x32_f16"),
        ("product", "gfx1100", "v_wmma_f32_16x16x16_f16"),
        ("product", "gfx1201", "v_wmma_f32_16x16x16_f16"),
        ("bytes", "gfx942", "v_mfma_i32_16x16x32_i8"),
        ("small_floats", "gfx942", "v_mfma_f32_16x16x32_fp8_fp8"),
    ],
)
def test_a_product_uses_the_fastest_matrix_instruction(user, name, target, instruction):
    user.env.update(ROCM7)
    source = user.gaia("ir", DATA / f"ir/{name}.gir", f"--gpu-name={target}", "--code=1").stdout
    flags = ["-std=c++17", "--cuda-device-only", "-S", "-o", "-"]
    assert instruction in user.hipcc(*flags, user.write("k.hip", source), target=target).stdout


@pytest.mark.parametrize(
    ("name", "form"),
    [("product", "m16n8k16.row.col.f32.f16.f16.f32"), ("bytes", "m16n8k32.row.col.s32.s8.s8.s32")],
)
def test_a_product_uses_tensor_cores(user, name, form):
    source = user.gaia("ir", DATA / f"ir/{name}.gir", "--gpu-name=H100", "--code=1").stdout
    for header in ("hip_runtime.h", "hip_fp16.h"):
        user.write(f"hip/{header}", (ROOT / "kernel/assets/hip_on_cuda.hip").read_text())
    user.run("nvcc", "-arch=sm_90", "-I.", "-ptx", user.write("k.cu", source))
    assert f"mma.sync.aligned.{form}" in (user.dir / "k.ptx").read_text()


def test_the_moves_of_tiles_compose(user):
    user.env.update(ROCM7)
    show = ["ir", DATA / "ir/product.gir", "--gpu-name=MI300X"]
    source = user.gaia(*show, "--code=1").stdout
    names = ["PIPELINE", "SPLIT", "STEPS", "TILES_M", "WAVES_M", "WAVES_N", "BAND", "ALIGN"]
    judge = []
    for values in [(0, 2, 1, 3, 1, 2, 4, 1), (2, 1, 3, 5, 1, 1, 16, 0), (3, 1, 2, 2, 2, 1, 8, 1)]:
        text = source
        for name, value in zip(names, values):
            text, found = re.subn(rf"int {name} = \w+;", f"int {name} = {value};", text, count=1)
            assert found
        judge.append(f"--candidate={user.write(f'{len(judge)}.hip', text)}")
    result = user.gaia("eval", f"--reference={show[1]}", show[2], "--quick", *judge)
    assert result.stdout.count("accepted") == len(judge)


def test_operands_of_two_types_may_be_aligned(user):
    user.write(
        "k.gir",
        "kernel k(const float x[m, k], const float u[n, k], const half v[n, k], float y[m, n], "
        "int m, int n, int k)\n"
        "contract m=1..128 n=1..512 k=1..512 at(m=64, n=500, k=300)\n"
        "y[i, j] = sum(p < k: x[i, p] * u[j, p]) * sum(p < k: x[i, p] * v[j, p])\n",
    )
    source = user.gaia("ir", "k.gir", "--code=1").stdout
    assert re.search(r"gaia_reading<1, 4, ALIGN \* 64>> product_t", source)
    source, found = re.subn(r"int ALIGN = \w+;", "int ALIGN = 1;", source)
    judge = ["--reference=k.gir", "--gpu-name=MI210", f"--candidate={user.write('k.hip', source)}"]
    assert found and "accepted" in user.gaia("eval", *judge, "--quick").stdout


def test_activations_become_logistic_functions(user):
    user.env.update(ROCM7)
    show = ["ir", DATA / "ir/activations.gir", "--gpu-name=MI210"]
    source = user.gaia(*show, "--code=1").stdout
    kernel = source.split("namespace gaia_step1")[1]
    assert re.search(r"gaia_pair \w+ = gaia_sigmoid", kernel)
    assert not re.search(r"tanh|exp\(", kernel)
    judge = [f"--reference={show[1]}", show[2], f"--candidate={user.write('k.hip', source)}"]
    assert "accepted" in user.gaia("eval", *judge, "--quick").stdout


def test_rows_that_start_inside_a_line_are_not_fetched_twice(user):
    user.env.update(ROCM7)
    user.write(
        "k.gir",
        "kernel k(const char a[m, k], const char b[n, k], int c[m, n], int m, int n, int k)\n"
        "contract m=1..4096 n=1..4096 k=1..2048 at(m=2100, n=4000, k=1520)\n"
        "c[i, j] = sum(p < k: a[i, p] * b[j, p])\n",
    )
    source = user.gaia("ir", "k.gir", "--gpu-name=MI300X", "--code=1").stdout
    judge = ["--reference=k.gir", "--gpu-name=MI300X", f"--candidate={user.write('k.hip', source)}"]
    output = user.gaia("eval", *judge, "--quick").stdout
    assert "accepted" in output
    read, fetched = re.search(r"([\d.]+) MB read.* ([\d.]+) MB through L2", output).groups()
    # The stores count too. Loads that straddle lines would make it nearly twice.
    assert float(fetched) < 1.4 * float(read)


def test_each_knob_of_a_stencil_has_a_correct_second_value(user):
    show = ["ir", DATA / "ir/stencil.gir"]
    source = user.gaia(*show, "--code=1").stdout
    assert "register tiles" in source
    variants = [
        source.replace(f"#define {name} {values[0]}\n", f"#define {name} {value}\n").replace(
            f"knob {name}={values[0]},", f"knob {name}="
        )
        for name, listed in re.findall(r"// gaia: knob (\w+)=(\S+)", source)
        for values in [listed.split(",")]
        for value in values[1:2]
    ]
    judge = [f"--candidate={user.write(f'{i}.hip', text)}" for i, text in enumerate(variants)]
    result = user.gaia("eval", f"--reference={show[1]}", "--gpu-name=MI210", "--quick", *judge)
    assert result.stdout.count("accepted") == len(variants) > 0


def test_the_total_of_a_long_softmax_needs_no_pass_of_its_own(user):
    source = user.gaia("ir", DATA / "ir/long_softmax.gir", "--code=1").stdout
    assert len(re.findall(r"gaia_load<.*&x_", source)) == 1


def test_a_mean_goes_before_a_transposed_convolution(user):
    steps = user.gaia("ir", DATA / "ir/phases.gir", "--after=epilogues").stdout
    assert re.findall(r"(?m)^(\w+)\[", steps)[:2] == ["y", "shared"]
    # At n=1 one phase has no points, so its weights must not count, even where they are NaN.
    assert re.search(r"max\(k\d < n: 0 <= [^)]*\) != 0 \? w\[", steps)


def test_each_pass_can_be_dumped(user):
    def dump(name, **options):
        return user.gaia("ir", DATA / "ir/loss.gir", f"--after={name}", **options)

    names = dump("none", status=2).stderr.partition("the passes are ")[2].strip().split(", ")
    dumps = {name: dump(name).stdout for name in names}
    assert (names[0], names[-1]) == ("steps", "schedule")
    assert all("result[0] = " in text for text in dumps.values())
    assert "top[i0 < m] = max(k0 < n: x[i0, k0])" in dumps["steps"]
    assert "top[" not in dumps["merge"]
    assert "in two stages: estimated at" in dumps["schedule"] and "x[n * i0 + " in dumps["schedule"]


TWICE = "kernel twice(const int x[n], int y[n], int n)\ncontract n=1..64 at(n=8)\ny[i] = 2 * x[i]\n"


def test_the_text_shown_is_the_same_however_the_file_was_saved(user):
    user.write("plain.gir", TWICE)
    user.write("saved.gir", b"\xef\xbb\xbf" + TWICE.strip().replace("\n", "\r\n").encode())
    shown = user.gaia("ir", "plain.gir").stdout
    assert "y[i < n] = 2 * x[i]" in shown and "at least 64 bytes" in shown
    assert user.gaia("ir", "saved.gir").stdout == shown
    assert user.gaia("ir", user.write("again.gir", shown)).stdout == shown


def test_the_interpreter_runs_on_raw_buffers(user):
    user.write("k.gir", TWICE)
    data = struct.pack("4i", 3, 20, 0, 0).decode()
    assert (
        user.gaia("ir", "k.gir", "--interpret=n=2", stdin=data).stdout
        == struct.pack("2i", 6, 40).decode()
    )
    assert (
        "ends inside 'y'"
        in user.gaia("ir", "k.gir", "--interpret=n=3", stdin=data, status=2).stderr
    )
    user.gaia("ir", "k.gir", "--interpret=n=65", stdin=data, status=2)


MAIN = """#include "twice.h"
#include <hip/hip_runtime.h>
#include <stdio.h>
int main()
{
    int *x, *y;
    (void)hipMallocManaged(&x, 256), (void)hipMallocManaged(&y, 256);
    x[0] = 21;
    int inside = twice_launch(x, y, 1, nullptr), outside = twice_launch(x, y, 65, nullptr);
    outside += 10 * gaia_launch(x, y, 65, nullptr) + 100 * gaia_launch(x, x + 1, 2, nullptr);
    (void)hipDeviceSynchronize();
    printf("%d %d %d %s\\n", y[0], inside, outside, twice_check(65));
}
"""


def test_the_entry_point_runs_only_inside_the_contract(user):
    user.write("twice.gir", TWICE)
    words = [
        "compile",
        "--reference=twice.gir",
        "--gpu-name=MI210",
        "--max-candidates=1",
        "--check-budget=0.1s",
    ]
    user.gaia(*words, "--output=twice.hip")
    user.run("cc", "-fsyntax-only", "-xc", "twice.h")
    user.hipcc(user.write("main.hip", '#include "twice.hip"\n' + MAIN), "-o", "app")
    assert user.gaia("run", "--", "./app").stdout == "42 0 111 outside n=1..64\n"

    user.write("mine.h", "int mine;\n")
    assert "'mine.h' is not Gaia's" in user.gaia(*words, "--output=mine.hip").stderr
    assert (user.dir / "mine.h").read_text() == "int mine;\n"


def test_a_power_in_doubles_is_rounded_well_and_keeps_the_special_cases(user):
    user.write(
        "k.gir",
        "kernel k(const float x[n], const float y[n], float z[n], int n)\n"
        "contract n=1..1000000\nz[i] = pow(x[i], y[i])\n",
    )
    code = user.gaia("ir", "k.gir", "--gpu-name=MI210", "--code=1").stdout
    user.hipcc("-O2", user.write("k.hip", code + (DATA / "ir/powers.hip").read_text()), "-o", "k")
    assert float(user.gaia("run", "--", "./k").stdout) <= 0.51
