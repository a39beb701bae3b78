"""Three nodes and nine Valkey servers on a network that fails, under clients that record each call.

No fault destroys a disk, and each ends before the next begins, so an up-to-date copy always lives.
"""

import collections
import contextlib
import dataclasses
import random
import signal
import time

import pytest
from counters import create_counters, insist, key_of, wait_until_applied
from harness import TIMEOUT
from history import ROWS, Call, Clients, anomalies, send
from network import Network
from valkey import Cluster

# So that this node reads Valkey for nearly every row, and applies nearly every write at once.
SMALL_CACHE = "--max-memory=64K"


class Nemesis:
    """Chooses faults. Each lasts for as long as its context."""

    def __init__(self, network, cluster, nodes, seed):
        self.network, self.cluster, self.nodes = network, cluster, nodes
        self.chance = random.Random(seed)

    def choose_victims(self):
        """Mostly the writer, and the primary with the stream."""
        head = self.cluster.primary_of(key_of(self.nodes[0], "head"))
        writer = head.ask("GET", key_of(self.nodes[0], "lease")).rpartition(" ")[2]
        self.node = self.chance.choice(self.nodes + [n for n in self.nodes if n.grpc == writer] * 2)
        self.primary = self.chance.choice([*self.cluster.primaries(), head])
        self.replicas = self.cluster.replicas_of(self.primary)
        self.replica = self.chance.choice(self.replicas)

    def network_faults(self):
        node, primary, replica = self.node.host, self.primary.host, self.replica.host
        nodes, valkeys = [n.host for n in self.nodes], [s.host for s in self.cluster.servers]
        cut, dropping = self.network.cut, self.network.dropping
        minority = self.chance.sample(self.network.hosts, 5)
        return {
            "a primary and a node apart from the rest": lambda: cut([primary, node]),
            "a node cut off": lambda: cut([node]),
            "a primary, a replica and a node apart": lambda: cut([primary, replica, node]),
            "replies to a node lost": lambda: dropping(valkeys, [node]),
            "a primary cut off from all but the nodes": lambda: cut(
                [primary], [h for h in valkeys if h != primary]
            ),
            "a third of all packets lost": lambda: cut(minority, percent=33),
            "a replica cut off": lambda: cut([replica]),
            "five hosts apart from the rest": lambda: cut(minority),
            "a primary cut off": lambda: cut([primary]),
            "a primary cut off from its replicas": lambda: cut(
                [primary], [r.host for r in self.replicas]
            ),
            "a node cut off from a primary": lambda: cut([node], [primary]),
            "a node cut off from the other nodes": lambda: cut(
                [node], [h for h in nodes if h != node]
            ),
        }

    def process_faults(self):
        return {
            "nothing else": contextlib.nullcontext,
            "a node killed": lambda: self.killed(self.node),
            "a primary paused": lambda: self.paused(self.primary),
            "a failover": self.failed_over,
            "a node paused": lambda: self.paused(self.node),
            "a primary killed": lambda: self.killed(self.primary),
            "a replica killed": lambda: self.killed(self.replica),
        }

    @contextlib.contextmanager
    def paused(self, server):
        server.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            server.process.send_signal(signal.SIGCONT)

    @contextlib.contextmanager
    def killed(self, server):
        server.kill()
        yield
        if server in self.nodes:  # It does not start while Valkey is out of reach.
            self.cluster.wait_until_whole()
        deadline = time.monotonic() + TIMEOUT
        while time.monotonic() < deadline:
            with contextlib.suppress(AssertionError):
                return server.start()
        pytest.fail("the server did not start again")

    @contextlib.contextmanager
    def failed_over(self):
        self.replica.ask("CLUSTER", "FAILOVER")
        yield

    def strike(self, number):
        """Fails the network and a process together, for a while. The pairs come round in turn."""
        self.choose_victims()
        of_network, of_process = (
            list(faults.items())[number % len(faults)]
            for faults in (self.network_faults(), self.process_faults())
        )
        with contextlib.ExitStack() as process, of_network[1]():
            time.sleep(self.chance.uniform(0, 0.5))
            process.enter_context(of_process[1]())
            # Some end within the timeouts of a lease and a failover, and some outlast them.
            time.sleep(self.chance.choice([0.5, 2, 4, 6.5]))
        self.cluster.wait_until_whole()
        return of_network[0], of_process[0]


