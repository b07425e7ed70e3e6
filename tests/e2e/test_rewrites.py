"""The rewrites of a kernel's own text: the first is the right guess, and agrees with the original."""

import pytest
from conftest import DATA

KERNELS = DATA / "rewrites.hip"


def first_rewrite(user, kernel):
    return user.gaia("ir", KERNELS, f"--kernel={kernel}", "--rewrite=1").stdout


@pytest.mark.parametrize(
    ("kernel", "parts", "gain"),
    [
        ("strided", ["gaia_fold = 300", "gaia_quick_exp(-", "gaia_kernel<false, 0>"], 1.5),
        ("shuffled", ["gaia_meet();", "gaia_shuffle_up((", "GAIA_ARRAY(counts, 1)"], 1.2),
        ("voted", ["gaia_threads = 144"], 0.9),
    ],
)
def test_the_first_rewrite_agrees_with_the_original(module_user, kernel, parts, gain):
    source = first_rewrite(module_user, kernel)
    assert [part for part in parts if part not in source] == []
    module_user.write("made.hip", source)
    module_user.gaia(
        *("eval", "--reference", KERNELS, "--kernel", kernel, "--candidate", "made.hip"),
        *("--gpu-name", "MI210", "--report", "r.json"),
        *([] if kernel == "strided" else ["--quick"]),
        env={"GAIA_CHECK_BUDGET": "0.1s"},
    )
    report = module_user.read_json("r.json")
    assert report["status"] == "accepted" and report["speedup"] > gain


@pytest.mark.parametrize("kernel", ["stubborn", "patient", "forwarded"])
def test_what_is_not_proved_stays_as_it_is(module_user, kernel):
    source = first_rewrite(module_user, kernel)
    assert "gaia_turns = false" in source and "gaia_kernel<true, 0>" in source
    assert [word for word in ("gaia_quick", "GAIA_ARRAY", "gaia_meet") if word in source] == []
