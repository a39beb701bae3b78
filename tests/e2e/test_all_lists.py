"""Every user's list in one stream, and one user's history."""

import csv
import io
import json

import pytest
from blends import START
from harness import complaint, ids
from storefront import list_of

pytestmark = pytest.mark.conformance


def test_each_user_gets_the_list_that_recommend_gives(shop, tmp_path):
    shop.call("Train", model="shop", users=ids(*range(400)), items=ids(*[1] * 400))
    shop.call("Forget", model="shop", users=ids("u7"))
    shop.call("SetAlias", alias="live", model="shop")
    users = [*map(str, range(400)), *sorted(f"u{n}" for n in range(150) if n != 7)]
    lists = shop.call("Recommend", model="shop", users=ids(*users), k=3, exclude=ids(6))["results"]
    flags = ["recommend", "live", "--all", "-k3", "--exclude=6"]

    result = shop.run(*flags)
    assert "549 of 549 users" in result.stderr
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    assert [(row["user"], int(row["rank"]), row["item"]) for row in rows] == [
        (user, rank, item)
        for user, own in zip(users, lists, strict=True)
        for rank, item in enumerate(own["items"], 1)
    ]
    shop.output(*flags, "-o", tmp_path / "all.jsonl")
    lines = map(json.loads, (tmp_path / "all.jsonl").read_text().splitlines())
    assert [(line["user"], line["scores"]) for line in lines] == [
        (user, pytest.approx(own["scores"], abs=1e-4))
        for user, own in zip(users, lists, strict=True)
    ]


def test_a_title_stays_text_in_a_spreadsheet(shop):
    shop.call("UpdateItems", model="shop", items=[{"id": "1", "title": '=1+1, "x"\ny'}])
    text = shop.output("recommend", "shop", "--all", "--candidate=1", "--include-seen")
    assert {row["title"] for row in csv.DictReader(io.StringIO(text))} == {'\'=1+1, "x"\ny'}


def test_a_failure_leaves_the_last_file_as_it_was(shop, tmp_path):
    (file := tmp_path / "all.csv").write_text("yesterday")
    assert "factor" in complaint(shop.run("recommend", "shop", "--all", "--boost=a=0", "-o", file))
    assert file.read_text() == "yesterday"


def test_a_history_has_each_event_in_pages_until_it_is_forgotten(shop):
    events = {"times": [START, START + 60], "events": ids("view", "purchase")}
    shop.call("Train", model="shop", users=ids("ann", "ann"), items=ids(7, 7), **events)
    shop.call("UpdateItems", model="shop", items=[{"id": "7", "title": "Teapot"}])
    (entry,) = shop.call("GetHistory", model="shop", user="ann")["entries"]
    assert (entry["item"], entry["title"], entry["label"], entry["seen"]) == (
        "7",
        "Teapot",
        2,
        True,
    )
    assert entry["events"] == [
        {"time": START, "type": "view"},
        {"time": START + 60, "type": "purchase"},
    ]
    assert shop.output("history", "shop", "ann").splitlines()[2].split() == (
        ["2023-11-14", "22:14", "purchase", "7", "2", "Teapot"]
    )

    shop.call("Train", model="shop", users=ids(*["big"] * 1500), items=ids(*range(1500)))
    items = [entry["item"] for entry in shop.json("history", "shop", "big")["entries"]]
    assert sorted(map(int, items)) == list(range(1500))
    unseen = list_of(shop, "u1", "shop", candidates=ids(*range(100)), k=100)["items"]
    had = [entry["item"] for entry in shop.json("history", "shop", "u1")["entries"]]
    assert sorted(map(int, had + unseen)) == list(range(100))

    shop.call("Forget", model="shop", users=ids("ann"))
    assert "no history of the user" in shop.run("history", "shop", "ann").stderr


def test_plain_tables_have_no_histories_and_no_lists(ps):
    assert ps.call("GetHistory", model="ps", user="ann")["entries"] == []
    assert "knows no users" in complaint(ps.run("recommend", "ps", "--all"))
