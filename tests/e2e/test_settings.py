"""gaia.ini as people type it, the order of the sources, `gaia settings` and `gaia allow`."""

import json
import re

import pytest
from conftest import ROOT

CLEAN = "mode = cached\nbudget = 90s\ngpu = RX 7900 XTX\n"
MEANT = {"GAIA_MODE": "cached", "GAIA_BUDGET": "90s", "GAIA_GPU": "RX 7900 XTX"}
SPELLINGS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "joined files": "\ufeffmode = cached\n\ufeffbudget = 90s\ngpu = RX 7900 XTX",
    "latin-1 comment": ("# réglages\n" + CLEAN).encode("latin-1"),
    "no last newline": CLEAN.strip(),
    "tabs and blank lines": "\n\tmode\t=\tcached \t\n\n  budget=90s\n \ngpu =  RX 7900 XTX  \n\n",
    "heading": "[gaia]\n" + CLEAN,
    "comments": "# a\n; b\n// c\nmode = cached # d\nbudget = 90s ; e\ngpu = 'RX 7900 XTX' # f\n",
    "only a comment": CLEAN + "evidence = # later\n",
    "variables": 'export GAIA_MODE=cached\nGAIA_BUDGET="90s"\nGAIA_GPU="RX 7900 XTX"\n',
    "capitals": "Mode = Cached\nBUDGET = 90s\nGpu = RX 7900 XTX\n",
    "colons": CLEAN.replace(" =", ":"),
    "repeated": "mode = off\nGAIA_MODE = tune\n" + CLEAN,
}


def settings(user, *argv, **options):
    return json.loads(user.gaia("settings", "--json", *argv, **options).stdout)


def value(user, name, *argv, **options):
    return settings(user, *argv, **options)[name]["value"]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_values(user, spelling):
    user.write("gaia.ini", SPELLINGS[spelling])
    found = settings(user)
    assert {k: v["value"] for k, v in found.items() if "gaia.ini" in v["origin"]} == MEANT


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("mode cached", "expected a setting and its value"),
        ("[gaia", "expected a setting and its value"),
        ("budgte = 90s", "did you mean GAIA_BUDGET?"),
        ("gpu = \u2018MI210\u2019", "a quote or space is typographic"),
        ("budget\u202f= 90s", "a quote or space is typographic"),
        ("cache_dir =\u00a0/c", "a quote or space is typographic"),
        ("mode = fast", "expected tune|cached|require|off"),
        ('mode = "cached', "is not a value of GAIA_MODE"),
        ("budget = 1,5m", "a duration, such as 90s"),
        ("budget = -3s", "a duration, such as 90s"),
        ("max candidates = 1.000", "a whole number"),
    ],
)
def test_a_bad_line_is_named(user, line, message):
    user.write("gaia.ini", f"# first\r\n{line}\r\n")
    for command in ("settings", "allow"):
        error = user.gaia(command, status=2).stderr
        assert "gaia.ini:2: " in error and message in error


def test_an_unknown_name_is_only_a_warning(user):
    user.write("gaia.ini", "colour = red\nmode = off\n")
    assert "warning: " in (shown := user.gaia("settings", "mode")).stderr
    assert "gaia.ini:1: unknown setting 'colour'" in shown.stderr and "=off" in shown.stdout


def test_a_value_may_be_long_and_hold_a_quoted_comment(user):
    words = "a # b ; c" + " word" * 2000
    user.write("gaia.ini", f'run = "{words}" ; d\n  kernels = x;y#z\n')
    assert (value(user, "GAIA_RUN"), value(user, "GAIA_KERNELS")) == (words, "x;y#z")


def test_a_file_that_is_no_settings_file_is_refused(user):
    user.write("gaia.ini", b"mode = off\n\0\1\2")
    assert "not a text file" in user.gaia("settings", status=2).stderr
    user.write("gaia.ini", CLEAN.encode("utf-16"))
    assert "as UTF-16 does" in user.gaia("settings", status=2).stderr
    user.write("gaia.ini", "# padding\n" * 10000)
    assert "over the limit" in user.gaia("settings", status=2).stderr


