"""An entry that an older evaluator admitted is evaluated again before it is used."""

import hashlib
import re
import shutil
import sqlite3
from contextlib import closing

import pytest
from conftest import DATA
from scripted import QUICK, REFERENCE, compile_reference
from team import TEAM_KEY, Member, field, place

REQUIRE = {**QUICK, "GAIA_MODE": "require"}


@pytest.fixture(scope="module")
def tuned_cache(module_user):
    module_user.write("affine.hip", REFERENCE)
    env = {**QUICK, "GAIA_GENERATORS": "all", "GAIA_MAX_CANDIDATES": "2"}
    assert compile_reference(module_user, "affine.hip", env=env)[1]["status"] == "improved"
    return module_user.cache


def inherit(user, cache, edit):
    """Gives the user the cache's one entry, edited, as evaluator 0 would have left it."""
    # The second copy in entries/ would bring back the entry as it was.
    shutil.copytree(cache, user.cache, ignore=shutil.ignore_patterns("entries"))
    user.write("affine.hip", REFERENCE)
    (path,) = [file for file in user.cache.glob("*") if file.suffix in (".db", ".sqlite")]
    with closing(sqlite3.connect(path)) as database, database:
        ((old_id, text),) = database.execute("SELECT id, text FROM entries").fetchall()
        body = edit(re.sub(r"; evaluator \d+", "; evaluator 0", text.split(f"id: {old_id}")[0]))
        new_id = hashlib.sha256(body.encode()).hexdigest()
        database.execute(
            "UPDATE entries SET id = ?, text = ?", (new_id, f"{body}id: {new_id}\nend\n")
        )


def test_an_entry_that_still_passes_is_used(user, tuned_cache):
    inherit(user, tuned_cache, lambda body: body)
    log, report = compile_reference(user, "affine.hip", env=REQUIRE)
    assert "evaluating the cached" in log and report["status"] == "improved"
    assert user.stats()["agent_runs"] == 1


def test_an_entry_that_now_fails_is_a_miss(user, tuned_cache):
    def spoil(body):
        spoiled, count = re.subn(r"hipGetLastError\(\)", "hipError_t(    1)", body)
        assert count > 0
        return spoiled

    inherit(user, tuned_cache, spoil)
    log, _ = compile_reference(user, "affine.hip", env=REQUIRE, status=3)
    assert "no longer holds" in log and "returned error 1" in log


@pytest.mark.parametrize("where", ["local", "remote"])
def test_a_wrong_entry_of_the_first_release_is_dropped(tmp_path, where):
    """Gaia 0.1.0 stored this kernel, which sums in float where the original sums in double."""
    entry = TEAM_KEY.sign((DATA / "cache/sums-in-float.gaia").read_text())
    original = re.sub(r"(?m)^\| ?", "", entry.split("\nreference:\n")[1].split("\nid: ")[0])
    member = Member(tmp_path, GAIA_MODE="require")
    member.write("norm.hip", original)
    if where == "local":
        member.add(entry)
    else:
        member.write(f"remote/v1/{place(entry)}/row_norm-{field(entry, 'id')[:16]}.gaia", entry)
        member.env["GAIA_REMOTE"] = f"file://{member.dir}/remote"
    flags = ("--kernel=row_norm", f"--contract={field(entry, 'contract')}")
    log, _ = compile_reference(member, "norm.hip", *flags, status=3)
    assert "no longer holds" in log and "squares overflow" in log
    log, _ = compile_reference(member, "norm.hip", *flags, status=3)
    assert "nothing usable is cached" in log and "evaluating" not in log
