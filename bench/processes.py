"""Starts servers on loopback, and drives them with the compiled client."""

import contextlib
import functools
import json
import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from bench import workload
from bench.comparison import require_equal
from factord import Client

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "build" / "bin"
MODEL = "bench"


@functools.lru_cache(maxsize=2)
def client(address: str) -> Client:
    return Client(address)


@dataclass
class Server:
    process: subprocess.Popen[str]
    address: str

    def resident_bytes(self) -> int:
        pages = Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGESIZE")

    def peak_bytes(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(status.split("VmHWM:")[1].split()[0])

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def stop_cleanly(self) -> None:
        self.process.terminate()
        if self.process.wait() != 0:
            raise RuntimeError("the server did not stop cleanly")


@contextlib.contextmanager
def server(*command: str | Path) -> Iterator[Server]:
    """Runs a server that prints its gRPC address once it is ready."""
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, cwd=ROOT) as child,
    ):
        try:
            found = re.search(r"gRPC on ([\d.:]+)", child.stdout.readline() if child.stdout else "")
            if not found:
                log.seek(0)
                raise RuntimeError(f"{command[0]} did not start: {log.read()}")
            yield Server(child, found[1])
        finally:
            child.kill()


def memory_limit() -> int:
    """In bytes: the machine's, or its container's."""
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    file = Path("/sys/fs/cgroup/memory.max")
    limit = file.read_text().strip() if file.exists() else "max"
    return machine if limit == "max" else min(machine, int(limit))


def data_directory() -> tempfile.TemporaryDirectory[str]:
    """Beside the build, since the usual place may be in memory, where a sync is free."""
    return tempfile.TemporaryDirectory(dir=PROGRAMS.parent)


def serve(
    data: str, durability: str = "none", *more: str
) -> contextlib.AbstractContextManager[Server]:
    flags = ["--listen=127.0.0.1:0", "--http=127.0.0.1:0", f"--durability={durability}", *more]
    return server(PROGRAMS / "factord", "serve", *flags, f"--data={data}")


def create_model(address: str, spec: Mapping[str, Any]) -> None:
    """By default an mf model of the workload."""
    usual = {"kind": "mf", "task": "rate", "solver": "gradient", "factors": workload.FACTORS}
    client(address).create_model(MODEL, **{**usual, **spec})


def meet_everyone(address: str, users: int, items: int) -> None:
    """Trains on each user once, which gives all of them and all the items rows."""
    for rows in np.array_split(np.arange(users), max(users // 50_000, 1)):
        labels = np.full(len(rows), 3.5, np.float32)
        client(address).train(MODEL, workload.ids_of(rows), workload.ids_of(rows % items), labels)
    require_rows(address, users, items)


def require_scores(address: str, events: workload.Events) -> None:
    """Those of an mf model must follow from its rows."""
    users, items = workload.ids_of(events.users), workload.ids_of(events.items)
    ids = {"user_weight": users, "item_weight": items, "user_bias": users, "item_bias": items}
    rows = client(address).pull(MODEL, {**ids, "mean": np.zeros(1, np.int64)})
    dots = (rows["user_weight"] * rows["item_weight"]).sum(1)
    expected = dots + (rows["user_bias"] + rows["item_bias"] + rows["mean"])[:, 0]
    scores = client(address).score(MODEL, users, items).scores
    require_equal("the scores and those of the pulled rows", scores, expected, 1e-5)


def require_rows(address: str, users: int, items: int) -> None:
    rows = {table.name: table.rows for table in client(address).get_model(MODEL).tables}
    held = [rows["user_weight"], rows["item_weight"]]
    require_equal("the model's rows and the ids that it was sent", held, [users, items], 0)


def assign_all(address: str, model: str, name: str, table: workload.Floats) -> None:
    for rows in np.array_split(np.arange(len(table)), 16):
        client(address).assign(model, {name: (workload.ids_of(rows), table[rows])})


def load_model(
    address: str, spec: Mapping[str, object], tables: Mapping[str, workload.Floats] | None = None
) -> None:
    """Makes a model that holds every row of these tables, or of the workload's."""
    create_model(address, spec)
    for name, table in (tables or workload.initial_tables()).items():
        assign_all(address, MODEL, name, table)


@contextlib.contextmanager
def factord(
    spec: Mapping[str, object],
    durability: str = "none",
    tables: Mapping[str, workload.Floats] | None = None,
) -> Iterator[str]:
    """Runs factord, with a model as from `load_model`."""
    with data_directory() as data, serve(data, durability) as running:
        load_model(running.address, spec, tables)
        yield running.address


def save_and_delete_checkpoint(address: str) -> None:
    client(address).save_checkpoint(MODEL, "c")
    client(address).delete_checkpoint(MODEL, "c")


@contextlib.contextmanager
def repeating(work: Callable[[], object]) -> Iterator[None]:
    """Does `work` over and over, on another thread."""
    stop = threading.Event()

    def repeat() -> None:
        while not stop.is_set():
            work()

    with ThreadPoolExecutor() as pool:
        running = pool.submit(repeat)
        try:
            yield
        finally:
            stop.set()
        running.result()


@dataclass
class Outcome:
    seconds: float
    answers: list[float]  # By request: its loss, or its last score.
    latencies: list[float] = field(default_factory=list)  # From when each was due.
    start: float = 0  # By time.monotonic().


@contextlib.contextmanager
def _command(
    rpc: str, address: str, events: workload.Events, flags: Mapping[str, object]
) -> Iterator[list[str]]:
    with tempfile.NamedTemporaryFile() as file:
        events.write(Path(file.name))
        options = [f"--{name}={value}" for name, value in flags.items() if name != "model"]
        model = str(flags.get("model", MODEL))
        yield [str(PROGRAMS / "bench_client"), rpc, address, model, file.name, *options]


def send(rpc: str, address: str, events: workload.Events, **flags: object) -> Outcome:
    with _command(rpc, address, events, flags) as command:
        return Outcome(**json.loads(subprocess.check_output(command)))


def send_scores(address: str, file: Path, clients: int, calls: int) -> Outcome:
    """The file has Score's requests, each after its length in four bytes."""
    flags = ["--encoded", f"--clients={clients}", f"--calls={calls}"]
    command = [str(PROGRAMS / "bench_client"), "score", address, MODEL, str(file), *flags]
    return Outcome(**json.loads(subprocess.check_output(command)))


@contextlib.contextmanager
def sending(rpc: str, address: str, events: workload.Events, **flags: object) -> Iterator[None]:
    """Sends the events over and over."""
    with (
        _command(rpc, address, events, flags) as command,
        subprocess.Popen([*command, "--forever"], stdout=subprocess.PIPE) as child,
    ):
        try:
            if child.stdout:
                child.stdout.readline()
            yield
            if child.poll() is not None:
                raise RuntimeError(f"a {rpc} request failed")
        finally:
            child.kill()
