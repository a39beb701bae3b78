"""The command line of the benchmarks."""

import argparse
import json
import time
from collections.abc import Callable, Iterable

from bench import (
    accuracy,
    blend,
    clicks,
    cluster,
    fit,
    hold,
    lists,
    memory,
    mixed,
    neural,
    nodes,
    precision,
    pull_push,
    record,
    restart,
    scale,
    score,
    swap,
    table,
    topk,
    towers,
    train,
)
from bench.comparison import Result, note

BENCHMARKS: dict[str, Callable[[], Iterable[Result]]] = {
    "train": train.run,
    "neural": neural.run,
    "score": score.run,
    "pull": pull_push.run_pull,
    "push": pull_push.run_push,
    "topk": topk.run,
    "fit": fit.run,
    "blend": blend.run,
    "accuracy": accuracy.run,
    "lists": lists.run,
    "towers": towers.run,
    "clicks": clicks.run,
    "mixed": mixed.run,
    "swap": swap.run,
    "memory": memory.run,
    "restart": restart.run,
    "scale": scale.run,
    "precision": precision.run,
    "hold": hold.run,
    "cluster": cluster.run,
    "nodes": nodes.run,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run bench", description="Compare factord with peers.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARKS)}")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--record", action="store_true", help="also update docs/performance.md")
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in BENCHMARKS:
            parser.error(f"there is no benchmark {name!r}; choose from {', '.join(BENCHMARKS)}")

    rows = []
    for name in arguments.names or BENCHMARKS:
        start = time.monotonic()
        results = [result.as_json() for result in BENCHMARKS[name]()]
        note(f"{name} took {time.monotonic() - start:.0f} s")
        if arguments.record:
            record.record(name, results, BENCHMARKS)
        rows += results
    print(json.dumps(rows, indent=1) if arguments.json else table.as_text(rows))


main()
