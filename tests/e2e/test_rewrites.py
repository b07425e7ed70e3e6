"""The rewrites of a kernel's own text: the first is the right guess, and agrees with the original."""

import re

import pytest
from conftest import DATA

KERNELS = DATA / "rewrites.hip"


def first_rewrite(user, kernel, *options):
    return user.gaia("ir", KERNELS, f"--kernel={kernel}", "--rewrite=1", *options).stdout


def evaluate(user, kernel, source, *options):
    user.write("made.hip", source)
    user.gaia(
        *("eval", "--reference", KERNELS, "--kernel", kernel, "--candidate", "made.hip"),
        *("--report", "r.json", *options),
        env={"GAIA_CHECK_BUDGET": "0.1s"},
    )
    return user.read_json("r.json")


@pytest.mark.parametrize(
    ("kernel", "parts", "gain"),
    [
        ("strided", ["gaia_fold = 300", "gaia_quick_exp(-", "gaia_kernel<false, 0>"], 1.5),
        ("shuffled", ["gaia_meet();", "gaia_shuffle_up((", "GAIA_ARRAY(counts, 1)"], 1.2),
        ("voted", ["gaia_threads = 144"], 0.9),
        ("sparse", ["knob GAIA_BLOCKS=832"], 0.5),
    ],
)
def test_the_first_rewrite_agrees_with_the_original(module_user, kernel, parts, gain):
    source = first_rewrite(module_user, kernel)
    assert [part for part in parts if part not in source] == []
    quick = [] if kernel == "strided" else ["--quick"]
    report = evaluate(module_user, kernel, source, "--gpu-name=MI210", *quick)
    assert report["status"] == "accepted" and report["speedup"] > gain


@pytest.mark.parametrize("kernel", ["stubborn", "patient", "forwarded"])
def test_what_is_not_proved_stays_as_it_is(module_user, kernel):
    source = first_rewrite(module_user, kernel)
    assert "gaia_turns = false" in source and "gaia_kernel<true, 0>" in source
    assert [word for word in ("gaia_quick", "GAIA_ARRAY", "gaia_meet") if word in source] == []


def test_shared_memory_that_is_never_reached_holds_no_thread_in_its_block(module_user):
    listed = module_user.gaia("ir", KERNELS, "--kernel=unshared", "--rewrite=list").stdout
    assert "reshape the blocks" in listed
    assert "__shared__ double bytes" in first_rewrite(module_user, "unshared")


@pytest.mark.parametrize(
    ("kernel", "layout"), [("synced", "gaia_threads = 256"), ("locked", "gaia_turns = false")]
)
def test_lanes_that_meet_or_wait_keep_their_waves(module_user, kernel, layout):
    source = first_rewrite(module_user, kernel)
    assert layout in source
    assert [word for word in ("gaia_quick", "GAIA_ARRAY") if word in source] == []


def test_the_narrow_waves_of_one_block_take_their_items_apart(module_user):
    gpu = "--gpu-name=RX 6900 XT"
    source = first_rewrite(module_user, "halves", gpu)
    source, count = re.subn("knob GAIA_ITEMS=.*", "knob GAIA_ITEMS=4", source)
    assert count == 1
    assert evaluate(module_user, "halves", source, gpu, "--quick")["status"] == "accepted"
