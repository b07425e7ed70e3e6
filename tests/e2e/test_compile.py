"""gaia compile with no model: its outputs, its use of the cache, and bad input."""

import re

import pytest
from conftest import ROCM7
from scripted import QUICK, REFERENCE, compile_reference

BUILT_IN = {**QUICK, "GAIA_GENERATORS": "all", "GAIA_MAX_CANDIDATES": "2"}


@pytest.fixture(scope="module")
def tuned(module_user):
    module_user.write("affine.hip", REFERENCE)
    return compile_reference(module_user, "affine.hip", env=BUILT_IN)


def test_the_result_is_reported(module_user, tuned):
    log, report = tuned
    assert re.search(r"affine on MI210: [\d.]+x faster \(simulated\)", log.splitlines()[-1])
    assert (report["status"], report["evidence"]) == ("improved", "simulated")
    assert report["speedup"] >= 1.5 and 0 < report["roofline"] <= 1
    assert "n=1..20000" in report["verified_contract"]
    assert any(shape["held_back"] and shape["compared_in_full"] for shape in report["shapes"])
    assert report["candidates"][report["winner"] - 1]["admitted"]
    assert report["model"] is None


CALLER = """#include <hip/hip_runtime.h>
#include <stdio.h>
hipError_t first(const float *, float *, int, hipStream_t);
hipError_t second(const float *, float *, int, hipStream_t);
int main()
{
    float *x, *y;
    (void)hipMallocManaged(&x, 1 << 17), (void)hipMallocManaged(&y, 1 << 17);
    x[0] = 3, y[1] = -1;
    printf("%d", first(x, y, 1, 0));
    printf(" %d %d %d", second(x, y, 20001, 0), first(x, nullptr, 2, 0), first(y, y, 2, 0));
    (void)hipDeviceSynchronize();
    printf(" %g %g\\n", y[0], y[1]);
}
"""


def test_the_result_runs_only_inside_its_contract(module_user, tuned):
    for name in ("first", "second"):
        module_user.hipcc("-c", "out.hip", f"-Dgaia_launch={name}", "-o", f"{name}.o")
    module_user.hipcc("-c", module_user.write("caller.hip", CALLER), "-o", "caller.o")
    module_user.hipcc("caller.o", "first.o", "second.o", "-o", "caller")
    assert module_user.gaia("run", "--", "./caller").stdout == "0 1 1 1 7 -1\n"


def test_an_edit_outside_the_kernel_is_a_hit(module_user, tuned):
    before = module_user.stats()
    module_user.write("moved/copy.hip", "// New.\n" + REFERENCE.replace("*z = 1", "*z = 2"))
    env = {"GAIA_MODE": "require"}
    _, report = compile_reference(module_user, "moved/copy.hip", output="again.hip", env=env)
    assert report["cached"] and report["speedup"] == tuned[1]["speedup"]
    assert (module_user.dir / "again.hip").read_text() == (module_user.dir / "out.hip").read_text()
    after = module_user.stats()
    assert (after["hits"], after["agent_runs"]) == (before["hits"] + 1, before["agent_runs"])


def test_an_edit_to_a_helper_is_a_miss(module_user, tuned):
    module_user.write("edited.hip", REFERENCE.replace("v + 1", "v + 3"))
    env = {"GAIA_MODE": "require"}
    _, report = compile_reference(module_user, "edited.hip", output="no.hip", env=env, status=3)
    assert report["status"] == "failed" and "GAIA_MODE" in report["reason"]
    assert not (module_user.dir / "no.hip").exists()
    _, report = compile_reference(module_user, "edited.hip", "--mode", "cached", output="no.hip")
    assert (report["status"], report["evidence"]) == ("kept-original", "none")
    assert "v + 3" in (module_user.dir / "no.hip").read_text()


