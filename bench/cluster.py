"""A node on a Valkey cluster, beside the embedded store."""

import functools
import shutil
from collections.abc import Iterator

from bench import processes, score, train, valkey_cluster, workload
from bench.comparison import (
    NOT_INSTALLED,
    Absent,
    Comparison,
    Result,
    alternate,
    require_equal,
)

EMBEDDED = "the embedded store"
CACHED_TARGET = 1.2
UNCACHED_TARGET = 5.0
TRAIN_TARGET = 0.25
SCORE_ROUNDS = 21  # The machine's own speed varies by more than the targets allow.
SCORE_CALLS = 3000
TRAIN_CALLS = 400


def _send_scores(address: str, clients: int, events: workload.Events) -> processes.Outcome:
    return processes.send("score", address, events, clients=clients, batch=score.ITEMS)


def _score_time(address: str, clients: int, events: workload.Events) -> float:
    _send_scores(address, clients, events)  # A cache then has these rows, if it can hold them.
    outcome = _send_scores(address, clients, events)
    return 1e6 * outcome.seconds / len(outcome.answers)


def _memory(cluster: valkey_cluster.Cluster, address: str) -> Comparison:
    client, table = processes.client(address), workload.initial_tables()["user_weight"]
    before = cluster.primaries_bytes()
    client.create_model("rows")
    client.create_table("rows", "w", workload.FACTORS)
    processes.assign_all(address, "rows", "w", table)
    cluster.wait_until_idle("rows")
    cluster.ask("DEL", "rows", "stream")  # It would expire in half a minute.
    size = (cluster.primaries_bytes() - before) / len(table)
    client.delete_model("rows")
    return Comparison(
        "cluster", "Valkey's memory", "the weights", "B/row", None, [size], [table[0].nbytes], True
    )


def _scores(
    cluster: valkey_cluster.Cluster, node: str, embedded: str, source: workload.EventSource
) -> Iterator[Comparison]:
    with valkey_cluster.node(cluster, "--max-memory=1") as uncached:
        events = source.draw(200 * score.ITEMS)
        expected = _send_scores(embedded, 1, events).answers
        for address in (node, uncached.address):
            answers = _send_scores(address, 1, events).answers
            require_equal("cluster: the two stores' scores", answers, expected, 0)
        for case, address, calls, clients, target in [
            ("cached, 1 client", node, SCORE_CALLS, 1, CACHED_TARGET),
            ("cached, 8 clients", node, 2 * SCORE_CALLS, 8, CACHED_TARGET),
            ("uncached, 1 client", uncached.address, SCORE_CALLS // 3, 1, UNCACHED_TARGET),
        ]:
            times = alternate(
                functools.partial(source.draw, calls * score.ITEMS),
                {at: functools.partial(_score_time, at, clients) for at in (address, embedded)},
                SCORE_ROUNDS,
            )
            ours, theirs = times[address], times[embedded]
            yield Comparison(
                "cluster", f"Score, {case}", EMBEDDED, "us", target, ours, theirs, True
            )


def _trains(
    cluster: valkey_cluster.Cluster, node: str, embedded: str, source: workload.EventSource
) -> Iterator[Comparison]:
    valkey_times = []

    def rate(address: str, rounds: tuple[workload.Events, workload.Events]) -> float:
        # The first events leave as much work behind their replies as the timed ones do.
        first, timed = rounds
        before = cluster.cpu_seconds()
        train.rate(address, first)
        rows_a_second = train.rate(address, timed)
        cluster.wait_until_idle(processes.MODEL)
        if address == node:
            calls = (len(first.labels) + len(timed.labels)) / train.BATCH
            valkey_times.append(1e6 * (cluster.cpu_seconds() - before) / calls)
        return rows_a_second

    rates = alternate(
        lambda: (
            source.draw(TRAIN_CALLS // 2 * train.BATCH),
            source.draw(TRAIN_CALLS * train.BATCH),
        ),
        {at: functools.partial(rate, at) for at in (node, embedded)},
    )
    events = source.draw(200 * score.ITEMS)
    ours, theirs = (_send_scores(at, 1, events).answers for at in (node, embedded))
    require_equal("cluster: their scores after training", ours, theirs, 0.01)
    peer = f"{EMBEDDED} at sync"
    yield Comparison("cluster", "Train", peer, "rows/s", TRAIN_TARGET, rates[node], rates[embedded])
    call_times = [1e6 * train.BATCH / rows_a_second for rows_a_second in rates[embedded]]
    case, peer = "Train, Valkey's CPU time a call", f"a whole call to {EMBEDDED}"
    yield Comparison("cluster", case, peer, "us", None, valkey_times, call_times, True)


def run() -> Iterator[Result]:
    if not shutil.which("valkey-server"):
        yield Absent("cluster", "Score, cached", "Valkey", CACHED_TARGET, NOT_INSTALLED)
        return
    source = workload.EventSource()
    with (
        valkey_cluster.running() as cluster,
        valkey_cluster.node(cluster) as node,
        processes.factord(train.SPEC, "sync") as embedded,
    ):
        yield _memory(cluster, node.address)
        processes.load_model(node.address, train.SPEC)
        cluster.wait_until_idle(processes.MODEL)
        yield from _scores(cluster, node.address, embedded, source)
        yield from _trains(cluster, node.address, embedded, source)
