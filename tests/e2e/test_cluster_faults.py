"""Nodes and Valkey servers that die, stall and move, under clients that know what must be held."""

import itertools
import random
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from counters import (
    attempt,
    count,
    create_counters,
    insist,
    key_of,
    one_more,
    wait_until_applied,
)
from harness import PROGRAM, TIMEOUT, RpcError, environment, ids, wait_until
from proxy import SHARD_KEY, Proxy

PUSHERS = 3
RESUME_SECONDS = 15


def is_ready(node):
    return attempt(node.request, "GET", "/readyz") == (200, "ok\n")


class Load:
    """Pushers that send each request until it is answered, and a reader, through `nodes`."""

    def __init__(self, nodes):
        self.nodes = list(nodes)
        self.answered = []  # When each push was first sent, its request and its version.
        self.last_sent = {}  # By pusher: when it began its latest push.
        self.done = threading.Event()
        self.pool = ThreadPoolExecutor()

    def call(self, rpc, **request):
        return random.choice(self.nodes).call(rpc, **request)

    def push(self):
        while not self.done.is_set():
            sent, request = time.monotonic(), one_more()
            self.last_sent[threading.get_ident()] = sent
            version = int(insist(self.call, "Push", **request)["version"])
            self.answered.append((sent, request, version))

    def read(self):
        while not self.done.wait(0.01):
            version = self.answered[-1][2] if self.answered else 0
            assert insist(lambda at: count(random.choice(self.nodes), at), version) >= version - 2

    def withdraw(self, node):
        """Sends no more to `node`, and waits for the pushes that may have gone to it."""
        self.nodes.remove(node)
        since = time.monotonic()
        wait_until(lambda: sum(sent > since for sent in list(self.last_sent.values())) == PUSHERS)

    def wait_for_writes(self, since=None, many=20):
        """Returns the seconds until one that was sent after `since` had been answered."""
        since = since or time.monotonic()

        def reached(number):
            for client in self.clients:
                assert not client.done(), client.exception()
            return sum(sent > since for sent, _, _ in self.answered) >= number

        wait_until(lambda: reached(1))
        seconds = time.monotonic() - since
        wait_until(lambda: reached(many))
        return seconds

    def __enter__(self):
        self.clients = [self.pool.submit(work) for work in [self.push] * PUSHERS + [self.read]]
        self.wait_for_writes()
        return self

    def __exit__(self, *_):
        self.done.set()
        for client in self.clients:
            client.result()

    def check(self, fresh):
        """Each push had a version of its own, and a `fresh` node with no cache finds them all."""
        versions = sorted(version for _, _, version in self.answered)
        assert versions == list(range(3, 3 + len(versions)))
        for node in [fresh, *self.nodes]:
            assert insist(count, node, versions[-1]) == len(versions)
        for _, request, version in random.sample(self.answered, 10):
            assert int(insist(fresh.call, "Push", **request)["version"]) == version


def writer_of(nodes):
    wait_until(lambda: sum(node.metric("factord_model_writer") or 0 for node in nodes) == 1)
    return next(node for node in nodes if node.metric("factord_model_writer"))


@pytest.fixture
def trio(nodes):
    """Three nodes with a lease of 5 s. One has next to no cache, so it always reads Valkey."""
    three = nodes(2) + nodes(1, "--max-memory=1K")
    create_counters(three[0])
    return three


def test_killing_the_writer_loses_nothing(trio, nodes):
    with Load(trio) as load:
        for _ in range(2):
            writer = writer_of(trio)
            killed = time.monotonic()
            writer.kill()
            assert load.wait_for_writes(killed) < RESUME_SECONDS
            writer.start()
    load.check(*nodes(1))


