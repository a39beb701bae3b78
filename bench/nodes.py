"""Three nodes beside one, and a node with too little memory beside one with enough."""

import contextlib
import functools
import shutil
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from bench import processes, score, train, valkey_cluster, workload
from bench.comparison import NOT_INSTALLED, Absent, Comparison, Result, alternate, require_equal

CLIENTS = 3  # Processes, each with as many calls in flight.
SCORE_CALLS = 3000  # Of each process, in one round.
TRAIN_CALLS = 100


def _send_scores(address: str, events: workload.Events) -> processes.Outcome:
    return processes.send("score", address, events, clients=CLIENTS, batch=score.ITEMS)


def _growth(
    cluster: valkey_cluster.Cluster, nodes: Sequence[processes.Server], source: workload.EventSource
) -> Iterator[Comparison]:
    cpu_times: dict[int, list[float]] = {1: [], len(nodes): []}

    def rate(count: int, events: workload.Events) -> float:
        addresses = [nodes[client % count].address for client in range(CLIENTS)]
        for node in nodes[:count]:
            _send_scores(node.address, events)  # Its cache then has these rows.

        def cpu_seconds() -> float:
            return cluster.cpu_seconds() + sum(node.cpu_seconds() for node in nodes[:count])

        before, start = cpu_seconds(), time.monotonic()
        with ThreadPoolExecutor() as pool:
            list(pool.map(functools.partial(_send_scores, events=events), addresses))
        seconds, calls = time.monotonic() - start, CLIENTS * SCORE_CALLS
        cpu_times[count].append(1e6 * (cpu_seconds() - before) / calls)
        return calls / seconds

    rates = alternate(
        lambda: source.draw(SCORE_CALLS * score.ITEMS),
        {str(count): functools.partial(rate, count) for count in cpu_times},
    )
    case, one = "Score, cached, on 3 nodes", "1 node"
    yield Comparison("nodes", case, one, "calls/s", None, rates["3"], rates["1"])
    yield Comparison(
        "nodes", f"{case}, CPU time a call", one, "us", None, cpu_times[3], cpu_times[1], True
    )


def _score_rate(address: str, events: workload.Events) -> float:
    return SCORE_CALLS / _send_scores(address, events).seconds


def _train_rate(
    cluster: valkey_cluster.Cluster, flags: Sequence[str], source: workload.EventSource, _: None
) -> float:
    """On a new node, which takes over as the writer."""
    with valkey_cluster.node(cluster, *flags) as node:
        train.rate(node.address, source.draw(TRAIN_CALLS * train.BATCH))  # Fills its cache.
        rate = train.rate(node.address, source.draw(TRAIN_CALLS * train.BATCH))
        node.stop_cleanly()
    cluster.wait_until_idle(processes.MODEL)
    return rate


def _beyond_memory(
    cluster: valkey_cluster.Cluster, roomy: processes.Server, source: workload.EventSource
) -> Iterator[Comparison]:
    limit = f"--max-memory={sum(table.nbytes for table in workload.initial_tables().values()) // 4}"
    case, peer = "a model of 4 times --max-memory", "a node with room for it"
    with valkey_cluster.node(cluster, limit) as small:
        events = source.draw(4 * SCORE_CALLS * score.ITEMS)  # Fills the caches.
        ours, theirs = (
            processes.send("score", node.address, events, clients=1, batch=score.ITEMS).answers
            for node in (small, roomy)
        )
        require_equal("nodes: the scores of the two nodes", ours, theirs, 0)
        rates = alternate(
            lambda: source.draw(SCORE_CALLS * score.ITEMS),
            {
                "small": functools.partial(_score_rate, small.address),
                "roomy": functools.partial(_score_rate, roomy.address),
            },
        )
    yield Comparison(
        "nodes", f"Score, {case}", peer, "calls/s", None, rates["small"], rates["roomy"]
    )

    roomy.stop_cleanly()
    flags = {"small": [limit], "roomy": []}
    rates = alternate(
        lambda: None,
        {name: functools.partial(_train_rate, cluster, flags[name], source) for name in flags},
        3,
    )
    yield Comparison(
        "nodes", f"Train, {case}", peer, "rows/s", None, rates["small"], rates["roomy"]
    )


def run() -> Iterator[Result]:
    if not shutil.which("valkey-server"):
        yield Absent("nodes", "Score, cached, on 3 nodes", "Valkey", None, NOT_INSTALLED)
        return
    source = workload.EventSource()
    with valkey_cluster.running() as cluster, valkey_cluster.node(cluster) as writer:
        processes.load_model(writer.address, train.SPEC)
        cluster.wait_until_idle(processes.MODEL)
        with contextlib.ExitStack() as running:
            nodes = [running.enter_context(valkey_cluster.node(cluster)) for _ in range(3)]
            yield from _growth(cluster, nodes, source)
        yield from _beyond_memory(cluster, writer, source)
