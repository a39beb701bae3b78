"""The speed of a two_tower's Fit, beside the same network in PyTorch."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import logsumexp

from bench import dated, processes, torch_towers
from bench.comparison import Comparison, alternate, note, require_equal
from bench.processes import MODEL

ROWS, ITEMS, EPOCHS = 300_000, 12_000, 3
TAGS = (dated.CLUBS, 200, 1000, 1000)  # The values of each of an item's tags.
JUDGED_USERS = 1000


def _draw_tags() -> Any:
    """The first tag tells the item's club, and the others are noise."""
    tags = np.random.default_rng(0).integers(TAGS, size=(ITEMS, len(TAGS)))
    tags[:, 0] = np.arange(ITEMS) // (ITEMS // dated.CLUBS)
    return tags + np.cumsum((0, *TAGS[:-1]))


def run() -> Iterator[Comparison]:
    whole, tags = dated.draw(ROWS + ROWS // 10, ITEMS), _draw_tags()
    log, later = whole[:ROWS], whole[ROWS:]
    details = [{"id": item, "tags": list(map(str, own))} for item, own in enumerate(tags.tolist())]
    examples = torch_towers.Examples(log)
    # The loss is the full softmax's, on some users' next items.
    known = np.unique(log.items)
    later = later[np.flatnonzero(np.isin(later.users, log.users) & np.isin(later.items, known))]
    later = later[np.unique(later.users, return_index=True)[1][:JUDGED_USERS]]

    def loss_of(scores: Any) -> float:
        right = scores[np.arange(len(later)), np.searchsorted(known, later.items)]
        return float(np.mean(logsumexp(scores, axis=1) - right))

    with processes.data_directory() as data, processes.serve(data, "sync") as server:
        client = processes.client(server.address)

        def ours(_: None) -> float:
            if client.list_models():
                client.delete_model(MODEL)
            spec: Any = {"kind": "two_tower", "epochs": EPOCHS}
            start = time.perf_counter()
            rows = (log.users, log.items)
            client.fit(MODEL, rows, times=log.times, items=details, progress=False, **spec)
            return EPOCHS * ROWS / (time.perf_counter() - start)

        ours(None)
        our_loss = loss_of(np.stack([client.score(MODEL, u, known).scores for u in later.users]))

        their_losses = []

        def theirs(_: None) -> float:
            network = torch_towers.Towers(tags)
            seconds = network.fit(examples, EPOCHS)
            scores = network.scores([examples.latest[user] for user in later.users])
            their_losses.append(loss_of(scores[:, known]))
            return EPOCHS * ROWS / seconds

        rates = alternate(lambda: None, {"factord": ours, "PyTorch": theirs}, rounds=3)
    their_loss = np.mean(their_losses)
    note(f"towers: our loss is {our_loss:.3f}, and PyTorch's {their_loss:.3f}")
    excess = max(our_loss / their_loss - 1, 0)
    require_equal("towers: the losses, unless ours is lower,", excess, 0, 0.005)
    case = "Fit, 300k events with tags"
    yield Comparison("towers", case, "PyTorch", "rows/s", 1.5, rates["factord"], rates["PyTorch"])