def test_a_writer_that_is_paused_past_its_lease_does_no_harm_when_it_wakes(trio, nodes):
    with Load(trio) as load, ThreadPoolExecutor() as pool:
        writer = writer_of(trio)
        load.withdraw(writer)
        paused = time.monotonic()
        writer.process.send_signal(signal.SIGSTOP)
        request = one_more()
        late = pool.submit(insist, writer.call, "Push", **request)
        try:
            assert load.wait_for_writes(paused) < RESUME_SECONDS
        finally:
            writer.process.send_signal(signal.SIGCONT)
        load.answered.append((paused, request, int(late.result()["version"])))
        load.nodes.append(writer)
        load.wait_for_writes()
    load.check(*nodes(1))


def test_a_writer_that_believes_in_a_lost_lease_is_fenced(nodes, valkey_cluster):
    (writer,) = nodes(1, "--store-lease=600")
    create_counters(writer)
    valkey_cluster.servers[0].ask("SET", key_of(writer, "lease"), "0 127.0.0.1:1", "PX", 60_000)
    with pytest.raises(RpcError, match="lost its lease"):
        writer.call("Push", **one_more())
    assert count(*nodes(1)) == 0


@pytest.mark.parametrize("holds_the_stream", [True, False])
def test_killing_a_primary_loses_nothing(trio, nodes, valkey_cluster, holds_the_stream):
    head = valkey_cluster.primary_of(key_of(trio[0], "head"))
    victim = next(each for each in valkey_cluster.primaries() if (each is head) == holds_the_stream)
    (successor,) = valkey_cluster.replicas_of(victim)
    with Load(trio) as load:
        victim.kill()
        try:
            wait_until(successor.is_primary)
        finally:
            victim.start()  # Writes need it as a replica.
            valkey_cluster.wait_until_whole()
        load.wait_for_writes()
    load.check(*nodes(1))


def test_a_replica_that_hangs_stops_writes_only_until_it_is_given_up(nodes, valkey_cluster):
    flag = "--store-allow-no-replica"  # It is its primary's only one.
    trio = nodes(2, flag) + nodes(1, flag, "--max-memory=1K")
    create_counters(trio[0])
    (replica,) = valkey_cluster.replicas_of(valkey_cluster.primary_of(key_of(trio[0], "head")))
    with Load(trio) as load:
        paused = time.monotonic()
        replica.pause()
        try:
            assert load.wait_for_writes(paused) < RESUME_SECONDS
        finally:
            replica.resume()
            valkey_cluster.wait_until_whole()
    load.check(*nodes(1))


def test_moving_slots_loses_nothing(trio, nodes, valkey_cluster, other, tmp_path):
    primaries = valkey_cluster.primaries()
    names = {server: server.ask("CLUSTER", "MYID") for server in primaries}

    def move(key):
        """In the steps that valkey-cli takes, with writes between them."""
        source = valkey_cluster.primary_of(key)
        target = random.choice([server for server in primaries if server is not source])
        slot = source.ask("CLUSTER", "KEYSLOT", key)
        assert target.ask("CLUSTER", "SETSLOT", slot, "IMPORTING", names[source]) == "OK"
        assert source.ask("CLUSTER", "SETSLOT", slot, "MIGRATING", names[target]) == "OK"
        while keys := source.ask("CLUSTER", "GETKEYSINSLOT", slot, 1):
            source.ask("MIGRATE", "127.0.0.1", target.port, "", 0, 5000, "KEYS", keys)
        if "{" not in key:
            load.wait_for_writes(many=3)  # Each is sent on by ASK.
        for server in (target, source):
            assert server.ask("CLUSTER", "SETSLOT", slot, "NODE", names[target]) == "OK"
        assert load.wait_for_writes(many=3) < RESUME_SECONDS

    with Load(trio) as load:
        start = key_of(trio[0], "").partition(":model")[0]
        wait_until(lambda: len(valkey_cluster.keys(f"{start}:????????????????:*")) > 50)
        shards = valkey_cluster.keys(f"{start}:????????????????:*")
        for key in [*shards[::8], key_of(trio[0], "head")] * 2:
            move(key)
        source, target, _ = names.values()
        flags = ["--cluster-from", source, "--cluster-to", target, "--cluster-slots", 200]
        valkey_cluster.manage("reshard", primaries[0].address, *flags)
        load.wait_for_writes()
    load.check(*nodes(1))


