"""Gaia is killed, signalled or starved at one of its writes, and the next run is as good as ever.

Each test tries a seeded sample. GAIA_TEST_MISHAPS=each tries one mishap at each write, a number
tries that many, and a large one every mishap at every write.
"""

import os
import random
import re
import shutil
import signal

import pytest
from conftest import DATA
from team import field, variant

pytest_plugins = ["team"]

MISHAPS = [
    {"MISHAP_SIGNAL": int(signal.SIGKILL)},
    {"MISHAP_SIGNAL": int(signal.SIGTERM)},
    {"MISHAP_SIGNAL": 0},
    {"MISHAP_SIGNAL": 0, "MISHAP_LASTS": 1},
]


@pytest.fixture
def user(member, tmp_path):
    user = member(f"file://{tmp_path}/team", GAIA_REMOTE_TIMEOUT="60s", GAIA_JOBS="1")
    user.team = tmp_path / "team"
    user.run("cc", "-shared", "-fPIC", DATA / "cache/mishap.c", "-o", "mishap.so")
    return user


def disturb(user, argv, **mishap):
    """Runs a command, and returns what it said and its writes."""
    log = user.write("writes", "")
    env = {"LD_PRELOAD": "./mishap.so", "MISHAP_LOG": log, **mishap}
    said = user.run(*argv, env=env, status=None).stderr
    return said, [line.strip() for line in log.read_text(errors="replace").splitlines()]


def sample(writes, count):
    """Each write gets one mishap before any gets a second.

    SQLite writes one file many times in a row, so the first write of each run comes first.
    """
    rng = random.Random(int(os.environ.get("GAIA_TEST_SEED", "1")))
    trials = [
        (turn, writes[at] == writes[at - 1], rng.random(), {"MISHAP_AT": at + 1, **mishap})
        for at in range(len(writes))
        for turn, mishap in enumerate(rng.sample(MISHAPS, len(MISHAPS)))
    ]
    wanted = os.environ.get("GAIA_TEST_MISHAPS", count)
    for *_, mishap in sorted(trials)[: len(writes) if wanted == "each" else int(wanted)]:
        yield mishap


def faults_after_mishaps(user, argv, reset, outcome, count):
    """Each mishap after which running `argv` again gives another outcome than it does undisturbed."""
    reset()
    _, writes = disturb(user, argv)
    expected, faults = outcome(), []
    assert len(writes) > 5
    for mishap in [{"MISHAP_AT": 1, **MISHAPS[-1]}, *sample(writes, count)]:
        reset()
        said, done = disturb(user, argv, **mishap)
        again = user.run(*argv, status=None)
        is_fault = again.returncode or outcome() != expected
        print(f"{'FAULT' if is_fault else 'ok'}: {mishap} of {len(writes)}", flush=True)
        if is_fault:
            faults.append(
                f"{mishap} {done[mishap['MISHAP_AT'] - 1 :][:1]}\n{said}--\n{again.stderr}"
            )
    return "\n".join(faults)


def restorer(*folders):
    """Gives what puts the folders back as they are now."""
    for folder in folders:
        folder.mkdir(exist_ok=True)
        shutil.copytree(folder, f"{folder}.saved")

    def restore():
        for folder in folders:
            shutil.rmtree(folder)
            shutil.copytree(f"{folder}.saved", folder)

    return restore


def is_sound(user):
    return " damaged 0; untrusted 0" in user.gaia("cache", "verify").stdout


def test_a_miss_that_tunes_stores_and_pushes(user):
    user.write("k.hip", (DATA / "team/twice.hip").read_text().partition("int main")[0])
    rule = "k.o: k.hip ; gaia-cc --offload-arch=gfx90a -MMD -c $<"
    user.write("Makefile", f".PRECIOUS: k.o\n{rule}\n-include k.d\n")
    user.run("make")  # precompiles the headers, which later builds share
    made = user.dir / "k.o"

    def reset():
        made.unlink(missing_ok=True)
        for folder in (user.cache, user.team):
            shutil.rmtree(folder, ignore_errors=True)

    def outcome():
        """The object, but for the entry's id, which holds the time."""
        tuned, count = re.subn(rb"gaia-entry:[0-9a-f]{64}", b"", made.read_bytes())
        user.gaia("cache", "refresh")
        shared = {field(path.read_text(), "id") for path in user.team.rglob("*.gaia")}
        return tuned, count, {entry["id"] for entry in user.entries()} <= shared, is_sound(user)

    assert outcome()[1:] == (1, True, True)
    assert not (faults := faults_after_mishaps(user, ["make"], reset, outcome, 1)), faults


def test_a_push(user, member, template):
    user.add(variant(template, "slow"), variant(template, "fast", speedup=3))
    reset = restorer(user.cache, user.team)

    def outcome():
        shared = {path.name: path.read_text() for path in user.team.rglob("*.gaia")}
        return shared, list(user.cache.glob("remotes/*.outbox/" + "?" * 64)), is_sound(user)

    argv = ["gaia", "cache", "push"]
    assert not (faults := faults_after_mishaps(user, argv, reset, outcome, 20)), faults
    assert member(f"file://{user.team}").look_up() == "fast"


def test_a_pull_of_a_retirement_outdates_a_finished_build(user, member, template):
    writer = member(f"file://{user.team}")
    writer.add(variant(template, "good"), retired := variant(template, "bad", speedup=3))
    writer.gaia("cache", "push")
    user.gaia("cache", "pull")
    writer.gaia("cache", "retire", field(retired, "id"))
    [version] = user.cache.glob("versions/*/*")
    before = version.read_text()
    reset = restorer(user.cache)

    def outcome():
        """gaia-cc's index holds for as long as the version does."""
        changed = not version.exists() or version.read_text() != before
        return changed, sorted(entry["state"] for entry in user.entries()), is_sound(user)

    argv = ["gaia", "cache", "pull"]
    assert not (faults := faults_after_mishaps(user, argv, reset, outcome, 30)), faults
    assert outcome() == (True, ["current", "retired"], True)
