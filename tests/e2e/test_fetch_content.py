"""docs/manual/install.md's FetchContent lines, with a git URL of this source tree."""

import re
import shutil

from conftest import ROOT
from main_job import do_the_main_job


def test_fetch_content(user):
    origin = user.dir / "gaia.git"
    builds = [path.name for path in ROOT.iterdir() if (path / "CMakeCache.txt").exists()]
    shutil.copytree(ROOT, origin, ignore=lambda at, _: [".git", *builds] * (at == str(ROOT)))
    git = ["git", "-c", "user.name=t", "-c", "user.email=t"]
    for command in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Gaia"]):
        user.run(*git, *command, cwd=origin)
    lines = re.search(r"```cmake\n(.*?)```", (ROOT / "docs/manual/install.md").read_text(), re.S)[1]
    options = [
        f"-DGAIA_URL=file://{origin}",
        "-DGAIA_COMMIT=main",
        "-DCMAKE_C_FLAGS=--not-for-gaia",
    ]
    options += [
        "-DGAIA_CMAKE_OPTIONS=-DCMAKE_BUILD_TYPE=None;-DCMAKE_C_FLAGS=-O0"
    ]  # to compile quickly
    do_the_main_job(user, lines, user.dir / "build/_deps/gaia-build/tools", *options)
    user.run("cmake", "--install", "build", "--prefix", "out")
    assert [path.name for path in (user.dir / "out").rglob("*")] == ["bin", "app"]