def test_replacing_the_nodes_one_by_one_fails_no_read(nodes):
    old = nodes(3, "--drain=2")
    create_counters(old[0])
    known, done = list(old), threading.Event()

    def read():
        """As through a load balancer, which looks at /readyz now and then."""
        for reads in itertools.count():
            if reads % 5 == 0:
                ready = [node for node in known if is_ready(node)]
            count(random.choice(ready))
            if done.is_set():
                return reads

    with Load(old) as load, ThreadPoolExecutor() as pool:
        readers = [pool.submit(read) for _ in range(2)]
        try:
            for node in old:
                (new,) = nodes(1)
                known.append(new)
                load.nodes.append(new)
                node.stop()
                load.nodes.remove(node)
                assert load.wait_for_writes() < RESUME_SECONDS
        finally:
            done.set()
        assert all(reader.result() > 20 for reader in readers)
    load.check(*nodes(1))


@pytest.mark.parametrize("fault", ["killed", "paused"])
def test_with_valkey_unreachable_calls_fail_quickly_and_then_recover(nodes, valkey_cluster, fault):
    pair = nodes(2, "--store-max-lag=2")
    create_counters(pair[0])
    pair[1].call("Push", **one_more())
    assert [count(node, 3) for node in pair] == [1, 1]
    servers, request = valkey_cluster.servers, one_more()
    for server in servers:
        server.kill() if fault == "killed" else server.pause()
    try:
        uncached = {"model": "ps", "keys": [{"table": "w", "ids": ids(-1)}]}
        calls = [("Pull", uncached), ("Push", request), ("ListModels", {})]
        start = time.monotonic()
        for node, (rpc, fields) in itertools.product(pair, calls * 10):
            with pytest.raises(RpcError, match=r"unavailable.*(Valkey|lease)"):
                node.call(rpc, **fields)
        assert time.monotonic() - start < 40  # If each waited for its timeout, that would be 120 s.
        for node in pair:
            wait_until(lambda node=node: attempt(count, node) is None)  # Not even from the cache.
            assert not is_ready(node)
            assert node.metric("factord_store_lag_seconds") > 2
            assert node.request("GET", "/healthz")[0] == 200
    finally:
        for server in servers:
            server.start() if fault == "killed" else server.resume()
        valkey_cluster.wait_until_whole()
    version = insist(pair[1].call, "Push", **request)["version"]
    for node in pair:
        wait_until(lambda node=node: is_ready(node))
        assert insist(count, node, version) == 2


def test_a_write_that_no_replica_confirms_is_neither_acknowledged_nor_applied(nodes, pair):
    primary, replica = pair
    store = primary.url()
    writer, reader = nodes(2, "--store-min-replicas=1", store=store)
    create_counters(writer)
    assert count(reader, 2) == 0
    replica.pause()
    request = one_more()
    with pytest.raises(RpcError, match=r"unavailable: 0 of 1 replicas.*same request_id"):
        writer.call("Push", **request)
    assert primary.ask("HGET", key_of(writer, "head"), "pending") == "1"
    assert primary.ask("KEYS", "factord:*:????????????????:*") == ""
    assert count(reader) == 0

    # Its writer never comes back to it.
    writer.kill()
    replica.resume()
    wait_until(lambda: attempt(count, reader) == 1)
    assert insist(reader.call, "Push", **request)["version"] == "3"
    assert count(*nodes(1, store=store)) == 1


