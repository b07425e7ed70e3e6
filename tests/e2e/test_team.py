"""Sharing through a folder, nginx and SeaweedFS, and docs/manual/cache.md run as it is written."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import DATA, User
from team import QUICK, SECRET, Member, field, manual_blocks, variant

pytest_plugins = ["team"]


@pytest.fixture(params=["folder", "basic", "bearer", "s3"])
def colleague(request, member, tmp_path):
    """Makes members who share one empty remote."""
    if request.param == "folder":
        return lambda: member(f"file://{tmp_path}/the team's, shared")
    if request.param == "s3":
        env = request.getfixturevalue("seaweedfs")
        return lambda: member(f"s3://kernels/{tmp_path.name}", **env)
    nginx = request.getfixturevalue("nginx")
    if request.param == "basic":
        return lambda: member(f"{nginx.basic}/{tmp_path.name}", CURL_CA_BUNDLE=nginx.certificate)
    return lambda: member(f"{nginx.bearer}/{tmp_path.name}", GAIA_REMOTE_TOKEN=SECRET)


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """These servers work, however busy the machine is."""
    monkeypatch.setitem(QUICK, "GAIA_REMOTE_TIMEOUT", "60s")


def test_an_entry_a_better_one_and_its_retirement_reach_a_colleague(colleague, template):
    first, second = colleague(), colleague()
    assert second.look_up() is None
    assert "warning" not in second.said
    first.add(variant(template, "good"))
    first.gaia("cache", "push")
    assert second.look_up() == first.look_up() == "good"
    assert (second.dir / "out.hip").read_bytes() == (first.dir / "out.hip").read_bytes()
    assert [second.stats()[n] for n in ("hits", "remote_hits", "agent_runs")] == [1, 1, 0]

    better = variant(template, "better", speedup=3)
    first.add(better)
    assert "pushed 1; already there 1" in first.gaia("cache", "push").stdout
    second.let_time_pass()
    assert second.look_up() == "better"
    first.gaia("cache", "retire", field(better, "id")[:8], "--reason", "wrong on Tuesdays")
    second.let_time_pass()
    assert second.look_up() == colleague().look_up() == "good"
    assert "wrong on Tuesdays" in second.gaia("cache", "show", "twice").stdout
    assert "remotes: sound 3; refused 0" in second.gaia("cache", "verify").stdout


def test_concurrent_writers_lose_nothing(colleague, template):
    writers = [colleague() for _ in range(12)]
    for i, writer in enumerate(writers):
        elsewhere = variant(template, "elsewhere", key=f"{i:032x}")
        evidence = "measured" if i in (3, 4) else "simulated"
        writer.add(variant(template, i, speedup=2 + i, evidence=evidence), elsewhere)
    with ThreadPoolExecutor(len(writers)) as pool:
        list(pool.map(lambda writer: writer.gaia("cache", "push"), writers))
    reader = colleague()
    assert reader.look_up() == "4"
    assert len(reader.entries()) == len(writers)
    reader.gaia("cache", "pull")
    assert len(reader.entries()) == 2 * len(writers)


def test_a_remote_hit_takes_one_request_however_long_the_history(member, nginx, template):
    writer, reader = (member(f"{nginx.bearer}/count", GAIA_REMOTE_TOKEN=SECRET) for _ in "ab")
    writer.add(*(variant(template, i, speedup=2 + i) for i in range(10)))
    writer.gaia("cache", "push")
    before = nginx.requests("count")
    assert reader.look_up() == "9"
    reader.let_time_pass(-5)
    assert reader.look_up() == "9"
    assert nginx.requests("count") - before == 1


def test_wrong_credentials_and_certificates_are_named(member, nginx, seaweedfs):
    wrong = f"{SECRET}-not"
    for user, cause in [
        (member(f"{nginx.bearer}/a", GAIA_REMOTE_TOKEN=wrong), "HTTP 401 (check the credentials)"),
        (member(f"{nginx.basic}/a"), "certificate"),
        (member("s3://kernels/a", **{**seaweedfs, "AWS_SECRET_ACCESS_KEY": wrong}), "HTTP 403"),
        (member("s3://absent/a|read-only", **seaweedfs), "HTTP 404 NoSuchBucket"),
    ]:
        assert user.look_up(GAIA_VERBOSE=1) is None
        assert cause in user.said
        files = [path for path in user.cache.rglob("*") if path.is_file()]
        assert not any(SECRET.encode() in path.read_bytes() for path in files)


def test_remotes_are_asked_in_order_and_read_only_ones_never_written(member, mock, template):
    empty, holder, last = mock(), mock(), mock()
    for server in (holder, last):
        writer = member(server.url)
        writer.add(variant(template, server.url))
        writer.gaia("cache", "push")
        server.requests.clear()
    user = member(f"{empty.url}, {holder.url}|read-only {last.url}|layout=bazel")
    assert user.look_up() == holder.url
    assert empty.requests and not last.requests
    user.gaia("cache", "push")
    assert {method for method, *_ in holder.requests} == {"GET"}
    assert member(empty.url).look_up() == holder.url
    assert member(f"{last.url}|layout=bazel").look_up() == holder.url
    assert all(re.fullmatch("/ac/[0-9a-f]{64}", path) for _, path, _ in last.requests)


def test_the_manual_works_as_written(tmp_path):
    keys, project, share, colleague, ci, nightly, lock, release = manual_blocks("sh")
    identity = {
        f"GIT_{who}_{what}": "t" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    }

    def machine(name, origin=None):
        user = User(tmp_path / name)
        user.env.update(QUICK, **identity)
        user.run("git", *(["clone", origin.dir, "."] if origin else ["init"]))
        return user

    def follow(user, *blocks, **options):
        return user.run("sh", "-ec", "".join(blocks), **options)

    def takes_the_tuned_path(user):
        trace = user.gaia("run", "--", "./twice", env={"GAIA_TRACE": 1}).stderr
        return "gaia: twice: tuned" in trace

    first = machine("first")
    for name in ("Makefile", "twice.hip"):
        first.write(name, (DATA / "team" / name).read_text())
    first.run("git", "add", ".")
    follow(first, keys, project, share)

    second = machine("deeper/second", first)
    follow(second, colleague)
    assert takes_the_tuned_path(second)
    assert [second.stats()[n] for n in ("remote_hits", "misses", "agent_runs")] == [1, 0, 0]
    sources = [user.gaia("cache", "show", "--source", "twice").stdout for user in (first, second)]
    assert "gaia_launch" in sources[0] and sources[0] == sources[1]

    builder = machine("builder", first)
    follow(builder, ci, lock)
    assert takes_the_tuned_path(builder)
    assert len(re.findall("^[0-9a-f]{64} ", (builder.dir / "gaia.lock").read_text(), re.M)) == 1
    (builder.dir / "twice").unlink()
    follow(builder, release)
    assert takes_the_tuned_path(builder)

    # A retirement outdates a finished build after a pull, and reaches gaia-cc's own index unasked.
    first.gaia("cache", "retire", "twice")
    for user in (second, builder):
        shutil.copytree(first.dir / "kernels", user.dir / "kernels", dirs_exist_ok=True)
    second.run("make", "-q")
    second.gaia("cache", "pull")
    second.run("make", "-q", status=1)
    (builder.dir / "twice").unlink()
    Member.let_time_pass(builder)
    error = follow(builder, ci, status=2).stderr
    assert "no cached result for twice on gfx90a" in error
    assert "it was retired by" in builder.gaia("cache", "why").stdout

    # The command in that message fills the gap, and the tuning job shares the result.
    builder.write(
        "twice.hip", (builder.dir / "twice.hip").read_text().replace("= 2 * x", "= 3 * x")
    )
    follow(builder, re.search("cd .* GAIA_MODE=tune .*", error)[0])
    assert builder.stats()["agent_runs"] == 1
    assert "+ y[r * columns + c] = 3 * x" in builder.gaia("cache", "why").stdout
    follow(builder, nightly, env={"CI_GAIA_KEY": (first.home / ".config/gaia/key").read_text()})
    assert len(list(builder.dir.glob("kernels/**/*.gaia"))) == 3
