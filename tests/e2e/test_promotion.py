"""Comparing models, promoting one and rolling back, with nobody watching."""

import math
import statistics
import threading
import time

import pytest
import storefront
from harness import RpcError, ids
from storefront import list_of

pytestmark = pytest.mark.conformance


def for_sale(server, model):
    return sorted(list_of(server, "u0", model, include_seen=True, require_tags=["sale"])["items"])


def on_sale(server, *items, model="shop", **details):
    changes = [{"id": item, "tags": ["sale"], **details} for item in items]
    return server.call("UpdateItems", model=model, items=changes)


def strength(server, model, user):
    return sum(entry["label"] for entry in server.json("history", model, user)["entries"])


@pytest.fixture
def pair(shop, orders):
    """The server, with a second model "next", and the alias "live" for the first."""
    shop.output("fit", "next", orders, "--spec=-", stdin='{"factors": 2, "refit_growth": 0}')
    shop.call("SetAlias", alias="live", model="shop")
    return shop


@pytest.mark.parametrize(
    ("rpc", "fields"),
    [
        ("Train", {"users": ids("ann"), "items": ids(1)}),
        ("UpdateItems", {"items": [{"id": "1", "title": "Pot"}]}),
        ("Forget", {"users": ids("u1")}),
    ],
)
def test_a_write_through_an_alias_is_applied_once_though_the_alias_moves(pair, rpc, fields):
    def send(request_id):
        reply = pair.call(rpc, model="live", request_id=request_id, **fields)
        return reply["model"], reply["version"]

    first = send("one")
    pair.call("SetAlias", alias="live", model="next")
    untouched = pair.model("next")["version"]
    assert send("one") == first == ("shop", pair.model("shop")["version"])
    pair.crash()
    assert send("one") == first
    assert pair.model("next")["version"] == untouched
    assert send("two") == ("next", str(int(untouched) + 1))


def test_tries_that_race_with_the_alias_add_up_to_one_each(pair):
    def send_all():
        for n in range(60):
            pair.call("Train", model="live", users=ids("ann"), items=ids(n), request_id=f"r{n}")

    senders = [threading.Thread(target=send_all) for _ in range(3)]
    for sender in senders:
        sender.start()
    while any(sender.is_alive() for sender in senders):
        for model in ("next", "shop"):
            pair.call("SetAlias", alias="live", model=model)
    assert strength(pair, "shop", "ann") + strength(pair, "next", "ann") == 60


@pytest.mark.embedded
def test_a_try_at_another_node_finds_the_first_model(nodes):
    first, second = nodes(2)
    for model in ("old", "new"):
        first.call("CreateModel", model=model, spec={"kind": "KIND_BLEND", "factors": 2})
    first.call("SetAlias", alias="live", model="old")
    event = {"model": "live", "users": ids("ann"), "items": ids(1)}
    second.call("Train", request_id="one", **event)
    first.call("SetAlias", alias="live", model="new")
    assert [n.call("Train", request_id="one", **event)["model"] for n in (first, second)] == [
        "old"
    ] * 2
    assert second.call("Train", request_id="two", **event)["model"] == "new"


def test_a_restore_keeps_todays_stock_unless_it_is_told_otherwise(shop, tmp_path):
    on_sale(shop, "1", "2")
    shop.call("SaveCheckpoint", model="shop", name="friday")
    shop.output("export", "shop", tmp_path / "friday.factord")
    on_sale(shop, "1", available=False)
    on_sale(shop, "launched")
    shop.call("Train", model="shop", users=ids("ann"), items=ids(1))

    shop.output("checkpoint", "restore", "shop", "friday")
    assert (for_sale(shop, "shop"), strength(shop, "shop", "ann")) == (["2", "launched"], 0)
    shop.call("RestoreCheckpoint", model="shop", name="friday", into="fork")
    shop.output("import", "shop", tmp_path / "friday.factord")
    shop.crash()
    assert for_sale(shop, "shop") == for_sale(shop, "fork") == ["2", "launched"]

    shop.output("checkpoint", "restore", "shop", "friday", "--with-details")
    shop.output("import", "fork", tmp_path / "friday.factord", "--with-details")
    assert for_sale(shop, "shop") == for_sale(shop, "fork") == ["1", "2"]


