"""Runs the real program, and talks to it as a user would."""

import base64
import http.client
import itertools
import json
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import grpc
import pytest
from prometheus_client.parser import text_string_to_metric_families

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = os.environ.get("FACTORD_PROGRAM", str(ROOT / "build/bin/factord"))
LIBRARIES = Path(PROGRAM).parents[1] / "lib"
TIMEOUT = 300

PROTOS = [path.relative_to(ROOT / "proto") for path in ROOT.glob("proto/factord/v1/*.proto")]
SERVICES = {
    rpc: re.search(r"^service (\w+)", text, re.M)[1]
    for text in map(Path.read_text, ROOT.glob("proto/factord/v1/*_service.proto"))
    for rpc in re.findall(r"^  rpc (\w+)", text, re.M)
}


def skip(reason, lacking=None):
    """In CI a skip is a failure, but for what FACTORD_CI_LACKS names: "cuda", "data" or
    "root"."""
    excused = lacking in os.environ.get("FACTORD_CI_LACKS", "").split(",")
    (pytest.fail if os.environ.get("CI") and not excused else pytest.skip)(reason)


def tool(name):
    return shutil.which(name) or skip(f"{name} is not on the PATH")


def environment(**variables):
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("FACTORD_")}
    # Even on a machine with a GPU, a test has none unless it asks.
    return inherited | {"FACTORD_CUDA_MODULE": "none"} | variables


def cuda_double(**variables):
    """The variables that give the program the two GPUs of the CUDA test double."""
    module = LIBRARIES / "libfactord_cuda_double.so"
    if not module.exists():
        skip("the CUDA test double needs the headers of the CUDA toolkit", "cuda")
    return {"FACTORD_CUDA_MODULE": str(module)} | variables


def run(*arguments, stdin=None, program=PROGRAM, **variables):
    return subprocess.run(
        [program, *map(str, arguments)],
        input=stdin,
        env=environment(**variables),
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
    )


def complaint(result, status=1):
    """The one line that a failed command prints."""
    assert (result.returncode, result.stdout) == (status, "")
    (line,) = result.stderr.splitlines()
    return line


def encode(message, text):
    """A message's bytes, from its text form."""
    command = ["protoc", f"--encode=factord.v1.{message}", *PROTOS]
    return subprocess.check_output(command, input=text.encode(), cwd=ROOT / "proto")


def ids(*values):
    return {"ints" if isinstance(values[0], int) else "strings": list(values)}


class RpcError(Exception):
    def __init__(self, status, body):
        super().__init__(f"{status} {body['code']}: {body['message']}")
        self.code = body["code"]


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def ports_of_this_worker():
    """Deals out ports so that no two pytest-xdist workers share one. They are below those that
    the system hands out, so that a server finds its own free again after a restart."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    ports = list(range(10_000 + worker % workers, 30_000, workers))
    random.SystemRandom().shuffle(ports)  # Another run of the suite may be under way.
    return itertools.cycle(ports)


PORTS = ports_of_this_worker()


def is_free(port):
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True


def free_ports(count):
    return list(itertools.islice(filter(is_free, PORTS), count))


def flip_byte(path, offset):
    content = bytearray(path.read_bytes())
    content[offset] ^= 1
    path.write_bytes(content)


@dataclass(frozen=True)
class Host:
    """Where a server runs."""

    address: str = "127.0.0.1"
    prefix: tuple = ()  # Runs the command after it there.


LOOPBACK = Host()


class Server:
    def __init__(self, data, *flags, program=PROGRAM, host=LOOPBACK):
        self.program = program
        self.host = host
        self.timeout = TIMEOUT  # Of its HTTP requests.
        self.token = None  # That the test's calls send.
        self.tls = None  # An SSLContext for its HTTP requests.
        self.client_variables = {}
        self.data = data
        self.flags = flags
        self.variables = {}
        self.log = data.with_name(data.name + ".log")
        self.grpc, self.http = (f"{host.address}:{port}" for port in free_ports(2))
        self.start()

    def launch(self):
        """On the ports that it had before."""
        command = ["serve", "--listen", self.grpc, "--http", self.http, "--data", self.data]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                # Even under nohup, SIGHUP stops it.
                [
                    *self.host.prefix,
                    "env",
                    "--default-signal=HUP",
                    self.program,
                    *command,
                    *self.flags,
                ],
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env=environment(**self.variables),
            )

    def start(self):
        self.launch()
        with self.process.stdout as output:
            ready = output.readline()
        assert ready, self.log.read_text()
        self.grpc, self.http = re.findall(rf"{self.host.address}:\d+", ready)

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        try:
            assert self.process.wait(TIMEOUT) == 0, self.log.read_text()
        finally:
            self.process.kill()

    def restart(self, **variables):
        self.stop()
        self.variables = variables
        self.start()

    def kill(self):
        self.process.kill()
        assert self.process.wait(TIMEOUT) == -signal.SIGKILL, self.log.read_text()
        self.process.stdout.close()

    def crash(self):
        self.kill()
        self.start()

    def proc(self, name):
        return Path(f"/proc/{self.process.pid}/{name}")

    def resident_bytes(self):
        return int(self.proc("statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")

    def model(self, name):
        return self.call("GetModel", model=name)["model"]

    def connect(self):
        if self.tls:
            return http.client.HTTPSConnection(self.http, timeout=self.timeout, context=self.tls)
        return http.client.HTTPConnection(self.http, timeout=self.timeout)

    def request(self, method, path, body=None, content_type="application/json", headers=None):
        usual = {"Content-Type": content_type}
        if self.token:
            usual["Authorization"] = f"Bearer {self.token}"
        connection = self.connect()
        try:
            connection.request(method, path, body, usual | (headers or {}))
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def call(self, rpc, **fields):
        status, body = self.request(
            "POST", f"/factord.v1.{SERVICES[rpc]}/{rpc}", json.dumps(fields)
        )
        if status != 200:
            raise RpcError(status, json.loads(body))
        return json.loads(body)

    def metric(self, name, **labels):
        """The sum of the series that have these labels; None if there are none."""
        values = [
            sample.value
            for family in text_string_to_metric_families(self.request("GET", "/metrics")[1])
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None

    def channel(self):
        return grpc.insecure_channel(self.grpc, [("grpc.enable_http_proxy", 0)])

    def run(self, *arguments, stdin=None):
        variables = {"FACTORD_SERVER": self.grpc, "FACTORD_TOKEN": self.token or ""}
        return run(
            *arguments, stdin=stdin, program=self.program, **variables | self.client_variables
        )

    def output(self, *arguments, stdin=None):
        result = self.run(*arguments, stdin=stdin)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def json(self, *arguments, stdin=None):
        return json.loads(self.output(*arguments, "--json", stdin=stdin))

    def pull(self, model, table, *keys):
        reply = self.call("Pull", model=model, keys=[{"table": table, "ids": ids(*keys)}])
        return reply["rows"][0]["values"]

    def push(self, model, table, key, values, **fields):
        gradient = {"table": table, "ids": ids(key), "values": values}
        return self.call("Push", model=model, gradients=[gradient], **fields)

    def fill(self, model, table, first, count, width):
        """Assigns rows of zeros to a range of ids."""
        raw = base64.b64encode(bytes(4 * count * width)).decode()
        rows = {"table": table, "ids": ids(*range(first, first + count)), "raw": raw}
        return self.call("Assign", model=model, rows=[rows])
