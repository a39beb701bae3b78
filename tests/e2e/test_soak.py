"""Kills the server, or cuts its power, under clients that each know what it must hold.

A client sends every request until it is answered, with one request id. So each must
have been applied exactly once.
"""

import collections
import contextlib
import http.client
import itertools
import os
import random
import signal
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from disk import Disk
from harness import TIMEOUT, RpcError, Server, ids, run, wait_until

PUSHERS = 2  # For each of the models "sync" and "async".
OFTEN = "--checkpoint-after=32K"
TOTAL = -1  # The row to which every push adds.


def ask(server, rpc, **request):
    deadline = time.monotonic() + TIMEOUT
    while True:
        try:
            return server.call(rpc, **request)
        except RpcError as error:
            if error.code not in ("unavailable", "aborted"):
                raise
        except (OSError, http.client.HTTPException):
            pass
        assert time.monotonic() < deadline, f"{rpc} got no answer"
        time.sleep(0.005)


def write(server, rpc, **request):
    return ask(server, rpc, request_id=uuid.uuid4().hex, **request)


def create_counters(server, model, durability="DURABILITY_SYNC"):
    write(server, "CreateModel", model=model, spec={"durability": durability})
    for table, width in (("counts", 1), ("rows", 64)):
        spec = {"width": width, "optimizer": {"learning_rate": 1, "sgd": {}}}
        write(server, "CreateTable", model=model, table=table, spec=spec)


def one_more(model, pusher):
    """Adds 1 to the pusher's count and to the total, and a new row to another table."""
    name = uuid.uuid4().hex
    gradients = [
        {"table": "counts", "ids": ids(pusher, TOTAL), "values": [-1, -1]},
        {"table": "rows", "ids": ids(name), "values": [1] * 64},
    ]
    return {"model": model, "gradients": gradients, "request_id": name}


def counts(server, model):
    keys = [{"table": "counts", "ids": ids(*range(PUSHERS), TOTAL)}]
    *each, total = ask(server, "Pull", model=model, keys=keys)["rows"][0]["values"]
    assert sum(each) == total
    return each


# Each client does a little, checks what it can, and yields.


def pusher(server, model, number):
    answered = []
    while True:
        request = one_more(model, number)
        version = int(ask(server, "Push", **request)["version"])
        assert not answered or version > answered[-1][1]
        answered.append((request, version))
        yield
        request, version = random.choice(answered[-200:])
        assert int(ask(server, "Push", **request)["version"]) == version
        assert counts(server, model)[number] == len(answered)


def checkpointer(server, model):
    fork = f"{model}-fork"
    for name in map(str, itertools.count()):
        before = sum(counts(server, model))
        write(server, "SaveCheckpoint", model=model, name=name)
        write(server, "RestoreCheckpoint", model=model, name=name, into=fork)
        yield
        total = sum(counts(server, fork))
        tables = ask(server, "GetModel", model=fork)["model"]["tables"]
        assert [int(table["steps"]) for table in tables] == [total, total]
        assert before <= total == int(tables[1]["rows"])
        write(server, "DeleteModel", model=fork)
        write(server, "DeleteCheckpoint", model=model, name=name)


def roller(server):
    create_counters(server, "rolled")
    for number in itertools.count(1):
        ask(server, "Push", **one_more("rolled", 0))
        checkpoint = {"model": "rolled", "name": str(number)}
        write(server, "SaveCheckpoint", **checkpoint)
        ask(server, "Push", **one_more("rolled", 1))
        write(server, "RestoreCheckpoint", **checkpoint, in_place=number % 2 == 0)
        write(server, "DeleteCheckpoint", **checkpoint)
        yield
        assert counts(server, "rolled") == [number, 0]


def trainer(server):
    for number in itertools.count(1):
        write(server, "Train", model="shop", users=ids(number), items=ids(number % 9), labels=[3])
        yield
        model = ask(server, "GetModel", model="shop")["model"]
        assert int(model["labels"]["count"]) == int(model["history_pairs"]) == number


def stepper(server):
    """Its batches are logged as steps, and are large enough to be written outside their turn."""
    spec = {"kind": "KIND_MF", "task": "TASK_RATE", "factors": 4, "optimizer": {"sgd": {}}}
    write(server, "CreateModel", model="steps", spec=spec)
    pair = {"users": ids(1), "items": ids(1)}
    for number in itertools.count(1):
        users, items = (ids(*random.choices(range(500), k=2500)) for _ in range(2))
        write(server, "Train", model="steps", users=users, items=items, labels=[3, 5] * 1250)
        scores = ask(server, "Score", model="steps", **pair)["scores"]
        yield
        time.sleep(0.1)
        assert ask(server, "Score", model="steps", **pair)["scores"] == scores
        assert int(ask(server, "GetModel", model="steps")["model"]["tables"][0]["steps"]) == number


def fit(server, model, *flags, rows=None):
    deadline = time.monotonic() + TIMEOUT
    # The events are noise, so a fit that beats its baseline by chance would bar the next.
    command = ["fit", model, *["-"] * bool(rows), "--epochs=1", "--retry=0", "--force", *flags]
    while (result := server.run(*command, stdin=rows)).returncode:
        assert time.monotonic() < deadline, result.stderr


def fitter(server):
    for seed in itertools.count(1):
        fit(server, "shop", "--seed", seed)
        yield
        time.sleep(0.1)  # Gives a kill time to fall between the fit and its check.
        assert int(ask(server, "GetModel", model="shop")["model"]["spec"]["seed"]) == seed


