"""Boosts, limits on tags and explanations, each against a plain sort of all the scores."""

import collections
import random

import pytest
import storefront
from harness import RpcError, complaint, ids
from storefront import like, list_of, tags_of

pytestmark = pytest.mark.conformance

ITEMS = 240
KINDS = ["KIND_BLEND", "KIND_TWO_TOWER", "KIND_MF", "KIND_NEURAL_MF"]


def fit(server, kind="KIND_BLEND"):
    rows = storefront.walks(1200, ITEMS - 24, 100)  # The last items have only details.
    storefront.fit(server, rows, ITEMS, kind=kind, epochs=2)


def expected(plain, k, boosts, max_per_tag):
    scores = dict(zip(plain["items"], plain["scores"], strict=True))
    for item in scores:
        for boost in (boost for boost in boosts if boost["tag"] in tags_of(item)):
            scores[item] *= boost["factor"] if scores[item] > 0 else 1 / boost["factor"]
    taken, counts = {}, collections.Counter()
    for item in sorted(scores, key=lambda item: (-scores[item], int(item))):
        full = [
            tag.startswith(limit["prefix"]) and counts[tag] >= limit["count"]
            for tag in tags_of(item)
            for limit in max_per_tag
        ]
        if len(taken) < k and not any(full):
            taken[item] = scores[item]
            counts.update(tags_of(item))
    return taken


def some_rules(draw):
    tags = {tag for _ in range(draw.randrange(3)) for tag in tags_of(draw.randrange(ITEMS))}
    prefixes = draw.sample(["brand=", "aisle=", "aisle=1", ""], draw.randrange(3))
    return {
        "k": draw.choice([1, 7, 40]),
        "boosts": [{"tag": t, "factor": draw.choice([0.125, 0.5, 2, 64])} for t in sorted(tags)],
        "max_per_tag": [{"prefix": prefix, "count": draw.randint(1, 4)} for prefix in prefixes],
    }


@pytest.mark.parametrize("kind", KINDS)
def test_a_shaped_list_is_the_true_best_and_its_parts_add_up(server, kind):
    fit(server, kind)
    some = ids(*range(0, ITEMS, 7))
    asks = [
        lambda **request: list_of(server, "u1", **request),
        lambda **request: list_of(server, "u2", candidates=some, include_seen=True, **request),
        lambda **request: list_of(server, recent=ids(3, 4), **request),
        lambda **request: list_of(server, "stranger", **request),
        lambda **request: like(server, 5, **request),
    ]
    draw = random.Random(1)
    for ask in asks:
        plain = ask(k=ITEMS)
        for rules in (some_rules(draw) for _ in range(12)):
            found, best = ask(explain=True, **rules), expected(plain, **rules)
            assert found["items"] == list(best), rules
            assert found["scores"] == pytest.approx(list(best.values()), rel=1e-4, abs=1e-5)
            sums = [sum(part["score"] for part in e["parts"]) for e in found["explanations"]]
            assert sums == pytest.approx(found["scores"], rel=1e-3, abs=1e-3)


def test_an_explanation_names_the_signal_and_the_item_that_led_to_it(shop):
    titles = [{"id": "0", "title": "Red teapot"}, {"id": "1", "title": "Tent"}]
    titles += [{"id": "new", "title": "Blue teapot", "tags": ["sale"]}]
    shop.call("UpdateItems", model="shop", items=titles)
    request = {"recent": ids(0, 1), "candidates": ids("new"), "with_titles": True}
    (why,) = list_of(shop, model="shop", explain=True, **request)["explanations"]
    assert (why["parts"][0]["signal"], why["because_titles"]) == ("content", ["Red teapot"])
    assert sum(part["share"] for part in why["parts"]) == pytest.approx(1)
    assert list_of(shop, model="shop", **request)["explanations"] == []

    flags = ["--recent=0", "--recent=1", "--candidate=new", "--explain", "--boost=sale=10"]
    assert "boost 9" in (line := shop.output("recommend", "shop", *flags).splitlines()[1])
    assert line.endswith("Red teapot")


def test_the_command_line_shapes_both_kinds_of_list(server):
    fit(server)
    flags = ["--boost=aisle=3=1000", "--max-per-tag=brand=1"]
    for command in (["recommend", "m", "u1"], ["similar", "m", "3"]):
        items = server.json(*command, *flags)["results"][0]["items"]
        assert sorted(map(tags_of, items)) == [["aisle=3", f"brand=b{n}"] for n in range(5)]
    assert "TAG=FACTOR" in complaint(server.run("recommend", "m", "--boost=sale"))


def test_bad_rules_are_refused(shop):
    for rules, cause in [
        ({"boosts": [{"tag": "a"}]}, "factor"),
        ({"boosts": [{"tag": "a", "factor": "NaN"}]}, "factor"),
        ({"boosts": [{"factor": 2}]}, "tag"),
        ({"boosts": [{"tag": "a", "factor": 2}] * 65}, "number of boosts"),
        ({"max_per_tag": [{"prefix": "a"}]}, "1 or more"),
    ]:
        with pytest.raises(RpcError, match=f"invalid_argument.*{cause}"):
            list_of(shop, "u1", "shop", **rules)
