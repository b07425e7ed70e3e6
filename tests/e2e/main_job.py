"""The main job, done with an installed Gaia: one line in CMake gives a tuned program."""

import os
import re

from conftest import BUILD, DATA
from team import QUICK

PROJECT = """cmake_minimum_required(VERSION 3.21)
project(App CXX)
add_executable(app twice.cpp)
target_compile_options(app PRIVATE -xhip --offload-arch=gfx90a)
target_link_options(app PRIVATE --hip-link)
install(TARGETS app)
"""
# The build tree is hidden, so that nothing installed can lean on it.
HIDING = 'for part in bin lib; do mount -t tmpfs none "$0/$part"; done; exec "$@"'


def do_the_main_job(user, lines, prefix, *options, compiler="hipcc"):
    user.env.update(QUICK, PATH=f"{prefix}/bin:{os.environ['PATH']}", HCC_AMDGPU_TARGET="gfx90a")
    user.write("app/CMakeLists.txt", PROJECT + lines)
    user.write("app/twice.cpp", (DATA / "team/twice.hip").read_text())

    def run(*argv, **more):
        return user.run("unshare", "-rm", "sh", "-ec", HIDING, BUILD, *argv, **more)

    options += ("-DCMAKE_CXX_COMPILER_WORKS=1", "-DCMAKE_CXX_ABI_COMPILED=1")  # saves seconds
    run(
        "cmake",
        "-S",
        "app",
        "-B",
        "build",
        "-G",
        "Ninja",
        f"-DCMAKE_CXX_COMPILER={compiler}",
        *options,
    )
    assert re.search(
        r"twice on .*x faster \(simulated\)", run("ninja", "-C", "build", "-j2").stdout
    )
    assert (
        "gaia: twice: tuned" in run("gaia", "run", "--", "build/app", env={"GAIA_TRACE": 1}).stderr
    )
    assert "no work to do" in run("ninja", "-C", "build").stdout
