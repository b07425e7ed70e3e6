"""Forged entries, and remotes that are slow, dead or lying."""

import re

import pytest
from team import SECRET, TEAM_KEY, Key, field, free_ports, place, variant

pytest_plugins = ["team"]

OTHER_KEY = "0" * 32
# A miss does not fail the build, and does not lead to an evaluation either.
MAY_MISS = {"GAIA_MODE": "tune", "GAIA_EVIDENCE": "measured"}


def plant(folder, where, entry):
    path = folder / "v1" / where / "planted.gaia"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(entry.encode())


def with_old_signature(forged, genuine):
    return forged.replace(field(forged, "signature"), field(genuine, "signature"))


FORGERIES = {
    "it is unsigned": lambda good: re.sub(r"signature: .*\n", "", good),
    "altered or damaged": lambda good: good.replace("label: good", "label: evil"),
    "signature does not match": lambda good: with_old_signature(variant(good, "evil"), good),
    "unknown key": lambda good: variant(good, "evil", Key("stranger")),
    "it was moved": lambda good: variant(good, "evil", key=OTHER_KEY),
    "belongs to another key, gfx942": lambda good: variant(good, "evil", target="gfx942"),
    "made for other code": lambda good: variant(good, "evil", inputs="0" * 64),
    "from a newer Gaia": lambda good: TEAM_KEY.sign(good.replace("gaia-entry 1", "gaia-entry 2")),
    "too large": lambda good: variant(good, "e" * (5 << 20)),
    "not a cache entry": lambda good: "<html>Please log in</html>\n",
}


@pytest.mark.parametrize("cause", FORGERIES)
def test_a_forgery_is_refused_aloud_and_hides_no_genuine_entry(
    member, mock, template, tmp_path, cause
):
    good = variant(template, "good")
    forged = FORGERIES[cause](good)
    server = mock()
    server.objects[f"/v1/{place(good)}/index"] = f"gaia-index 1 0\n{forged}".encode()
    plant(tmp_path, place(good), forged)
    for remote in (f"file://{tmp_path}", server.url):
        user, writer = member(remote), member(remote)
        assert user.look_up() is None
        assert cause in user.said
        writer.add(good)
        writer.gaia("cache", "push")
        assert user.look_up() == "good"


def test_verify_and_import_report_forgeries(member, template, tmp_path):
    forged = variant(template, "evil", Key("stranger"))
    plant(tmp_path, place(forged), forged)
    user = member(f"file://{tmp_path}")
    assert "refused 1" in user.gaia("cache", "verify", status=1).stdout
    user.add(forged, variant(template, "good"), status=1)
    assert "imported 1; already there 0; refused 1" in user.said
    assert user.look_up() == "good"


def test_only_a_trusted_key_can_retire_an_entry(member, template, tmp_path):
    stranger = member(f"file://{tmp_path}")
    stranger.write("key", Key("stranger").secret_file)
    stranger.add(variant(template, "good"))
    stranger.gaia("cache", "push")
    stranger.gaia("cache", "retire", "twice")
    assert stranger.look_up() is None
    assert member(f"file://{tmp_path}").look_up() == "good"


def test_a_key_taken_off_the_list_takes_its_entries_along(member, template):
    user, leaver = member(), Key("leaver")
    user.write(
        "keys", f"\ufeff# the team\r\n\r\n{TEAM_KEY.public_file}\ufeff{leaver.public_file.strip()}"
    )
    user.add(variant(template, "theirs", leaver, speedup=3), variant(template, "ours"))
    assert user.look_up() == "theirs"
    user.write("keys", TEAM_KEY.public_file)
    assert user.look_up() == "ours"
    assert "unknown key" in user.said
    assert "untrusted 1" in user.gaia("cache", "verify", status=1).stdout


def test_git_may_change_the_line_ends(member, template, tmp_path):
    plant(tmp_path, place(template), variant(template, "good").replace("\n", "\r\n"))
    assert member(f"file://{tmp_path}").look_up() == "good"


def hang(handler):
    handler.server.closing.wait()


