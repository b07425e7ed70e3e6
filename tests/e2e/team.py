"""What the tests of the cache share: entries made to order, colleagues, and servers on loopback.

PYTEST_DONT_REWRITE, since tests import this plugin before pytest can.
"""

import base64
import contextlib
import ctypes
import hashlib
import http.server
import json
import os
import re
import socket
import sqlite3
import subprocess
import threading
import time
import urllib.error
import urllib.request

import pytest
from conftest import DEPS, ROOT, User

SECRET = "hunter2-secret"
# A reference in the IR is looked up without a compiler, which keeps these tests quick.
REFERENCE = "kernel twice(const float x[n], float y[n], int n)\ncontract n=1..64\ny[i] = 2 * x[i]\n"
QUICK = {"GAIA_MAX_CANDIDATES": "1", "GAIA_CHECK_BUDGET": "0.1s", "GAIA_BUDGET": "1h"}
SODIUM = ctypes.CDLL("libsodium.so")


def field(entry, name):
    return re.search(rf"^{name}: (.*)$", entry, re.M)[1]


def place(entry):
    return f"{field(entry, 'target')}/{field(entry, 'key')}"


class Key:
    """Signs entries as docs/manual/cache.md describes it, and shares no code with Gaia."""

    def __init__(self, name):
        seed = hashlib.sha256(name.encode()).digest()
        public, self.secret = ctypes.create_string_buffer(32), ctypes.create_string_buffer(64)
        SODIUM.crypto_sign_seed_keypair(public, self.secret, seed)
        self.public = base64.b64encode(public.raw).decode()
        self.public_file = f"gaia-public-key-1 {self.public} {name}\n"
        self.secret_file = f"gaia-secret-key-1 {base64.b64encode(seed).decode()}\n"

    def sign(self, entry):
        body = entry.partition("\nid: ")[0] + "\n"
        digest = hashlib.sha256(body.encode()).hexdigest()
        message = f"gaia-entry;1;{place(body)};{field(body, 'inputs')};{digest}".encode()
        signature = ctypes.create_string_buffer(64)
        size = ctypes.c_ulonglong(len(message))
        SODIUM.crypto_sign_detached(signature, None, message, size, self.secret)
        text = base64.b64encode(signature.raw).decode()
        return f"{body}id: {digest}\nsignature: {self.public} {text}\nend\n"


TEAM_KEY = Key("team")


def variant(template, label, signer=TEAM_KEY, **fields):
    """The template with other fields, and with a label in its source that a lookup gives back."""
    entry = template.replace("\nsource:\n", f"\nsource:\n| // label: {label}\n", 1)
    for name, value in {"kind": "tuned", "speedup": 2, **fields}.items():
        pattern = rf"^({name.replace('_', '-')}): .*$"
        entry, count = re.subn(pattern, rf"\1: {value}", entry, count=1, flags=re.M)
        assert count == 1
    return signer.sign(entry)


class Member(User):
    """A user who holds the team's key."""

    def __init__(self, folder, **env):
        super().__init__(folder)
        self.write("twice.gir", REFERENCE)
        self.env.update(QUICK, GAIA_SIGNING_KEY=str(self.write("key", TEAM_KEY.secret_file)))
        self.env.update(GAIA_TRUSTED_KEYS=str(self.write("keys", TEAM_KEY.public_file)), **env)
        (self.dir / "key").chmod(0o600)
        self.prefix = []
        self.said = ""

    def gaia(self, *argv, **options):
        result = self.run(*self.prefix, "gaia", *argv, **options)
        self.said = result.stdout + result.stderr
        assert SECRET not in self.said
        return result

    def add(self, *entries, **options):
        self.gaia("cache", "import", "-", stdin="".join(entries), **options)

    def let_time_pass(self, seconds=60):
        """Makes it that long since the remotes were last asked for news."""
        for note in self.cache.glob("asked/*/*"):
            os.utime(note, (time.time() - seconds,) * 2)

    def entries(self):
        return json.loads(self.gaia("cache", "list", "--json").stdout)

    def look_up(self, **env):
        """The label of the entry that a build takes, or None on a miss."""
        output = self.dir / "out.hip"
        output.unlink(missing_ok=True)
        argv = ["compile", "--reference=twice.gir", "--gpu-name=MI210", "--output=out.hip"]
        argv += ["--report=report.json", "--generators=none"]
        result = self.gaia(*argv, env={"GAIA_MODE": "require", **env}, status=None)
        assert result.returncode in (0, 3), self.said
        if not self.read_json("report.json").get("entry"):
            return None
        label = re.search(r"// label: (.*)", output.read_text())
        return label[1] if label else "unlabelled"


@pytest.fixture(scope="session")
def template(tmp_path_factory):
    """An entry for REFERENCE, made from the cache's note of a miss, since tuning takes seconds."""
    user = Member(tmp_path_factory.mktemp("template"))
    assert user.look_up() is None
    with contextlib.closing(sqlite3.connect(user.cache / "cache.db")) as database:
        [[miss]] = database.execute("SELECT text FROM misses")
    for before, lines in {
        "evidence": "gpu: MI210\nspeedup: 1",
        "passed-under": f"verified-contract: {field(miss, 'contract')}",
        "author": "seconds: 1",
        "reference": "source:\n| // It is looked up, and never compiled.",
    }.items():
        miss = miss.replace(f"\n{before}:", f"\n{lines}\n{before}:")
    return miss