KINDS = {
    "mf": ["--kind=mf", "--solver=gradient"],
    "als": ["--kind=mf", "--solver=als"],
    "neural_mf": ["--kind=neural_mf"],
    "blend": ["--kind=blend"],
    "two_tower": ["--kind=two_tower"],
    "fm": ["--kind=fm", "--label=clicked"],
    "dcn": ["--kind=dcn", "--label=clicked"],
}


def life_of(server, kind, seed):
    """A Fit, an event and a Forget, each of which must outlast what comes after its answer."""
    is_table = "--label=clicked" in KINDS[kind]
    pairs = [f"u{n % 20},i{n % 23}" + f",{n % 2}" * is_table for n in range(200)]
    rows = "\n".join(["user,item" + ",clicked" * is_table, *pairs])
    fit(server, kind, *KINDS[kind], "--factors=4", "--replace", "--seed", seed, rows=rows)

    def described():
        return ask(server, "GetModel", model=kind)["model"]

    def event(**more):
        columns = {"user": "u1", "item": "i2"} | more
        inputs = [{"name": name, "values": {"texts": [text]}} for name, text in columns.items()]
        return {"inputs": inputs} if is_table else {"users": ids("u1"), "items": ids("i2")}

    def has_user():
        keys = [
            {"table": table["name"], "ids": ids("u1", "user=u1")} for table in described()["tables"]
        ]
        return any(
            len(rows["missing"]) < 2 for rows in ask(server, "Pull", model=kind, keys=keys)["rows"]
        )

    yield
    fitted = described()
    assert int(fitted["spec"]["seed"]) == seed
    version = write(server, "Train", model=kind, **event(clicked="1"))["version"]
    scored = ask(server, "Score", model=kind, **event())
    yield
    again = ask(server, "Score", model=kind, **event())
    assert int(again["version"]) >= int(version)
    if again["version"] == version:  # Unless it has refitted itself.
        assert again == scored
        assert int(described()["labels"]["count"]) == int(fitted["labels"]["count"]) + 1
    assert has_user() or kind == "two_tower"  # That has only a user's events.
    whom = {"column": "user", "values": ids("u1")} if is_table else {"users": ids("u1")}
    forgotten = write(server, "Forget", model=kind, **whom)
    yield
    assert int(described()["version"]) >= int(forgotten["version"])
    assert not has_user()
    assert is_table or int(described()["history_pairs"]) == 190


def every_kind(server):
    for seed in itertools.count(1):
        for kind in KINDS:
            for _ in life_of(server, kind, seed):
                yield
                time.sleep(0.05)


def soak(server, request, durabilities, crash):
    """Half of --kills are each test's."""
    kills, chance = (
        request.config.getoption("kills") // 2,
        random.Random(request.config.getoption("seed")),
    )
    write(server, "CreateModel", model="shop", spec={"kind": "KIND_BLEND", "factors": 8})
    clients = {"train": trainer(server), "fit": fitter(server), "rollback": roller(server)}
    clients |= {"steps": stepper(server), "kinds": every_kind(server)}
    for model in durabilities:
        create_counters(server, model, f"DURABILITY_{model.upper()}")
        clients[f"fork of {model}"] = checkpointer(server, model)
        clients |= {f"push {n} to {model}": pusher(server, model, n) for n in range(PUSHERS)}
    next(clients["train"])
    stop = threading.Event()

    rounds = collections.Counter()

    def drive(name):
        for _ in clients[name]:
            rounds[name] += 1
            if stop.is_set():
                return

    def let_each_end_a_round():
        """A Fit of a long history takes longer than the time between two kills."""
        before = rounds.copy()
        wait_until(lambda: all(rounds[n] > before[n] or running[n].done() for n in running))

    with ThreadPoolExecutor(len(clients)) as pool:
        running = {name: pool.submit(drive, name) for name in clients}
        try:
            for kill in range(1, kills + 1):
                if kill % 50 == 0:
                    let_each_end_a_round()
                time.sleep(chance.uniform(0, 0.8))
                crash()
                if chance.random() < 0.2:  # Once more, while it recovers.
                    server.launch()
                    time.sleep(chance.uniform(0, 0.1))
                    crash()
                server.start()
                if any(client.done() for client in running.values()):
                    break
        finally:
            stop.set()
    for client in running.values():
        client.result()

    crash()
    server.start()
    for client in clients.values():
        next(client)
    for _ in range(3 * len(KINDS) - rounds["kinds"]):  # A short run may not have met them all.
        next(clients["kinds"])
    server.stop()
    assert run("doctor", server.data).returncode == 0
    print(f"\n{kills} kills; the clients' rounds: {dict(rounds)}")


@pytest.mark.flags(OFTEN)
def test_kills_lose_and_double_nothing(server, request):
    soak(server, request, ["sync", "async"], server.kill)


def test_power_cuts_lose_and_double_nothing(tmp_path, request):
    with contextlib.ExitStack() as running:
        disk = Disk(tmp_path)
        running.callback(disk.close)
        (tmp_path / "data").symlink_to(disk.path)  # The server's log stays off that disk.
        server = Server(tmp_path / "data", OFTEN)
        running.callback(lambda: server.process.kill() or server.process.wait())

        def cut_power():
            server.process.send_signal(signal.SIGSTOP)  # It must not live to see its disk fail.
            os.waitid(os.P_PID, server.process.pid, os.WSTOPPED)
            disk.cut_power()
            server.kill()
            disk.power_on()

        soak(server, request, ["sync"], cut_power)