def test_another_compiler_evaluates_the_entry_again_without_the_agent(module_user, tuned):
    runs = module_user.stats()["agent_runs"]
    env = {**QUICK, "GAIA_MODE": "require", "GAIA_HIPCC": ROCM7 / "bin/hipcc"}
    logs = [compile_reference(module_user, "affine.hip", env=env)[0] for _ in range(2)]
    assert ["evaluating the cached" in log for log in logs] == [True, False]
    assert module_user.stats()["agent_runs"] == runs


def test_keeping_the_original_is_cached_until_the_search_is_better_equipped(user):
    user.write("affine.hip", REFERENCE)
    _, report = compile_reference(user, "affine.hip", env=QUICK)
    assert (report["status"], report["speedup"]) == ("kept-original", 1)
    argv = ["--reference", "affine.hip", "--candidate", "out.hip", "--gpu-name", "MI210", "--quick"]
    assert "accepted, 1.00x" in user.gaia("eval", *argv).stdout
    assert compile_reference(user, "affine.hip", env={"GAIA_MODE": "require"})[1]["cached"]
    assert not compile_reference(user, "affine.hip", "--budget", "5m", env=QUICK)[1]["cached"]
    assert compile_reference(user, "affine.hip", env=BUILT_IN)[1]["status"] == "improved"


def test_a_parameter_may_have_the_kernels_name(user):
    user.write("y.hip", REFERENCE.replace("void affine(", "void y("))
    _, report = compile_reference(user, "y.hip", env=QUICK)
    assert (report["status"], report["speedup"]) == ("kept-original", 1)


def test_a_kernel_with_outside_effects_keeps_the_original(user):
    user.write(
        "waits.hip", REFERENCE.replace("    y[b", "    while (clock64() < 12345) {}\n    y[b")
    )
    log, report = compile_reference(user, "waits.hip")
    assert report["status"] == "kept-original" and "reads the clock" in log
    assert "12345" in (user.dir / "out.hip").read_text()


def test_the_prompt_holds_only_the_kernel_and_nothing_is_sent(user):
    user.write("affine.hip", REFERENCE)
    user.write("team/lore.md", "# Our lore\n\nRows are always even.\n")
    env = {**QUICK, "GAIA_MODEL": "command:touch asked", "GAIA_KNOWLEDGE": "team"}
    argv = ["--reference", "affine.hip", "--gpu-name", "MI210", "--show-prompt"]
    prompt = user.gaia("compile", *argv, env=env).stdout
    for wanted in ["shifted", "n=1..20000", "gaia_launch(const float *x", "CDNA2", "always even"]:
        assert wanted in prompt
    for private in ["never sent", "other_kernel", str(user.dir), "wmma"]:
        assert private not in prompt
    assert not (user.dir / "asked").exists()


@pytest.mark.parametrize(
    ("reference", "options", "message"),
    [
        ("absent.hip", {}, "does not exist"),
        ("affine.rs", {}, "cannot tell what"),
        ("affine.hip", {"gpu": "MI999"}, "MI300X"),
        ("affine.hip", {"output": "./affine.hip"}, "would replace the reference"),
        ("affine.hip", {"output": "."}, "no file that can be written"),
        ("short.hip", {}, "contract"),
    ],
)
def test_bad_input_gives_status_2_and_no_files(user, reference, options, message):
    user.write("affine.hip", REFERENCE)
    user.write("affine.rs", REFERENCE)
    user.write("short.hip", REFERENCE.replace("x[n]", "x[n-1]"))
    log, report = compile_reference(user, reference, status=2, **options)
    assert message in log and report is None
    assert (user.dir / "affine.hip").read_text() == REFERENCE
    assert not (user.dir / "out.hip").exists()


def test_a_missing_compiler_still_gives_a_report(user):
    user.write("affine.hip", REFERENCE)
    env = {"PATH": user.env["PATH"].split(":")[0]}
    _, report = compile_reference(user, "affine.hip", env=env, status=3)
    assert (report["status"], report["evidence"], report["speedup"]) == ("failed", "none", None)
    assert "hipcc" in report["reason"]
