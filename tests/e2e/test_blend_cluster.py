"""A blend in Valkey, where long histories and lists of events lie in pages."""

import itertools
import re
import statistics

import pytest
from blends import ITEMS, REGULAR, START, answers, fit, sequels, stream, train, visit
from harness import ids

LATER = START + 86_400


def but_for_rounding(value):
    """A node sums the items' Gram matrix in the order in which it loaded them."""
    if isinstance(value, dict):
        return {key: but_for_rounding(part) for key, part in value.items()}
    if isinstance(value, list):
        return [but_for_rounding(part) for part in value]
    return pytest.approx(value, rel=1e-5, abs=1e-5) if isinstance(value, float) else value


def test_any_node_answers_as_the_embedded_store_does(alone, nodes, other):
    writer, reader = nodes(2, store=alone.url())

    def on_both(write):
        version = write(writer)["version"]
        write(other)
        assert answers(reader, min_version=version) == but_for_rounding(answers(other))
        assert reader.model("m")["history_pairs"] == other.model("m")["history_pairs"]

    def forget(**whom):
        return lambda server: server.call("Forget", model="m", **whom)

    # The regular's pairs and goals gain pages and lose them, and its oldest events leave the list.
    on_both(lambda server: fit(server, sequels() + visit(REGULAR, [*range(100)] * 10, START)))
    on_both(lambda server: train(server, visit(REGULAR, range(100, 300), LATER)))
    on_both(lambda server: train(server, visit("u1", [1, 250, 2], LATER + 400)))
    future = [(user, item, time + 2 * 86_400, event) for user, item, time, event in sequels(40)]
    header = 'model: "m" replay: true include_seen: true'
    replays = [stream(each, "Evaluate", header, future) for each in (reader, other)]
    assert replays[0] == replays[1]
    assert "trend_ndcg" in replays[0]

    writer.call("SaveCheckpoint", model="m", name="saved")
    other.call("SaveCheckpoint", model="m", name="saved")
    on_both(forget(items=ids(*range(ITEMS, 290))))
    on_both(
        lambda server: server.call(
            "RestoreCheckpoint", model="m", name="saved", with_forgotten=True
        )
    )
    on_both(lambda server: fit(server, []))
    on_both(forget(users=ids(REGULAR, "u1"), items=ids(1, 2)))
    on_both(forget(users=ids(REGULAR)))


def test_an_event_writes_no_more_for_a_long_history_than_for_a_short_one(alone, nodes):
    (node,) = nodes(1, store=alone.url())
    fit(node, visit("long", range(4000), START) + visit("short", range(4000, 4200), START))

    def written():
        return int(re.search(r"aof_current_size:(\d+)", alone.ask("INFO", "persistence"))[1])

    # The median leaves out a lease's renewal, and an event that fills its page.
    def bytes_of_an_event(user, first):
        sizes = [written()]
        for number in range(5):
            train(node, visit(user, [first + number], LATER + number))
            sizes.append(written())
        return statistics.median(b - a for a, b in itertools.pairwise(sizes))

    short = bytes_of_an_event("short", 0)
    assert 0 < bytes_of_an_event("long", 4000) < 2 * short
