"""The default settings on public data, beside Surprise, EASE and popularity, and their time."""

import functools
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import surprise

from bench import measures, peers, planted, processes, public_data
from bench.comparison import NOT_INSTALLED, Absent, Comparison, Result

# The data set, the flags, and the target for the RMSE or the nDCG@10. Without --kind, a fit
# makes an mf to rate and a blend to rank.
CASES = [
    ("movielens-small", "--task rate", 0.855),
    ("movietweetings", "--task rate", 1.548),
    ("movielens-small", "--task rate --solver gradient", 0.880),
    ("movielens-small", "--task rate --kind neural_mf", 0.900),
    ("movielens-small", "--task rank", 0.36097),  # No lower than release 0.1.0.
    ("movietweetings", "--task rank", 0.133),
    ("lastfm", "--task rank", 0.261),
]
ROUNDS = 5


def _ratings(file: Path) -> list[tuple[str, str, float]]:
    rows = (line.split("\t") for line in file.read_text().splitlines())
    return [(user, item, float(label)) for user, item, label in rows]


@functools.cache
def _surprise_rmse(name: str) -> float:
    """Of its SVD at the defaults."""
    file = public_data.FOLDER / name / "train.tsv"
    labels = [label for _, _, label in _ratings(file)]
    reader = surprise.Reader(sep="\t", rating_scale=(min(labels), max(labels)))
    rows = surprise.Dataset.load_from_file(str(file), reader).build_full_trainset()
    predictions = surprise.SVD(random_state=0).fit(rows).test(_ratings(file.with_name("test.tsv")))
    return float(surprise.accuracy.rmse(predictions, verbose=False))


def _judged(address: str, name: str, flags: str, target: float) -> Comparison:
    result = public_data.evaluate(address, name)
    if rates := "--task rate" in flags:
        unit, ours, peer, theirs = "RMSE", result["rmse"], "Surprise SVD", _surprise_rmse(name)
    else:
        unit, ours, peer, theirs = "nDCG@10", result["ndcg"], "popularity", result["baseline_ndcg"]
    case = f"{name} {flags}, to reach {target:.3f}"
    return Comparison("accuracy", case, peer, unit, target / theirs, [ours], [theirs], cost=rates)


def _timed(address: str, name: str, file: Path, flags: str, limit: float) -> Comparison:
    seconds = [public_data.fit(address, file, flags) for _ in range(ROUNDS)]
    case = f"{name} {flags}, time"
    return Comparison("accuracy", case, "the limit", "s", 1, seconds, [limit] * ROUNDS, cost=True)


def _on_public_data(address: str) -> Iterator[Comparison]:
    for name, flags, target in CASES:
        file = public_data.FOLDER / name / "train.tsv"
        if len(flags.split()) == 2:
            yield _timed(address, name, file, flags, 10)
        else:
            public_data.fit(address, file, flags)
        yield _judged(address, name, flags, target)
    for name in ("movielens-small", "movietweetings", "lastfm"):
        yield from _beside_als(address, name)


def _beside_als(address: str, name: str) -> Iterator[Comparison]:
    """Ranking by gradient steps, which is to reach 0.9 of what ALS does."""
    file = public_data.FOLDER / name / "train.tsv"
    public_data.fit(address, file, "--kind mf")
    als = public_data.evaluate(address, name)["ndcg"]
    for flags in ("--solver gradient", "--kind neural_mf"):
        seconds = public_data.fit(address, file, flags)
        ndcg = public_data.evaluate(address, name)["ndcg"]
        case = f"{name} {flags}"
        yield Comparison("accuracy", case, "mf by ALS", "nDCG@10", 0.9, [ndcg], [als])
        yield Comparison(
            "accuracy", f"{case}, time", "the limit", "s", 1, [seconds], [60], cost=True
        )


def _beside_ease(address: str) -> Result:
    case, peer = "amazon-beauty, next item", "RecTools EASE"
    train, test = (public_data.FOLDER / "amazon-beauty" / f"{p}.csv.gz" for p in ("train", "test"))
    if not peers.version_of("RecTools"):
        return Absent("accuracy", case, peer, None, NOT_INSTALLED)
    script = Path(__file__).with_name("rectools_ease.py")
    by_ease = json.loads(subprocess.check_output([peers.RECTOOLS_PYTHON, "-P", script, train]))
    public_data.fit(address, train, "")
    public_data.wait_for_towers(address)
    events = public_data.read_events(test)
    users, wanted = [event.user for event in events], [{event.item} for event in events]
    by_blend = [one.items for one in processes.client(address).recommend(processes.MODEL, users)]
    ours, theirs = (measures.ndcg(some, wanted) for some in (by_blend, map(by_ease.get, users)))
    return Comparison("accuracy", case, peer, "nDCG@10", None, [ours], [theirs])


def run() -> Iterator[Result]:
    with processes.data_directory() as data, processes.serve(f"{data}/server", "sync") as server:
        if public_data.MISSING:
            yield Absent("accuracy", "public data", "Surprise SVD", None, public_data.MISSING)
        else:
            yield from _on_public_data(server.address)
            yield _beside_ease(server.address)
        rows = planted.draw(1_000_000)
        file = Path(data) / "million.tsv"
        np.savetxt(file, np.c_[rows.users, rows.items, rows.labels.clip(0)], "%d\t%d\t%.2f")
        for flags in ("--task rate", "--task rank"):
            yield _timed(server.address, "1M generated rows", file, flags, 60)