def test_a_new_writer_finishes_what_the_last_one_left_before_it_writes(nodes, pair):
    primary, replica = pair
    (writer,) = nodes(1, "--store-min-replicas=1", store=primary.url())
    create_counters(writer)
    replica.pause()
    assert attempt(writer.call, "Push", **one_more()) is None
    writer.kill()
    replica.resume()
    writer.start()
    assert insist(writer.call, "Push", **one_more())["version"] == "4"
    assert count(writer) == 2


def test_rows_that_arrive_late_from_an_old_writer_change_nothing(nodes, pair):
    store = f"valkey://{pair[0].address}"
    with Proxy(pair[0]) as proxy:
        (old,), (new,) = nodes(1, "--store-lease=3", store=proxy.url), nodes(1, store=store)
        create_counters(old)
        proxy.hold(b"EVAL.*" + SHARD_KEY)
        old.call("Push", **one_more())
        assert proxy.holding.wait(TIMEOUT)
        old.kill()
        assert insist(new.call, "Push", **one_more())["version"] == "4"
        wait_until_applied(new, pair[0])
        proxy.released.set()
        assert proxy.answered.wait(TIMEOUT)
        (fresh,) = nodes(1, store=store)
        assert count(fresh) == 2
        assert "mended" not in fresh.log.read_text()


def test_rows_that_arrive_after_their_model_was_deleted_go_again(nodes, alone):
    with Proxy(alone) as proxy:
        (old,) = nodes(1, "--store-lease=1", store=proxy.url)
        (new,) = nodes(1, store=f"valkey://{alone.address}")
        create_counters(old)
        proxy.hold(b"EVAL.*" + SHARD_KEY)
        old.call("Push", **one_more())
        assert proxy.holding.wait(TIMEOUT)
        old.process.send_signal(signal.SIGSTOP)
        insist(new.call, "DeleteModel", model="ps", request_id="once")
        wait_until(lambda: alone.ask("EXISTS", key_of(new, "garbage")) == "0")
        proxy.released.set()
        assert proxy.answered.wait(TIMEOUT)
        assert alone.ask("KEYS", "factord:*:????????????????:*")
        old.process.send_signal(signal.SIGCONT)
        wait_until(lambda: not alone.ask("KEYS", "factord:*:????????????????:*"))


@pytest.mark.parametrize(
    ("rpc", "fields"),
    [("DeleteModel", {}), ("DeleteModel", {"purge": True}), ("DeleteCheckpoint", {"name": "one"})],
)
def test_a_delete_that_is_cut_short_is_remembered(nodes, alone, rpc, fields):
    request = fields | {"model": "ps", "request_id": "once"}
    with Proxy(alone) as proxy, ThreadPoolExecutor() as pool:
        (old,) = nodes(1, "--store-lease=1", store=proxy.url)
        (new,) = nodes(1, store=f"valkey://{alone.address}")
        create_counters(old)
        old.call("SaveCheckpoint", model="ps", name="one")
        if "purge" in fields:
            old.call("DeleteModel", model="ps")  # So only its checkpoints are left.
        proxy.hold(b"EVAL.*:registry")  # That would put it in the ledger.
        pool.submit(attempt, old.call, rpc, **request)
        assert proxy.holding.wait(TIMEOUT)
        old.kill()

        # What has taken the name since must outlast the repeat.
        if rpc == "DeleteModel":
            insist(new.call, "CreateModel", model="ps")
        insist(new.call, "SaveCheckpoint", model="ps", name="two")
        insist(new.call, rpc, **request)
    kept = [each["name"] for each in new.call("ListCheckpoints", model="ps")["checkpoints"]]
    assert kept == (["two"] if fields else ["one", "two"])
    assert len(alone.ask("KEYS", "factord:default:file:*").split()) == len(kept)
    assert new.model("ps")["state"] == "MODEL_STATE_READY"
    with pytest.raises(RpcError, match="was used for another request"):
        new.call("DeleteCheckpoint", model="ps", name="two", request_id="once")


