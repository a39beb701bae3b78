"""Three Valkey primaries with a replica each, on loopback."""

import contextlib
import re
import socket
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass

from bench import processes


def _cli(*arguments: object) -> str:
    return subprocess.check_output(["valkey-cli", *map(str, arguments)], text=True)


@dataclass
class Cluster:
    ports: list[int]

    @property
    def url(self) -> str:
        return f"valkey://127.0.0.1:{self.ports[0]}"

    def infos(self) -> list[str]:
        return [_cli("-p", port, "INFO") for port in self.ports]

    def primaries_bytes(self) -> int:
        """Without the buffers for replication."""
        primaries = "".join(info for info in self.infos() if "role:master" in info)
        return sum(map(int, re.findall(r"used_memory_dataset:(\d+)", primaries)))

    def cpu_seconds(self) -> float:
        """Of all servers so far, and of the children that have rewritten their files."""
        times = re.findall(r"used_cpu_(?:sys|user)(?:_children)?:([\d.]+)", "".join(self.infos()))
        return sum(map(float, times))

    def ask(self, verb: str, model: str, key: str, *more: str) -> list[str]:
        key = f"factord:default:model:{{{model}}}:{key}"
        return _cli("-c", "-p", self.ports[0], verb, key, *more).split()

    def wait_until_idle(self, model: str) -> None:
        """Until the shards have the model's writes, and no server is rewriting its file."""
        while len(set(self.ask("HMGET", model, "head", "version", "applied"))) > 1 or re.search(
            "aof_rewrite_(in_progress|scheduled):1", "".join(self.infos())
        ):
            time.sleep(0.2)


@contextlib.contextmanager
def node(cluster: Cluster, *flags: str) -> Iterator[processes.Server]:
    command = ["serve", "--listen=127.0.0.1:0", "--http=127.0.0.1:0", f"--store={cluster.url}"]
    with (
        processes.data_directory() as data,
        processes.server(processes.PROGRAMS / "factord", *command, *flags, f"--data={data}") as one,
    ):
        yield one


@contextlib.contextmanager
def _server(port: int, bus: int) -> Iterator[None]:
    flags = ["--bind", "127.0.0.1", "--port", str(port), "--cluster-port", str(bus), "--save", ""]
    flags += ["--cluster-enabled", "yes", "--appendonly", "yes", "--logfile", "log"]
    with (
        processes.data_directory() as data,
        subprocess.Popen(["valkey-server", *flags], cwd=data) as server,
    ):
        try:
            yield
        finally:
            server.terminate()  # It also ends a child that is rewriting its file.


@contextlib.contextmanager
def running() -> Iterator[Cluster]:
    with contextlib.ExitStack() as probing:
        probes = [probing.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(12)]
        ports = [probe.getsockname()[1] for probe in probes]
    cluster = Cluster(ports[:6])
    with contextlib.ExitStack() as servers:
        for port, bus in zip(cluster.ports, ports[6:], strict=True):
            servers.enter_context(_server(port, bus))
        time.sleep(2)
        addresses = [f"127.0.0.1:{port}" for port in cluster.ports]
        _cli("--cluster", "create", *addresses, "--cluster-replicas", 1, "--cluster-yes")
        while "".join(cluster.infos()).count("state=online") < 3:
            time.sleep(0.2)
        time.sleep(2)  # A new primary refuses calls for that long.
        yield cluster
