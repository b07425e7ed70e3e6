"""A real sshd and a real one-node Slurm, on the loopback address and with keys of their own."""

import contextlib
import os
import pwd
import socket
import subprocess
import threading
import time
from pathlib import Path

from conftest import DEPS

ROOT = DEPS / "servers"
LIBRARIES = next(ROOT.glob("usr/lib/*/slurm-wlm")).parent
USER = pwd.getpwuid(os.getuid()).pw_name


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Servers:
    """Daemons that see a machine called localhost, whose only users are this one and sshd's."""

    def __init__(self, folder):
        self.dir = folder
        self.processes = []
        (folder / "hosts").write_text("127.0.0.1 localhost\n")
        (folder / "group").write_text(f"{USER}:x:{os.getgid()}:\n")
        (folder / "passwd").write_text(
            f"{USER}:x:{os.getuid()}:{os.getgid()}::{folder}:/bin/sh\n"
            "sshd:x:65534:65534::/nonexistent:/bin/false\n"
        )
        self.client_env = {"LD_LIBRARY_PATH": f"{LIBRARIES}:{LIBRARIES}/slurm-wlm"}

    def start(self, program, *arguments):
        names = {f"NSS_WRAPPER_{name.upper()}": self.dir / name for name in ("passwd", "group")}
        names |= {"NSS_WRAPPER_HOSTS": self.dir / "hosts", "NSS_WRAPPER_HOSTNAME": "localhost"}
        env = {**self.client_env, **names, "LD_PRELOAD": LIBRARIES / "libnss_wrapper.so"}
        with (self.dir / "log").open("a") as log:
            command = [ROOT / "usr/sbin" / program, *arguments]
            self.processes.append(subprocess.Popen(command, env=env, stdout=log, stderr=log))

    def wait_until(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            running = all(process.poll() is None for process in self.processes)
            assert running, (self.dir / "log").read_text()
            assert time.monotonic() < deadline, (self.dir / "log").read_text()
            time.sleep(0.05)

    def client(self, program, *arguments):
        command = [ROOT / program, *arguments]
        return subprocess.run(
            command, env=self.client_env, capture_output=True, text=True, check=False
        ).stdout

    def close(self):
        for process in reversed(self.processes):
            process.terminate()
            process.wait()


class Sshd(Servers):
    def open(self, login_env):
        self.port = free_port()
        for key in ("host_key", "key"):
            self.client("usr/bin/ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.dir / key)
        variables = " ".join(f'"{name}={value}"' for name, value in login_env.items())
        (self.dir / "known").write_text("gpu1 " + (self.dir / "host_key.pub").read_text())
        (self.dir / "banner").write_text("Welcome to the cluster\n")
        (self.dir / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {self.dir}/host_key\n"
            f"AuthorizedKeysFile {self.dir}/key.pub\nAuthenticationMethods publickey\n"
            f"Banner {self.dir}/banner\nPidFile none\nStrictModes no\nSetEnv {variables}\n"
            # Since 9.8, sshd starts programs of its own, and shuns an address after a wrong key.
            + "".join(
                f"Sshd{part.name[5:].title()}Path {part}\nPerSourcePenalties no\n"
                for part in ROOT.glob("usr/lib/openssh/sshd-*")
            )
        )
        if os.getuid() == 0:
            # The empty folder in which sshd confines its children when it runs as root.
            Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
        self.start("sshd", "-D", "-e", "-f", self.dir / "sshd_config")
        self.wait_until(lambda: is_listening(self.port))

    def prefix(self, port=None, key="key"):
        return (
            f"{ROOT}/usr/bin/ssh -F none -p {port or self.port} -i {self.dir / key} "
            f"-o UserKnownHostsFile={self.dir}/known -o HostKeyAlias=gpu1 -o BatchMode=yes "
            "-o IdentitiesOnly=yes 127.0.0.1"
        )


class Slurm(Servers):
    def open(self):
        folder = self.dir
        self.client_env["SLURM_CONF"] = str(folder / "slurm.conf")
        (folder / "slurm.conf").write_text(f"""
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={free_port()}
SlurmdPort={free_port()}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.socket
SlurmUser={USER}
SlurmdUser={USER}
PluginDir={LIBRARIES}/slurm-wlm
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/pgid
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1
ReturnToService=2
GresTypes=gpu
NodeName=gpu1 NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=1 Gres=gpu:1
PartitionName=all Nodes=gpu1 Default=YES
""")
        (folder / "gres.conf").write_text("Name=gpu File=/dev/null Flags=amd_gpu_env\n")
        self.client("usr/sbin/mungekey", "--create", f"--keyfile={folder}/munge.key")
        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        options = [f"--{option}={folder}/munge.{suffix}" for option, suffix in files.items()]
        # Without --force, munged wants its socket to be reachable by every user.
        self.start("munged", "--foreground", "--force", *options)
        self.wait_until((folder / "munge.socket").exists)
        self.start("slurmctld", "-D", "-i")
        self.start("slurmd", "-D", "-N", "gpu1", "-d", ROOT / "usr/sbin/slurmstepd")
        self.wait_until(lambda: "idle\n" in self.client("usr/bin/sinfo", "-h", "-o", "%t"))

    def jobs(self, states):
        return self.client("usr/bin/squeue", "-h", "-t", states, "-o", "%i").split()


class FaultyLink:
    """Relays to a port, and cuts each of the first `cuts` connections after `limit` bytes."""

    def __init__(self, target, limit, cuts):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.connections = 0
        threading.Thread(target=self.serve, args=(target, limit, cuts), daemon=True).start()

    def serve(self, target, limit, cuts):
        with contextlib.suppress(OSError):
            while True:
                near = self.listener.accept()[0]
                far = socket.create_connection(("127.0.0.1", target))
                self.connections += 1
                most = limit if self.connections <= cuts else float("inf")
                for ends in ((near, far, most), (far, near, float("inf"))):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self.relay, args=ends, daemon=True).start()

    @staticmethod
    def relay(source, sink, most):
        with contextlib.suppress(OSError):
            while (data := source.recv(65536)) and (most := most - len(data)) > 0:
                sink.sendall(data)
        for end in (source, sink):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
