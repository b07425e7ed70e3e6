"""The guard's trial, on the simulator. test_real_runtime.py has what needs a real queue."""

import json
import re
import shutil

import builds
import pytest
from builds import ARCH, QUICK
from conftest import DATA

NOT_FASTER = "original (it was no faster in its trial)"


@pytest.fixture(scope="module")
def built(module_user):
    user = module_user
    user.env.update(QUICK, GAIA_TRIAL="1", GAIA_MAX_CANDIDATES="1", GAIA_BUDGET="1h")
    source = (DATA / "hardware/column_sums.cpp").read_text()
    rest = "x[rows*columns] sums[columns] grid(1) block(64) at(rows=4000, columns=20)"
    user.write("app.cpp", source.replace("columns=1..20", f"columns=1..20 {rest}"))
    user.run("gaia-cc", ARCH, "app.cpp", "-o", "app", "-pthread")
    user.run("cc", "-shared", "-fPIC", DATA / "trial/mischief.c", "-o", "mischief.so")
    return user


@pytest.fixture
def owner(built):
    shutil.rmtree(built.home / ".local", ignore_errors=True)
    return built


class Run:
    """One run of the program, which checks its own results."""

    def __init__(self, user, *argv, mischief=None, status=0, options=(), **env):
        shim = [] if mischief is None else ["LD_PRELOAD=./mischief.so", f"MISCHIEF={mischief}"]
        command = ["run", *options, "--", "env", *shim, "./app", *argv]
        self.said = user.gaia(*command, env={"GAIA_TRACE": 1, **env}, status=status).stderr
        self.paths = re.findall(r"^gaia: \w+: (tuned|original .*)$", self.said, re.M)
        self.trials = len(re.findall("^gaia: trial of|DIFFERS", self.said, re.M))


def notes(user, pattern="*.json"):
    return sorted(user.home.glob(f".local/state/gaia/runs/*/{pattern}"))


def test_each_class_of_sizes_is_tried_once_on_a_machine(owner):
    launches = ["plain", "3000", "plain", "10", "plain"]
    first = Run(owner, *launches, options=["--check", "--profile"])
    assert (first.paths, first.trials) == (["tuned", "tuned", NOT_FASTER], 2)
    assert "gaia_stamp" not in first.said
    second = Run(owner, *launches)
    assert (second.paths, second.trials) == (first.paths, 0)


def test_a_slower_winner_gives_way(owner):
    for trials in (1, 0):
        run = Run(owner, "1024", "plain", mischief="slow")
        assert (run.paths, run.trials) == ([NOT_FASTER], trials)


def test_a_wrong_winner_gives_way_at_every_size(owner):
    assert "failed" in Run(owner, "plain", mischief="wrong", status=1, GAIA_TRIAL=0).said
    said = owner.gaia(
        "run", "--", "env", "LD_PRELOAD=./mischief.so", "MISCHIEF=wrong", "./app", "plain"
    )
    [line] = said.stderr.splitlines()
    assert re.match(r"gaia: column_sums: DIFFERS: sums\[\d+\] is \S+ tuned, but \S+ in the", line)
    run = Run(owner, "plain", "500", "plain", mischief="wrong")
    assert (run.paths, run.trials) == (["original (it differed in a trial)"] * 2, 0)


def test_a_difference_outweighs_the_verdict_of_a_quicker_rank(owner):
    Run(owner, "plain")
    [note] = notes(owner)
    agreed = note.read_text()
    note.unlink()
    Run(owner, "plain", mischief="wrong")
    note.write_text(agreed)
    assert Run(owner, "plain").paths == ["original (it differed in a trial)"]

    shutil.copytree(owner.cache, spare := owner.home / "spare")
    said = owner.gaia("cache", "learn", env={"GAIA_CACHE_DIR": spare}).stdout
    assert "retired, since it differed from the original in a trial at rows=4000 columns=20" in said


def test_a_winner_that_ends_the_program_does_so_once(owner):
    Run(owner, "plain", mischief="fatal", status=134)
    for notices in (1, 0):
        run = Run(owner, "plain", mischief="fatal")
        assert run.paths == ["original (a program ended during its trial)"]
        assert run.said.count("to try again") == notices


def test_the_original_runs_until_a_trial_can(owner):
    situations = {
        "captured": "original (the stream is being captured)",
        "after-error": "original (an earlier HIP error is pending)",
        "full": "original (there is too little memory for a trial)",
        "plain": "tuned",
    }
    assert Run(owner, *situations).paths == list(situations.values())


def test_each_product_has_its_own_verdict(owner):
    for trials in (2, 0):
        run = Run(owner, "1024", "plain", "second-gpu", "plain", mischief="none")
        assert (run.paths, run.trials) == (["tuned", NOT_FASTER], trials)


def test_ranks_and_threads_agree_on_one_verdict(owner):
    start = "for i in $(seq 12); do ./app threads & done; wait"
    said = owner.gaia("run", "--", "sh", "-c", start).stderr
    assert said == ""
    assert sorted(path.suffix for path in notes(owner, "*")) == [".counts", ".json"]
    run = Run(owner, "threads")
    assert (run.paths, run.trials) == (["tuned"] * 8, 0)


def test_a_home_that_cannot_be_written(owner, tmp_path):
    env = {"HOME": owner.dir / "app.cpp", "TMPDIR": tmp_path}
    assert [Run(owner, "plain", **env).trials for _ in range(2)] == [1, 0]
    [folder] = tmp_path.glob("gaia-runs-*")
    folder.chmod(0o777)
    run = Run(owner, "plain", **env)
    assert (run.paths, run.trials) == (["tuned"], 1)


def test_a_damaged_note_is_replaced(owner):
    Run(owner, "plain")
    [note] = notes(owner)
    note.write_text(note.read_text().replace('"choice":0', '"choice":7'))
    assert [Run(owner, "plain").trials for _ in range(2)] == [1, 0]
    assert json.loads(note.read_text())["choice"] == 0


def test_the_report_tells_what_fell_outside(owner):
    run = Run(owner, "plain", "plain", "4001", "plain")
    assert run.paths == ["tuned", "tuned", "original (outside rows=1..4000)"]
    said = owner.gaia("report", "app").stderr
    share = re.search(r"(\d+)% of its GPU time took the tuned path \(simulated\)", said)
    assert 0 < int(share[1]) < 10
    assert "rows=4001 columns=20 block.x=64, ran the original: outside the contract" in said
    assert "outside rows=1..4000" in (owner.dir / "gaia-report.html").read_text()
    assert "anything new" in owner.gaia("cache", "learn").stderr


def test_a_gain_under_the_margin_runs_only_after_a_trial(user):
    mark = builds.MARK.replace("at(rows=512, columns=512)", "at(rows=512, columns=96)")
    builds.write_program(user, mark=mark)
    said = user.run("gaia-cc", ARCH, "app.hip", "-o", "app").stderr
    assert re.search(r"1\.[1-4]\dx \(simulated\), which counts once a trial", said), said
    assert "too small to trust" in Run(user, "512", "96").paths[0]
    run = Run(user, "512", "96", GAIA_TRIAL=1)
    assert (run.paths, run.trials) == (["tuned"], 1)
