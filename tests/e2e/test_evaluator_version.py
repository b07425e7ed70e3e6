"""An entry that an older evaluator admitted is evaluated again, and a faulty generator's is recalled."""

import hashlib
import json
import re
import shutil
import sqlite3
from contextlib import closing

import pytest
from conftest import DATA
from scripted import QUICK, REFERENCE, compile_reference
from team import TEAM_KEY, Member, field, place, variant

pytest_plugins = ["team"]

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


def test_a_recalled_winner_is_searched_again_and_does_not_seed_the_search(user, tuned_cache):
    def age(body):
        body = re.sub(r"(?m)^generators: .*$", "generators: 9", body)
        body = re.sub(r"(?m)^speedup: .*$", "speedup: 900", body)
        return body.replace("\nsource:\n", "\nsource:\n| // the old winner\n")

    inherit(user, tuned_cache, age)
    env = {**QUICK, "GAIA_GENERATORS": "all", "GAIA_MAX_CANDIDATES": "1"}
    log, report = compile_reference(user, "affine.hip", env=env)
    assert "is recalled" in log and report["status"] == "improved" and not report["cached"]
    assert "the old winner" not in json.dumps(report)
    assert " 0 entries" in user.gaia("cache", "gc", "--days=0", "--beaten").stdout
    listed = json.loads(user.gaia("cache", "list", "--json").stdout)
    assert [entry["state"] for entry in listed] == ["recalled", "current"]
    assert user.gaia("cache", "lock", "-").stdout.splitlines()[1].startswith(report["entry"])
    assert "the old winner" in user.gaia("cache", "show", "--source", listed[0]["id"]).stdout


def written_by(template, generator, generation):
    candidates = [{"id": 1, "generator": "ir"}, {"id": 2, "generator": generator}]
    report = json.dumps({"winner": 2, "candidates": candidates, "contenders": [{"id": 1}]})
    entry = template.replace("\nseconds:", f"\ngenerators: {generation}\nseconds:")
    return variant(entry.replace("\nid: ", f"\nreport:\n| {report}\nid: "), generator)


@pytest.mark.parametrize(
    ("generator", "generation", "is_used"),
    [
        *(("ir", 13, False), ("ir", 14, True), ("rewrites", 14, False), ("rewrites", 15, True)),
        *(("model", 2, True), ("dispatcher", 9, False), ("cache", 9, False)),
    ],
)
def test_who_wrote_a_winner_decides_its_recall(tmp_path, template, generator, generation, is_used):
    member = Member(tmp_path)
    member.add(written_by(template, generator, generation))
    assert member.look_up() == (generator if is_used else None)
    assert member.entries()[0]["state"] == ("current" if is_used else "recalled")
    has_contenders = bool(member.read_json("report.json").get("contenders"))
    assert has_contenders == (is_used and generation >= 14)


def test_no_pin_or_lock_brings_a_recalled_winner_back(tmp_path, template):
    member, entry = Member(tmp_path), written_by(template, "ir", 9)
    member.add(entry, variant(template, "slower", speedup=1.6))
    member.gaia("cache", "pin", field(entry, "id"))
    assert member.look_up() == "slower"
    lock = member.write("gaia.lock", f"{field(entry, 'id')} {place(entry)}\n")
    assert member.look_up(GAIA_LOCK_FILE=str(lock)) is None and "locked anew" in member.said
    assert "it is recalled" in member.gaia("cache", "why").stdout
    assert entry in member.gaia("cache", "export", "-").stdout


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
    assert "is recalled" in log and "nothing usable is cached" in log and "evaluating" not in log