def test_a_model_that_was_made_anew_has_no_stock_to_keep(shop):
    on_sale(shop, "1")
    shop.call("SaveCheckpoint", model="shop", name="friday")
    shop.call("DeleteModel", model="shop")
    shop.call("CreateModel", model="shop", spec={"kind": "KIND_BLEND"})
    shop.call("RestoreCheckpoint", model="shop", name="friday")
    assert for_sale(shop, "shop") == ["1"]


def test_a_new_model_takes_its_details_from_another(pair, orders):
    on_sale(pair, "1", "launched")
    on_sale(pair, "2", model="next")
    pair.output("fit", "third", orders, "--items-from=live", "--factors=2")
    pair.output("items", "next", "--from=live")
    assert for_sale(pair, "third") == for_sale(pair, "next") == ["1", "launched"]
    with pytest.raises(RpcError, match=r"not_found.*details_from"):
        pair.call("UpdateItems", model="next", details_from="absent")


def test_a_backup_brings_back_the_aliases_that_are_free(pair, other, tmp_path):
    pair.call("SetAlias", alias="taken", model="shop")
    pair.output("export", "shop", file := tmp_path / "shop.factord")
    other.call("CreateModel", model="taken")
    other.output("import", "copy", file)
    other.output("import", "shop", file)
    assert [other.model(name)["aliases"] for name in ("shop", "copy")] == [["live"], []]


def test_the_last_fit_is_a_metric_that_outlasts_a_restart(shop):
    def last_fit():
        shop.model("shop")
        names = ("timestamp_seconds", "result", "baseline")
        return [shop.metric(f"factord_model_fit_{name}", model="shop") for name in names]

    held_out = shop.model("shop")["validation"]
    assert (before := last_fit()) == [
        pytest.approx(time.time(), abs=3600),
        pytest.approx(held_out["ndcg"]),
        pytest.approx(held_out["baseline_ndcg"]),
    ]
    shop.call("Train", model="shop", users=ids("ann"), items=ids(1))
    shop.crash()
    assert last_fit() == before


def test_models_are_compared_with_their_coverage_and_confidence(pair, tmp_path):
    def margin(values):
        return pytest.approx(1.96 * statistics.stdev(values) / math.sqrt(len(values)), rel=0.1)

    users = [f"u{n}" for n in range(150)]
    wanted = []
    for n, user in enumerate(users):
        had = {int(e["item"]) for e in pair.call("GetHistory", model="shop", user=user)["entries"]}
        wanted.append(str(min(set(range((n + n // 100) % 5, 100, 5)) - had)))
    file = storefront.write_csv(
        tmp_path / "later.csv", ["user", "item"], zip(users, wanted, strict=True)
    )
    first = pair.json("evaluate", "live", "next", file)
    (second,) = first["others"]

    hits = []
    for model, result in (("shop", first), ("next", second["result"])):
        lists = [
            r["items"] for r in pair.call("Recommend", model=model, users=ids(*users))["results"]
        ]
        hits.append([int(item in own) for item, own in zip(wanted, lists, strict=True)])
        assert result["coverage"] == pytest.approx(len(set().union(*lists)) / 100)
        assert result["hit_rate"] == pytest.approx(statistics.mean(hits[-1]))
        assert result["margins"]["hit_rate"] == margin(hits[-1])
    differences = [a - b for a, b in zip(*hits, strict=True)]
    assert second["difference_margins"]["hit_rate"] == margin(differences)
    assert first["baseline_coverage"] < first["coverage"]

    table = pair.output("evaluate", "live", "next", "shop", file)
    verdicts = [
        line.split("  ")[-1].strip() for line in table.splitlines() if "HIT RATE@10  " in line
    ]
    assert verdicts[1:] == ["worse", "within noise"]