@pytest.fixture
def member(tmp_path):
    """Makes members, each with a path of their own."""
    made = []

    def make(remote="", **env):
        made.append(Member(tmp_path / f"member {len(made)} é", GAIA_REMOTE=str(remote), **env))
        return made[-1]

    return make


def manual_blocks(language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / "docs/manual/cache.md").read_text(), re.M | re.S
    )


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for each in sockets:
            each.bind(("127.0.0.1", 0))
        return [each.getsockname()[1] for each in sockets]


def status_of(url):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5) as r:
            return r.status
    except urllib.error.HTTPError as error:
        return error.code
    except OSError:
        return None


@contextlib.contextmanager
def serving(argv, folder, is_ready):
    log = folder / "server.log"
    with log.open("w") as out:
        server = subprocess.Popen(argv, cwd=folder, env={"HOME": folder}, stdout=out, stderr=out)
    try:
        deadline = time.monotonic() + 180
        while not is_ready():
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()[-3000:]
            time.sleep(0.2)
        yield
    finally:
        server.kill()
        server.wait()


class Nginx:
    """The manual's server over TLS with passwords, and the same with a bearer token over HTTP."""

    def __init__(self, folder):
        self.folder = folder
        secure, plain = free_ports(2)
        self.basic = f"https://me:{SECRET}@127.0.0.1:{secure}"
        self.bearer = f"http://127.0.0.1:{plain}"
        self.certificate = str(folder / "cert.pem")
        openssl = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -keyout key.pem"
        openssl += " -out cert.pem -addext subjectAltName=IP:127.0.0.1"
        subprocess.run(openssl.split(), cwd=folder, check=True, capture_output=True)
        (folder / "passwords").write_text(f"me:{{PLAIN}}{SECRET}\n")
        server = manual_blocks("nginx")[0].replace("listen 443", f"listen 127.0.0.1:{secure}")
        server = server.replace("/etc/nginx/gaia", str(folder)).replace("/srv", str(folder))
        bearer = re.sub(r" *(ssl_|auth_basic).*\n", "", server)
        check = f'{plain}; if ($http_authorization != "Bearer {SECRET}") {{ return 401; }}'
        bearer = bearer.replace(f"{secure} ssl;", check)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        temporary = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
        (folder / "nginx.conf").write_text(
            f"daemon off; master_process off; pid {folder}/pid; events {{}}\n"
            f"http {{ access_log {folder}/access.log; {temporary}\n{server}{bearer}}}\n"
        )

    def requests(self, prefix):
        # A line is logged after its reply is sent, and one more request waits for that.
        status_of(self.bearer)
        return (self.folder / "access.log").read_text().count(f" /{prefix}/")


@pytest.fixture(scope="session")
def nginx(tmp_path_factory):
    server = Nginx(tmp_path_factory.mktemp("nginx"))
    argv = [DEPS / "nginx/usr/sbin/nginx", "-p", server.folder, "-c", "nginx.conf"]
    with serving(argv, server.folder, lambda: status_of(server.bearer) == 401):
        yield server


@pytest.fixture(scope="session")
def seaweedfs(tmp_path_factory):
    """The variables that reach an S3 server with a bucket called `kernels`."""
    folder = tmp_path_factory.mktemp("s3")
    credentials = [{"accessKey": "gaia", "secretKey": SECRET}]
    identity = {"name": "gaia", "credentials": credentials, "actions": ["Admin", "Read", "Write"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    ports = dict(zip(names, free_ports(len(names))))
    argv = [DEPS / "seaweedfs/bin/weed", "server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-dir=."]
    argv += ["-master.telemetry=false", "-master.volumeSizeLimitMB=16", "-volume.max=32"]
    argv += ["-volume.minFreeSpace=0", "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"]
    argv += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
    argv += [f"-{name}={port}" for name, port in ports.items()]
    env = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}"}
    env.update(AWS_ACCESS_KEY_ID="gaia", AWS_SECRET_ACCESS_KEY=SECRET)

    def put(path):
        curl = [
            "curl",
            "-q",
            "-sf",
            "--noproxy",
            "*",
            "-m",
            "20",
            "-X",
            "PUT",
            "-u",
            f"gaia:{SECRET}",
        ]
        curl += [
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "-H",
            "x-amz-content-sha256: UNSIGNED-PAYLOAD",
        ]
        curl += ["-d", "x"] if "/" in path else []
        url = f"{env['AWS_ENDPOINT_URL']}/{path}"
        return subprocess.run([*curl, url], capture_output=True, check=False).returncode == 0

    def is_ready():
        put("kernels")
        return put("kernels/ready")

    with serving(argv, folder, is_ready):
        yield env


class Mock(http.server.ThreadingHTTPServer):
    """A store for GET and PUT, whose `fault`, where set, answers in its place."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), MockHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.objects, self.requests, self.fault = {}, [], None
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """Gaia hangs up on a faulty server."""


class MockHandler(http.server.BaseHTTPRequestHandler):
    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def store(self):
        if self.command == "PUT":
            self.server.objects[self.path] = self.body
        found = self.server.objects.get(self.path)
        self.reply(404 if found is None else 200, found if found and self.command == "GET" else b"")

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path, self.headers))
        (self.server.fault or MockHandler.store)(self)

    do_PUT = do_GET

    def log_message(self, *args):
        """Keeps the tests' output clean."""


@pytest.fixture
def mock():
    """Makes mock servers."""
    servers = []

    def make():
        servers.append(Mock())
        return servers[-1]

    yield make
    for server in servers:
        server.closing.set()
        server.shutdown()
        server.server_close()
