"""Each way to install Gaia does the main job outside the checkout. Also manuals and completion."""

import re

import pytest
from conftest import BUILD
from main_job import do_the_main_job

FOUND = "find_package(Gaia 0.1 REQUIRED)\ngaia_optimize_kernel(app KERNEL twice)\n"


@pytest.fixture(scope="module")
def installed(module_user):
    """A tree that was moved after `cmake --install`."""
    module_user.run("cmake", "--install", BUILD, "--prefix", "first")
    return (module_user.dir / "first").rename(module_user.dir / "moved trée")


def pack(user, generator, pattern):
    config = BUILD / "CPackConfig.cmake"
    user.run("cpack", "--config", config, "-G", generator, "-B", user.dir / "packages")
    [package] = user.dir.glob(f"packages/{pattern}")
    return package


def test_cmake_install(user, installed):
    do_the_main_job(user, FOUND, installed)


def test_tarball(user):
    user.run("tar", "xf", pack(user, "TGZ", "gaia-*.tar.gz"))
    [prefix] = user.dir.glob("gaia-*")
    do_the_main_job(user, FOUND, prefix)


def test_deb(user):
    package = pack(user, "DEB", "gaia_*.deb")
    depends = user.run("dpkg-deb", "--field", package, "Depends").stdout
    assert "libsqlite3-0" in depends and "libsodium" in depends
    assert not re.search("hip|llvm|rocm", depends)
    user.run("dpkg", "-x", package, "root")
    # The stand-in for the HIP runtime must never be where the system's loader would take it.
    assert [p.name for p in sorted(user.dir.glob("root/usr/lib/*"))] == ["cmake", "gaia"]
    do_the_main_job(user, FOUND, user.dir / "root/usr")


def commands(user, *words):
    listing = user.gaia(*words, "--help").stdout.partition("commands:\n")[2].partition("\n\n")[0]
    for name in re.findall(r"^  (\S+)", listing, re.M):
        yield [*words, name]
        yield from commands(user, *words, name)


def test_every_command_has_examples_and_a_manual_page(user, installed):
    found = list(commands(user))
    assert ["compile"] in found and ["cache", "push"] in found
    for words in found:
        assert "\nexamples:\n" in user.gaia(*words, "--help").stdout
        page = installed / f"share/man/man1/gaia-{'-'.join(words)}.1"
        assert ".SH EXAMPLES" in page.read_text()
    for name, text in [
        ("gaia", "GAIA_MODE"),
        ("gaia-cc", "GAIA_TRACE"),
        ("gaia-compile", "--gpu-name"),
    ]:
        shown = user.run("man", "--warnings", "-M", installed / "share/man", name)
        assert text in shown.stdout and not shown.stderr


@pytest.mark.parametrize(
    ("line", "offers"),
    [
        ("gaia doc", ["doctor"]),
        ("gaia cache pu", ["pull", "push"]),
        ("gaia compile --refe", ["--reference"]),
        ("gaia compile --cache-d", ["--cache-dir"]),
        ("gaia compile --gpu-name MI21", ["MI210"]),
    ],
)
def test_completion(user, installed, line, offers):
    script = 'source "$0"; COMP_WORDS=($1); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _gaia gaia'
    completion = installed / "share/bash-completion/completions/gaia"
    shown = user.run("bash", "-c", script + '; echo "${COMPREPLY[@]}"', completion, line).stdout
    assert sorted(shown.split()) == offers