@pytest.fixture
def network():
    with Network() as running:
        yield running


@pytest.fixture
def cluster(network, tmp_path):
    settings = ["--protected-mode", "no", "--auto-aof-rewrite-percentage", "100"]
    settings += ["--auto-aof-rewrite-min-size", "8mb"]
    settings += ["--cluster-allow-replica-migration", "no"]  # As docs/cluster.md asks.
    running = Cluster(tmp_path / "valkey", [network.add_host() for _ in range(9)], lambda: settings)
    yield running
    running.kill()


def read_all(node):
    def read():
        call = send(node, Call("Pull", node.http, list(ROWS)))
        return None if call.error == "unavailable" else call

    return insist(read)


def test_partitions_lose_and_double_nothing(network, cluster, nodes, request):
    faults, seed = (request.config.getoption(name) for name in ("faults", "seed"))
    store = f"valkey://{','.join(server.address for server in cluster.servers[:3])}"

    def start(*flags):
        (node,) = nodes(1, "--allow-anonymous", *flags, store=store, host=network.add_host())
        node.timeout = 3
        return node

    three = [start(), start(), start(SMALL_CACHE)]
    create_counters(three[0])
    nemesis = Nemesis(network, cluster, three, seed)
    with Clients(three, seed) as clients:
        for number in range(faults):
            clients.wait_for_writes()
            print(f"{number + 1}:", *nemesis.strike(number), sep="  ", flush=True)
        clients.wait_for_writes()

    wait_until_applied(three[0], cluster.servers[0])
    last = read_all(start())
    assert not last.error
    assert list(anomalies([*clients.calls, last]))[:10] == []
    assert not any("lost writes" in node.log.read_text() for node in three)
    counts = collections.Counter((call.rpc, call.error or "answered") for call in clients.calls)
    print(f"{faults} faults, {len(clients.acknowledged)} pushes; the calls: {dict(counts)}")
    assert counts["Push", "unavailable"] > 0
    assert counts["Pull", "answered"] > 10 * faults


def test_the_checker_catches_planted_faults(nodes, alone):
    store = alone.url()
    two = nodes(1, store=store) + nodes(1, SMALL_CACHE, store=store)
    create_counters(two[0])
    with Clients(two, seed=1) as clients:
        clients.wait_for_writes(30)
    wait_until_applied(two[0], alone)

    def found(calls):
        return {kind for kind, _ in anomalies([*calls, read_all(*nodes(1, store=store))])}

    calls = clients.calls
    assert found(calls) == set()

    # In the record: an old answer that comes late, and two pushes that were given one version.
    old = next(call for call in calls if call.rpc == "Pull")
    late = dataclasses.replace(old, sent=time.monotonic(), ended=time.monotonic())
    assert found([*calls, late]) == {"back"}
    assert found([*calls, dataclasses.replace(old, min_version=old.version + 1)]) == {"stale"}
    push = clients.acknowledged[0]
    assert "lost" in found([*calls, dataclasses.replace(push, request_id="twin")])

    # In Valkey: a row that vanishes behind the digest's back.
    for shard in alone.ask("KEYS", "factord:*:????????????????:*").split():
        alone.ask("HDEL", shard, push.rows[0])
    assert found(calls) == {"wrong"}

    # And a writer that no longer knows its predecessor's requests.
    two[0].kill()
    two[1].kill()
    alone.ask("DEL", key_of(two[0], "requests"), key_of(two[0], "lease"))
    (forgetful,) = nodes(1, store=store)
    again = send(forgetful, Call("Push", forgetful.http, push.rows, push.request_id))
    assert "doubled" in found([*calls, again])
