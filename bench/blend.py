"""The speed of a blend's Fit, Train and Recommend, beside an mf's by ALS on the same events."""

import functools
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import grpc
import numpy as np

from bench import dated, measures, processes, workload
from bench.comparison import ROUNDS, Comparison, alternate, note, require_equal
from bench.dated import Log
from factord import Client, v1

KINDS = {"blend": v1.KIND_BLEND, "mf": v1.KIND_MF}  # Each model is named for its kind.
ROWS = 1_000_000
ROWS_OF_ITEM = 50
ITEMS = 1_000_000  # For Recommend.
QUICK_FIT = {"epochs": 3, "als": {"regularization": 2, "unseen_weight": 0.01, "strength_weight": 0}}
LISTS = 100  # In one round.
LIVE_RATE = 100  # Train calls a second.
CHUNK_ROWS = 50_000

# The events in a call, those in a round, and the calls in flight.
TRAINS = {
    "single events": (1, 1024, 1),
    "batches of 256": (256, 8192, 2),
    "batches of 4,096": (4096, 8192, 2),
}


def _compared(
    case: str, unit: str, target: float | None, figures: Mapping[str, Sequence[float]]
) -> Comparison:
    ours, theirs = figures["blend"], figures["mf"]
    return Comparison("blend", case, "mf", unit, target, ours, theirs, cost=unit == "s")


def _fit(client: Client, kind: str, log: Log, **spec: Any) -> float:
    """Gives the seconds from the first row that is sent until the job has ended."""
    if kind in (model.name for model in client.list_models()):
        client.delete_model(kind)
    header = v1.FitHeader(model=kind, spec=v1.ModelSpec(kind=KINDS[kind], refit_growth=0, **spec))
    requests = [v1.FitRequest(header=header)]
    for first in range(0, len(log), CHUNK_ROWS):
        part = log[first : first + CHUNK_ROWS]
        users, items = (v1.Ids(ints=workload.ids_of(r).tolist()) for r in (part.users, part.items))
        chunk = v1.FitChunk(users=users, items=items, times=part.times.tolist())
        requests.append(v1.FitRequest(chunk=chunk))
    with grpc.insecure_channel(client.address, [("grpc.enable_http_proxy", 0)]) as channel:
        fit: Any = channel.stream_unary("/factord.v1.ModelService/Fit")
        start = time.perf_counter()
        reply = v1.FitResponse.FromString(fit(request.SerializeToString() for request in requests))
    client.wait_for_job(reply.job.id, progress=False)
    return time.perf_counter() - start


def _fit_both(client: Client, log: Log, rounds: int = 3, **spec: Any) -> dict[str, list[float]]:
    """A signal with no weight takes no time, so the run ends if the blend has one."""
    fits = {kind: functools.partial(_fit, client, kind, **spec) for kind in KINDS}
    seconds = alternate(lambda: log, fits, rounds)
    weights = {signal.name: signal.weight for signal in client.get_model("blend").signals}
    shown = ", ".join(f"{name} {weight:.2f}" for name, weight in weights.items())
    if not min(weights.values()) > 0:
        sys.exit(f"blend: a signal has no weight after {len(log):,} rows: {shown}")
    note(f"blend: the weights after {len(log):,} rows are {shown}")
    _require_history(client, log)
    return seconds


def _require_history(client: Client, log: Log) -> None:
    held = [client.get_model(kind).history_pairs for kind in KINDS]
    sent = len(np.unique(log.users << 32 | log.items))
    require_equal("blend: the models' pairs and those that they were sent", held, sent, 0)


def _require_better_lists(client: Client, later: Log) -> None:
    """Judges them on the next event of each user, with repeats."""
    users, firsts = np.unique(later.users, return_index=True)
    wanted = [{str(item)} for item in workload.ids_of(later.items[firsts])]
    ndcg = {}
    for kind in KINDS:
        found = client.recommend(kind, workload.ids_of(users), include_seen=True)
        ndcg[kind] = measures.ndcg([one.items for one in found], wanted)
    text = f"blend: its nDCG@10 on later events is {ndcg['blend']:.3f}, and mf's {ndcg['mf']:.3f}"
    if not ndcg["blend"] > ndcg["mf"]:
        sys.exit(text)
    note(text)


def _require_best_by_score(client: Client, log: Log) -> None:
    """A list must have the best scores of all the items that its user has not had."""
    user = log.users[-1:]
    unseen = workload.ids_of(np.setdiff1d(np.arange(ITEMS), log.items[log.users == user]))
    for kind in KINDS:
        (found,) = client.recommend(kind, workload.ids_of(user))
        listed = client.score(kind, workload.ids_of(user), found.items).scores
        scores = client.score(kind, workload.ids_of(user), unseen).scores
        best = np.sort(scores)[::-1][: measures.K]
        require_equal(
            f"blend: {kind}'s list and its best scores", [found.scores, listed], best, 1e-4
        )


def _rate(client: Client, rpc: str, kind: str, log: Log, **flags: int) -> float:
    return len(log) / processes.send(rpc, client.address, log.events(), model=kind, **flags).seconds


def _train(client: Client, log: Log, fitted: int) -> Iterator[Comparison]:
    sent = fitted

    def next_events(count: int) -> Log:
        nonlocal sent
        sent += count
        return log[sent - count : sent]

    for case, (batch, count, clients) in TRAINS.items():
        rates = alternate(
            functools.partial(next_events, count),
            {
                kind: functools.partial(_rate, client, "train", kind, batch=batch, clients=clients)
                for kind in KINDS
            },
        )
        yield _compared(f"Train, {case}", "rows/s", 0.5, rates)
    _require_history(client, log[:sent])


def _fit_and_train(client: Client) -> Iterator[Comparison]:
    few = _fit_both(client, dated.draw(ROWS // 10, ROWS // 10 // ROWS_OF_ITEM))
    later = ROUNDS * sum(count for _, count, _ in TRAINS.values())
    log = dated.draw(ROWS + later, ROWS // ROWS_OF_ITEM)
    many = _fit_both(client, log[:ROWS])
    _require_better_lists(client, log[ROWS : ROWS + later // 20])
    yield _compared("Fit, 100k rows", "s", None, few)
    yield _compared("Fit, 1M rows", "s", 2, many)
    yield Comparison(
        "blend", "Fit, 1M rows", "100k rows", "s", 12, many["blend"], few["blend"], cost=True
    )
    yield from _train(client, log, ROWS)


def _recommend(client: Client) -> Iterator[Comparison]:
    log = dated.draw(ROWS // 2, ITEMS)
    fitted, later = log[: -len(log) // 100], log[-len(log) // 100 :]
    _fit_both(client, dated.with_every_item(fitted, ITEMS), rounds=1, **QUICK_FIT)
    _require_best_by_score(client, fitted)
    random = np.random.default_rng(7)

    def quiet(kind: str, users: Log) -> float:
        return _rate(client, "recommend", kind, users)

    def live(kind: str, users: Log) -> float:
        with processes.sending("train", client.address, later.events(), model=kind, rate=LIVE_RATE):
            return quiet(kind, users)

    for case, target, rate in (("", 0.6, quiet), (", while events arrive", None, live)):
        rates = alternate(
            lambda: fitted[random.integers(len(fitted), size=LISTS)],
            {kind: functools.partial(rate, kind) for kind in KINDS},
        )
        yield _compared(f"Recommend, one user, 1M items{case}", "users/s", target, rates)


def run() -> Iterator[Comparison]:
    for compare in (_fit_and_train, _recommend):
        with processes.data_directory() as data, processes.serve(data) as server:
            yield from compare(processes.client(server.address))
