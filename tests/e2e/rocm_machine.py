"""A machine with Debian's ROCm 7 and a GPU, in a namespace. The GPU is tests/gpu_model."""

import os
import re
import shutil
import subprocess

from conftest import BUILD, DEPS, ROCM7, User

SYSTEM = ROCM7 / "debian"
MODEL = "/usr/local/lib/model"
# $1 is the system, $2 an empty folder, and $3 what appears in /usr/local; then folders to share.
ENTER = """
mount -t tmpfs none "$2"
cd "$2"
mkdir usr etc proc sys dev tmp
mount --rbind "$1/usr" usr
echo /usr/local/lib/model/libgpu_model_pacer.so >etc/ld.so.preload
ln -s usr/bin usr/lib usr/lib64 .
mount --rbind "$3" usr/local
touch dev/kfd dev/null dev/urandom
for part in proc sys dev/null dev/urandom; do mount --rbind /$part $part; done
shift 3
while [ "$1" != -- ]; do mkdir -p ".$1" && mount --rbind "$1" ".$1" && shift; done
shift
exec chroot . env -C "$OLDPWD" "$@"
"""


def write_topology(folder, target):
    """What the kernel's driver shows in sysfs, for one processor and one GPU."""
    major, minor, step = re.fullmatch(r"gfx(\d+)(.)(.)", target).groups()
    wave = 64 if major == "9" else 32
    both = {"mem_banks_count": 1, "io_links_count": 1, "p2p_links_count": 0}
    processor = {"cpu_cores_count": os.cpu_count(), "simd_count": 0, "caches_count": 0}
    gpu = {
        "gfx_target_version": int(major) * 10000 + int(minor, 16) * 100 + int(step, 16),
        "vendor_id": 0x1002,
        "device_id": 0x7FFF,
        "location_id": os.getpid() % 256 << 8,
        "drm_render_minor": 128,
        "simd_count": 64,
        "simd_per_cu": wave // 16,
        "array_count": 2,
        "simd_arrays_per_engine": 1,
        "cu_per_simd_array": 512 // wave,
        "max_waves_per_simd": 8,
        "max_slots_scratch_cu": 32,
        "wave_front_size": wave,
        "lds_size_in_kb": 64,
        "num_cp_queues": 24,
        "num_sdma_engines": 2,
        "num_xcc": 1,
        "caches_count": 2,
        "capability": 0x2280,
        "fw_version": 170,
        "max_engine_clk_fcompute": 1700,
    }
    files = {"system_properties": {"platform_id": 0}, "generation_id": 1}
    for node, properties in enumerate([processor, gpu]):
        memory = {"heap_type": node, "size_in_bytes": 16 << 30, "width": 64, "mem_clk_max": 1600}
        link = {"type": 2, "node_from": node, "node_to": 1 - node, "weight": 20, "flags": 1}
        files[f"nodes/{node}/properties"] = {**both, **properties}
        files[f"nodes/{node}/gpu_id"] = 2 * node
        files[f"nodes/{node}/mem_banks/0/properties"] = memory
        files[f"nodes/{node}/io_links/0/properties"] = link
    for index, size in enumerate([16, 8192]):
        cache = {"level": index + 1, "size": size, "cache_line_size": 128, "type": 9}
        files[f"nodes/1/caches/{index}/properties"] = cache
    for name, content in files.items():
        lines = map("{0[0]} {0[1]}".format, content.items()) if type(content) is dict else [content]
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("".join(f"{line}\n" for line in lines))
    for name in ("0/caches", "0/p2p_links", "1/p2p_links"):
        (folder / "nodes" / name).mkdir()


def add_missing_libraries(local):
    """Gaia was built on this system, whose libraries may have older names than that one's."""
    listing = subprocess.check_output(["ldd", local / "bin/gaia"], text=True)
    for name, path in re.findall(r"(\S+) => (\S+)", listing):
        if not (SYSTEM / "usr/lib/x86_64-linux-gnu" / name).exists():
            shutil.copy(path, local / "lib" / name)


class RocmUser(User):
    """A user of that machine, with Gaia installed in /usr/local."""

    def __init__(self, folder, target="gfx942"):
        super().__init__(folder)
        self.folder, self.local = folder, folder / "local"
        (folder / "root").mkdir()
        (SYSTEM / "usr/local").mkdir(exist_ok=True)
        install = ["cmake", "--install", BUILD, "--prefix", self.local]
        subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
        add_missing_libraries(self.local)
        write_topology(self.local / "lib/model", target)
        for library in BUILD.glob("tests/libgpu_model*.so"):
            shutil.copy(library, self.local / "lib/model")
        self.env = {
            "PATH": "/usr/local/bin:/usr/bin:/usr/sbin",
            "LD_LIBRARY_PATH": "/usr/local/lib",
            "HOME": str(self.home),
            "GAIA_CACHE_DIR": str(self.cache),
            "HSA_MODEL_GPU": target,
            "HSA_MODEL_TOPOLOGY": MODEL,
            "HSA_MODEL_LIB": f"{MODEL}/libgpu_model.so",
            "HSA_TOOLS_LIB": f"{MODEL}/libgpu_model.so",
            # The hook has no copy engines or virtual memory, and cannot pin the program's own.
            "DEBUG_HIP_MEM_POOL_VMHEAP": "0",
            "HSA_ENABLE_SDMA": "0",
            "HSA_USERPTR_FOR_PAGED_MEM": "0",
            "GPU_PINNED_MIN_XFER_SIZE": "128",
        }

    def run(self, *argv, **options):
        enter = ["/usr/bin/unshare", "-rm", "/bin/sh", "-ec", ENTER, "-"]
        places = [SYSTEM, self.folder / "root", self.local, self.dir, self.home, DEPS]
        return super().run(*enter, *places, "--", *argv, **options)