def test_outside_a_cluster_a_promoted_replica_takes_over_once_it_is_the_only_primary(nodes, pair):
    primary, replica = pair
    store = f"valkey://{primary.address},{replica.address}"
    (node,) = nodes(1, store=store)
    create_counters(node)
    node.call("Push", **one_more())
    replica.ask("REPLICAOF", "NO", "ONE")
    wait_until(lambda: "are both primaries" in node.log.read_text())
    request = one_more()
    with pytest.raises(RpcError, match=r"unavailable: .* are both primaries"):
        node.call("Push", **request)
    primary.ask("REPLICAOF", "127.0.0.1", replica.port)
    assert insist(node.call, "Push", **request)["version"] == "4"
    assert count(*nodes(1, store=store)) == 2


def test_too_few_replicas_refuse_writes_if_the_operator_says_so(nodes, pair):
    (node,) = nodes(1, "--store-min-replicas=2", store=pair[0].url())
    with pytest.raises(RpcError, match=r"unavailable: .* 1 of the 2 .* --store-min-replicas"):
        node.call("CreateModel", model="ps")


def test_a_fit_whose_node_stalls_or_dies_has_failed_and_any_node_can_cancel_one(nodes, tmp_path):
    runner, witness = nodes(2, "--store-lease=3")
    rows = "".join(f"{n % 997},{n % 1009},{n % 5}\n" for n in range(50_000))
    (tmp_path / "rows.csv").write_text("user,item,rating\n" + rows)

    def running():
        return [job["id"] for job in witness.call("ListJobs")["jobs"] if "RUNNING" in job["state"]]

    def begin_job():
        command = [
            PROGRAM,
            "fit",
            "m",
            tmp_path / "rows.csv",
            "--solver=gradient",
            "--epochs=10000",
        ]
        variables = environment(FACTORD_SERVER=runner.grpc)
        with subprocess.Popen(command, env=variables, stderr=subprocess.DEVNULL) as client:
            wait_until(lambda: running() or client.poll() is not None)
            client.kill()
        return running()[0]

    def state(job):
        return witness.call("GetJob", id=job)["job"]["state"]

    first = begin_job()
    # Its model does not exist yet, and still it outlasts two leases. Only time can show that.
    time.sleep(7)
    assert state(first) == "JOB_STATE_RUNNING"
    witness.call("CancelJob", id=first)
    wait_until(lambda: state(first) == "JOB_STATE_CANCELLED")
    stalled = begin_job()
    runner.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: state(stalled) == "JOB_STATE_FAILED")
    runner.process.send_signal(signal.SIGCONT)
    wait_until(lambda: f"job {stalled}, failed: its node" in runner.log.read_text())
    assert state(stalled) == "JOB_STATE_FAILED"

    last = begin_job()
    runner.kill()
    wait_until(lambda: state(last) == "JOB_STATE_FAILED")
    assert witness.call("ListModels")["models"] == []


def test_a_fit_that_was_published_unheard_has_succeeded(nodes, pair, orders):
    primary, replica = pair
    with Proxy(primary) as proxy, ThreadPoolExecutor() as pool:
        (node,) = nodes(1, "--store-lease=600", store=proxy.url)
        proxy.hold(rb":garbage\r.*:job:")
        fitting = pool.submit(node.run, "fit", "shop", orders, "--kind=mf", "--factors=2")
        assert proxy.holding.wait(TIMEOUT)
        replica.pause()  # So the node is told that its write has fallen short.
        proxy.holding.clear()
        proxy.hold(rb"\r\n1\r\n\$\d+\r\n\S+:job:")  # Then it asks what has come of the job.
        proxy.released.set()
        assert proxy.holding.wait(TIMEOUT)
        replica.resume()
        assert fitting.result().returncode == 0, fitting.result().stderr
        assert [job["state"] for job in node.call("ListJobs")["jobs"]] == ["JOB_STATE_SUCCEEDED"]
        assert node.model("shop")["version"] == "1"
