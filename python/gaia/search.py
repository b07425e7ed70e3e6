"""Has `gaia partition` make a reference's library, from the cache or by a search."""

from __future__ import annotations

import contextlib
import ctypes
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import programs
from .devices import Device

_REJECTED = 1  # the exit status that is a verdict on the reference, and not on the machine
_CLOSE_ON_EXEC = 1


def digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def folder() -> Path:
    """Holds this machine's references and notes. Deleting it loses nothing but time."""
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    path = Path(home, "gaia/partitions").absolute()
    path.mkdir(parents=True, exist_ok=True)
    return path


def keep(path: Path, text: str, replace: bool = True) -> None:
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
        file.write(text)
    if replace or not path.exists():
        os.replace(file.name, path)
    else:
        os.unlink(file.name)


def recall(name: str) -> Any:
    with contextlib.suppress(OSError, ValueError):
        return json.loads((folder() / f"{name}.json").read_text())
    return None


def note(name: str, value: Any) -> None:
    with contextlib.suppress(OSError):
        keep(folder() / f"{name}.json", json.dumps(value))


def reference_path(text: str) -> Path:
    """The file is never rewritten without need, since `gaia` would then trace it again."""
    path = folder() / f"{digest(text)}.py"
    if not path.exists() or path.read_text() != text:
        keep(path, text, replace=path.exists())
    return path


@dataclass
class Found:
    library: Any = None  # loaded
    identity: str = ""  # of its code
    why_not: str = ""
    settled: bool = True  # as against something that another attempt could change
    searched: bool = False


def _complaint(said: str) -> str:
    lines = [line.removeprefix("gaia: ").strip() for line in said.strip().splitlines()]
    errors = [line.removeprefix("error: ") for line in lines if line.startswith("error: ")]
    line = (errors or lines[-1:] or ["gaia ended without a word"])[0]
    return re.sub(r"^(/.+?\.py|.*: not tuned): ", "", line)


def _load(path: Path) -> Any:
    """Loads a copy in memory, since the folder may forbid code, and is about to be removed."""
    handle = ctypes.CDLL(None).memfd_create(b"gaia-partition", _CLOSE_ON_EXEC)  # Not in every `os`.
    with open(handle, "wb") as copy:
        copy.write(path.read_bytes())
        copy.flush()
        # The loader would take a descriptor's own path for that of an earlier library.
        link = path.with_suffix(".link")
        link.symlink_to(f"/proc/self/fd/{copy.fileno()}")
        return ctypes.PyDLL(str(link))


def find(text: str, device: Device, jobs: int | None = None) -> Found:
    environment = {"GAIA_GPU": device.product, **os.environ, **device.environment}
    environment["GAIA_PYTHON"] = sys.executable
    with tempfile.TemporaryDirectory(prefix="gaia-") as work:
        command: list[Any] = [programs.gaia(), "partition", reference_path(text), device.name, work]
        done = subprocess.run(
            command + ([f"--jobs={jobs}"] if jobs else []),
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if os.environ.get("GAIA_VERBOSE") == "1":
            sys.stderr.write(done.stderr)
        if done.returncode:
            why = _complaint(done.stderr)
            return Found(why_not=why, settled=done.returncode == _REJECTED, searched=True)
        report = json.loads(Path(work, "report.json").read_text())
        searched = not report["cached"] and bool(report.get("search"))
        if not report["cached"] and not searched:
            return Found(why_not=report["reason"], settled=False)
        identity = digest(Path(work, "partition.hip").read_text())
        return Found(_load(Path(work, "partition.so")), identity, searched=searched)