def drip(handler):
    handler.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
    while not handler.server.closing.wait(0.05):
        handler.wfile.write(b"x")


def dawdle(handler):
    handler.server.closing.wait(0.15)
    handler.store()


def flood(handler):
    handler.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
    while True:
        handler.wfile.write(b"x" * 65536)


@pytest.mark.parametrize(("fault", "most_requests"), [(hang, 1), (drip, 1), (dawdle, 4)])
def test_a_slow_remote_is_waited_for_once(member, mock, fault, most_requests):
    server = mock()
    server.fault = fault
    user = member(server.url, GAIA_REMOTE_TIMEOUT="0.5s")
    for _ in range(6):
        assert user.look_up(**MAY_MISS) is None
    assert len(server.requests) <= most_requests
    assert "skipping the remote" in user.said


LIES = {
    "HTTP 500": lambda handler: handler.reply(500),
    "something that Gaia did not store": lambda handler: handler.reply(200, b"<html>\0\xff"),
    "too large": flood,
    "cannot read the remote": lambda handler: handler.wfile.write(b"SSH-2.0\r\n"),
    "HTTP 302": lambda handler: handler.reply(302, Location=handler.path),
    "newer Gaia": lambda handler: handler.reply(200, b"gaia-index 2 0\n"),
}


@pytest.mark.parametrize("cause", LIES)
def test_a_lying_remote_gives_way_to_the_next(member, mock, template, tmp_path, cause):
    server = mock()
    server.fault = LIES[cause]
    plant(tmp_path, place(template), variant(template, "good"))
    user = member(f"{server.url} file://{tmp_path}", GAIA_REMOTE_TIMEOUT="60s")
    assert user.look_up() == "good"
    assert cause in user.said and user.said.count("warning") == 1
    user.gaia("cache", "push", status=3)


def test_a_server_that_keeps_nothing_is_no_successful_push(member, mock, template):
    server = mock()
    server.fault = lambda handler: handler.reply(200 if handler.command == "PUT" else 404)
    user = member(server.url)
    user.add(variant(template, "good"))
    assert "does not return what was just stored" in user.gaia("cache", "push", status=3).stderr


def test_a_dead_remote_loses_no_result_and_the_push_goes_out_later(member, mock):
    server = mock()
    server.fault = lambda handler: handler.reply(503)
    dead = f"http://127.0.0.1:{free_ports(1)[0]}"
    tuner = member(f"{dead} {server.url}", GAIA_REMOTE_TIMEOUT="60s")
    assert tuner.look_up(GAIA_MODE="tune")
    assert not server.objects
    server.fault = None
    assert tuner.look_up()
    assert member(server.url, GAIA_REMOTE_TIMEOUT="60s").look_up()


def test_a_miss_that_would_fail_the_build_tries_a_skipped_remote(member, mock, template):
    server = mock()
    server.objects[f"/v1/{place(template)}/index"] = (
        b"gaia-index 1 0\n" + variant(template, "good").encode()
    )
    server.fault = hang
    user = member(server.url, GAIA_REMOTE_TIMEOUT="2s")
    assert user.look_up() is None
    server.fault = None
    assert user.look_up(**MAY_MISS) is None
    assert user.look_up(GAIA_MODE="require") == "good"


def test_a_push_cut_off_at_any_request_is_completed_by_the_next(member, mock, template):
    server = mock()
    writer = member(server.url)
    writer.add(variant(template, "good"))
    writer.gaia("cache", "push")
    for last in range(1, len(server.requests)):
        server.objects.clear()
        server.requests.clear()
        server.fault = lambda h, last=last: h.store() if len(server.requests) <= last else None
        writer.gaia("cache", "push", status=3)
        server.fault = None
        writer.gaia("cache", "push")
        assert b"label: good" in server.objects[f"/v1/{place(template)}/index"]
        assert "pulled 1;" in member(server.url).gaia("cache", "pull").stdout