def test_flag_beats_environment_beats_nearest_project_beats_user(user):
    user.write(user.home / ".config/gaia/gaia.ini", "budget = 1s\njobs = 3\n")
    assert value(user, "GAIA_BUDGET") == "1s"
    user.write("gaia.ini", "budget = 2s\nmode = off\n")
    user.write("sub/gaia.ini", "budget = 3s\n")
    source = user.write("sub/deep/k.hip", "")
    assert value(user, "GAIA_BUDGET") == "2s"
    near = settings(user, "--for", source)
    assert [near[f"GAIA_{n}"]["value"] for n in ("BUDGET", "MODE", "JOBS")] == ["3s", "tune", "3"]
    assert value(user, "GAIA_BUDGET", env={"GAIA_BUDGET": "4s"}) == "4s"
    assert value(user, "GAIA_BUDGET", "--budget=5s", env={"GAIA_BUDGET": "4s"}) == "5s"
    assert value(user, "GAIA_BUDGET", env={"GAIA_BUDGET": ""}) == "2s"


def test_paths_start_from_their_file_or_from_home(user):
    user.write("sub/gaia.ini", "lock-file = a b/é.lock\n")
    assert value(user, "GAIA_LOCK_FILE", "--for", "sub") == str(user.dir / "sub/a b/é.lock")
    for home in ("~", "$HOME", "${HOME}"):
        user.write("gaia.ini", f"lock_file = {home}/l\n")
        assert value(user, "GAIA_LOCK_FILE") == str(user.home / "l")


def test_a_project_needs_consent_for_exactly_these_lines_at_this_path(user):
    text = "model = command:./ask\nremote = https://cache.example/gaia\nbudget = 5s\n"
    user.write("my project/gaia.ini", text)
    here = {"cwd": "my project"}
    warning = user.gaia("settings", **here).stderr
    assert warning.count("\n") == 1 and "GAIA_MODEL, GAIA_REMOTE are ignored" in warning
    assert (value(user, "GAIA_MODEL", **here), value(user, "GAIA_BUDGET", **here)) == ("none", "5s")

    shown = user.run("sh", "-c", warning.partition("run: ")[2]).stdout
    assert "GAIA_MODEL=command:./ask" in shown and "BUDGET" not in shown
    user.write("my project/gaia.ini", "# a comment\r\n" + text.replace("5s", "9s"))
    assert value(user, "GAIA_MODEL", **here) == "command:./ask"

    user.write("copy/gaia.ini", text)
    assert value(user, "GAIA_MODEL", cwd="copy") == "none"
    user.write("my project/gaia.ini", text + "runner = ssh elsewhere\n")
    assert value(user, "GAIA_MODEL", **here) == "none"
    user.gaia("allow", "my project/gaia.ini")
    assert value(user, "GAIA_RUNNER", **here) == "ssh elsewhere"
    user.gaia("allow", "--revoke", **here)
    assert value(user, "GAIA_RUNNER", **here) is None


def test_a_project_may_turn_the_model_off_but_not_lift_the_spending_limit(user):
    user.write(user.home / ".config/gaia/gaia.ini", "model = anthropic\nmax_dollars = 1\n")
    user.write("gaia.ini", "model = none\nmax_dollars = 5\n")
    assert (value(user, "GAIA_MODEL"), value(user, "GAIA_MAX_DOLLARS")) == ("none", "1")


def test_allow_says_when_there_is_nothing_to_allow(user):
    assert "no gaia.ini" in user.gaia("allow", status=2).stderr
    assert "there is no 'missing'" in user.gaia("allow", "missing", status=2).stderr


def test_credentials_are_not_shown(user):
    remotes = "https://me:s3c/r@t@a.example/x|read-only http://me:s3cret@b.example file:///x@y"
    user.write("gaia.ini", f"remote = {remotes}\nremote_token = s3cret\n")
    for argv in (["allow"], ["settings"], ["settings", "--json"]):
        shown = user.gaia(*argv).stdout
        assert "s3c" not in shown
        assert "https://***@a.example/x|read-only http://***@b.example file:///x@y" in shown


def test_the_manual_lists_every_setting_and_which_are_guarded(user):
    page = (ROOT / "docs/manual/settings.md").read_text()
    listed = re.findall(r"^\| `(GAIA_\w+)`( \*)? \|", page.partition("## All settings")[2], re.M)
    assert {name: bool(star) for name, star in listed} == {
        name: setting["guarded"] for name, setting in settings(user).items()
    }
