"""Makes the seeds of object_fuzz and capture_fuzz again. Needs clang 19; run it in this folder."""

import struct
import subprocess
from pathlib import Path

SOURCE = """
int outer(); int count; inline int shared() { return count; }
extern "C" __attribute__((constructor)) void start() { count = outer() + shared(); }
"""
compiler = ["clang++-19", "-xc++", "-c", "-fno-ident", "-", "-o", "object_fuzz/object"]
subprocess.run(compiler, input=SOURCE.encode(), check=True)


def record(kind, body):
    return struct.pack("<IIQ", kind, 0, len(body)) + body


def pointer(address):
    return struct.pack("<IIQQQ", 8, 1, 64, 16, address) + bytes(range(16))


shape = struct.pack("<8I", 2, 1, 1, 64, 1, 1, 0, 3) + pointer(4096) + pointer(4104)
shape += struct.pack("<IIQQi", 4, 0, 0, 0, 100)
bodies = [b"_Z1k\0app\0gfx90a\0", b"code", shape, struct.pack("<I", 0), struct.pack("<d", 0.5)]
Path("capture_fuzz/launch").write_bytes(b"".join(record(*each) for each in enumerate(bodies)))