@pytest.mark.parametrize("share", [0, 0.5, "line"])
def test_an_upload_that_the_server_keeps_cut_short_is_mended(member, mock, template, share):
    server = mock()
    first, second = member(server.url), member(server.url)
    first.add(variant(template, "first"))
    second.add(variant(template, "second"))
    first.gaia("cache", "push")
    before = dict(server.objects)
    server.requests.clear()
    second.gaia("cache", "push")
    for torn in {path for command, path, _ in server.requests if command == "PUT"}:

        def tear(handler, torn=torn):
            if (handler.command, handler.path) != ("PUT", torn):
                return handler.store()
            body = handler.body
            size = body.index(b"\n") + 1 if share == "line" else int(len(body) * share)
            server.objects[torn] = body[:size]
            return handler.reply(500)

        server.objects, server.fault = dict(before), tear
        assert torn[1:] in second.gaia("cache", "push", status=3).stderr
        server.fault = None
        second.gaia("cache", "push")
        assert (
            "pulled 2; already there 0; refused 0"
            in member(server.url).gaia("cache", "pull").stdout
        )


@pytest.mark.parametrize("kind", ["basic", "bearer", "s3"])
def test_credentials_follow_no_redirect_to_another_host(member, mock, template, kind):
    front, other = mock(), mock()
    front.fault = lambda handler: handler.reply(307, Location=other.url + handler.path)
    index = b"gaia-index 1 0\n" + variant(template, "good").encode()
    other.objects[f"/b/v1/{place(template)}/index"] = index
    remote = {
        "basic": front.url.replace("//", f"//me:{SECRET}@") + "/b",
        "bearer": f"{front.url}/b|token-env=TOKEN",
        "s3": f"s3://b|endpoint={front.url}",
    }[kind]
    aws = {
        f"AWS_{name}": SECRET for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN")
    }
    user = member(remote, TOKEN=SECRET, GAIA_REMOTE_TIMEOUT="60s", **aws)
    assert user.look_up() == "good"
    user.gaia("cache", "push", status=3)
    assert all("Authorization" in headers for *_, headers in front.requests)
    for method, _, headers in other.requests:
        assert method == "GET" and "Authorization" not in headers and SECRET not in str(headers)


AWS = {f"AWS_{name}": "x" for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN")}
S3_REFUSALS = {
    "301 PermanentRedirect (the bucket is in another region; add '|region=eu-west-1')": (
        b"<Code>PermanentRedirect</Code>",
        {"x-amz-bucket-region": "eu-west-1"},
    ),
    "400 AuthorizationHeaderMalformed (the bucket is in another region; add '|region=eu-north-1')": (
        b"<Code>AuthorizationHeaderMalformed</Code><Region>eu-north-1</Region>",
        {},
    ),
    "400 ExpiredToken (check the credentials)": (b"<Code>ExpiredToken</Code>", {}),
    "400\n": (b"<Code>\x1b[2J</Code>", {}),
}


@pytest.mark.parametrize("message", S3_REFUSALS)
def test_s3_says_why_it_refuses(member, mock, message):
    server = mock()
    body, headers = S3_REFUSALS[message]
    server.fault = lambda handler: handler.reply(int(message[:3]), body, **headers)
    user = member(f"s3://b|endpoint={server.url}", GAIA_REMOTE_TIMEOUT="60s", **AWS)
    assert user.look_up(**MAY_MISS) is None
    assert f"GET gave HTTP {message}" in user.said


def test_s3_gets_a_signed_token_and_another_try_after_slow_down(member, mock, template):
    server = mock()
    server.fault = lambda handler: (
        handler.reply(503, b"<Code>SlowDown</Code>")
        if len(server.requests) % 3
        else handler.store()
    )
    writer, reader = (
        member(f"s3://b|endpoint={server.url}", GAIA_REMOTE_TIMEOUT="60s", **AWS) for _ in "ab"
    )
    writer.add(variant(template, "good"))
    writer.gaia("cache", "push")
    assert reader.look_up() == "good"
    for *_, headers in server.requests:
        assert ";x-amz-security-token, " in headers["Authorization"]
