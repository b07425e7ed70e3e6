"""`gaia run --check` finds each kind of fault, names its line, and raises no false alarm."""

import re

import pytest
from conftest import DATA, ROOT, clang_folder

FAULTS = DATA / "checks/faults.hip"
BUILDS = [("gfx90a", "-O3"), ("gfx90a", "-O0"), ("gfx1100", "-O3"), ("gfx1201", "-O3")]


def blamed_lines():
    """For each faulty kernel, its kind of fault and the lines that may be named."""
    cases = {}
    for number, line in enumerate(FAULTS.read_text().splitlines(), 1):
        if match := re.search(r"; +// (\w+): ([\w-]+)$|\) // (\w+): ([\w-]+)$", line):
            name, kind = filter(None, match.groups())
            cases.setdefault(name, (kind, []))[1].append(number)
    return cases


CASES = blamed_lines()


@pytest.fixture(scope="module", params=BUILDS, ids="".join)
def check(request, module_user):
    target, level = request.param
    program = module_user.dir / f"faults-{target}{level}"
    module_user.hipcc(level, "-g", FAULTS, "-o", program, target=target)

    def run(name, *options):
        return module_user.gaia("run", *options, "--", program, name, status=None)

    run.optimised = level != "-O0"
    return run


@pytest.mark.parametrize("name", CASES)
def test_fault_is_named_with_kernel_thread_and_line(check, name):
    kind, lines = CASES[name]
    result = check(name, "--check")
    if name == "shared_histogram_read_early" and not check.optimised:
        # The atomic's result is fetched, though unused, and so counts as a way to synchronise.
        assert result.returncode == 0
        return
    assert result.returncode == 1, result.stderr
    if name == "half_filled_tile" and not check.optimised and "llvm-15" not in clang_folder().parts:
        # A newer clang passes the value through the stack, so the read that is blamed varies.
        assert f"{kind}: kernel {name}, block" in result.stderr
        return
    place = rf"kernel {name}, block \(\d+,0,0\), thread \(\d+,0,0\), at \S*faults\.hip:(\d+): "
    named = re.search(f"{kind}: {place}", result.stderr)
    assert named and int(named[1]) in lines, result.stderr


@pytest.mark.parametrize("name", ["read_past_end", "write_before_start", "shared_past_end"])
def test_near_miss_is_one_warning_without_the_flag(check, name):
    result = check(name)
    assert result.returncode == 0
    assert result.stderr.count(f"warning: out-of-bounds: kernel {name}") == 1


@pytest.mark.parametrize("name", ["far_past_end", "freed", "private_past_end"])
def test_what_a_gpu_would_not_survive_is_an_error_without_the_flag(check, name):
    result = check(name)
    assert result.returncode == 1
    assert f"error: {CASES[name][0]}: kernel {name}" in result.stderr


def test_race_in_shared_memory_names_both_lines(check):
    message = check("missing_barrier", "--check").stderr
    named = sorted(map(int, re.findall(r"faults\.hip:(\d+)", message)))
    assert named == CASES["missing_barrier"][1]


def test_races_are_left_alone_without_the_flag(check):
    assert check("missing_barrier").returncode == 0


@pytest.mark.parametrize("name", ["endless", "waits_for_nobody"])
def test_endless_kernel_meets_the_limit(check, name):
    result = check(name, "--limit", "300000")
    assert result.returncode != 0
    assert f"limit: kernel {name}" in result.stderr


def test_unknown_instruction_is_named(check):
    result = check("unknown_instruction")
    assert result.returncode == 3
    assert "unsupported" in result.stderr and "s_sendmsghalt" in result.stderr


@pytest.mark.parametrize(("target", "flag"), [*BUILDS, ("gfx942", "-O3"), ("gfx1030", "-O2")])
def test_sound_kernels_raise_no_alarm(user, target, flag):
    user.hipcc(flag, DATA / "checks/sound.hip", "-o", "sound", target=target)
    result = user.gaia("run", "--check", "--", "./sound")
    assert "rewrite_what_others_read: 1, expected 1" in result.stdout
    assert result.stderr == ""


def test_counts_do_not_depend_on_the_threads(user):
    user.hipcc(ROOT / "bench/simulator/workloads.hip", "-o", "workloads")
    for workload in [("sgemm-tiled-16", 192), ("shuffles", 512), ("gather", 768)]:
        command = ["--check", "--profile", "--", "./workloads", *workload]
        one, many = (user.gaia("run", "--jobs", jobs, *command).stderr for jobs in (1, 5))
        assert "instructions" in one
        assert one == many
