"""The kind two_tower, and the job that adds towers to a blend."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import storefront
from blends import START, await_job
from harness import complaint, cuda_double, ids, wait_until
from storefront import AISLES, aisle_after, list_of, scores_of, walks

ITEMS = 600
SMALL = {"kind": "KIND_TWO_TOWER", "epochs": 4}


def answers(server):
    return [list_of(server, "u1"), list_of(server, recent=ids(3, 4)), storefront.like(server, 5)]


@pytest.mark.conformance
def test_a_two_tower_learns_what_follows_and_needs_no_row_for_a_user(server):
    storefront.fit(server, walks(2500, ITEMS, 300), ITEMS, kind="KIND_TWO_TOWER", epochs=10)
    assert not any(table["name"] == "user_weight" for table in server.model("m")["tables"])
    follows = [
        int(listed) % AISLES == aisle_after(item)
        for item in range(24)
        for listed in list_of(server, recent=ids(item), k=3)["items"]
    ]
    assert sum(follows) > 0.7 * 24 * 3

    server.call(
        "Train", model="m", users=ids("ann", "ann"), items=ids(40, 7), times=[1e9, 2e9 - 3e8]
    )
    known, visitor = list_of(server, "ann"), list_of(server, recent=ids(40, 7))
    assert (known["source"], visitor["source"]) == ("SOURCE_LEARNED", "SOURCE_FOLDED_IN")
    assert (known["items"], known["scores"]) == (visitor["items"], visitor["scores"])
    server.call("Forget", model="m", users=ids("ann"))
    assert list_of(server, "ann")["source"] == "SOURCE_FALLBACK"


@pytest.mark.conformance
@pytest.mark.parametrize("described", [False, True])
def test_it_learns_live_from_nothing_durably_and_once(server, described):
    server.call("CreateModel", model="m", spec={"kind": "KIND_TWO_TOWER", "factors": 8})
    if described:
        server.call(
            "UpdateItems", model="m", items=[{"id": str(n), "title": "A"} for n in range(110)]
        )
    for turn in range(30):
        users = [f"u{turn}-{n}" for n in range(10) for _ in range(2)]
        items = [item for n in range(10) for item in (n, 100 + n)]
        events = {
            "users": ids(*users),
            "items": ids(*items),
            "times": [START + i for i in range(20)],
        }
        trained = server.call("Train", model="m", request_id=f"r{turn}", **events)
    assert [list_of(server, recent=ids(n))["items"][0] for n in range(10)] == [
        str(100 + n) for n in range(10)
    ]
    before = answers(server)
    server.crash()
    assert (
        server.call("Train", model="m", request_id="r29", **events)["version"] == trained["version"]
    )
    assert answers(server) == before


def test_one_seed_gives_one_model_and_an_export_brings_it_back(server, tmp_path):
    rows = walks(600, 120, 60)
    storefront.fit(server, rows, 120, **SMALL)
    before = answers(server)
    server.output("export", "m", tmp_path / "m.factord")
    storefront.fit(server, random.Random(1).sample(rows, len(rows)), 120, **SMALL)
    assert answers(server) == before
    server.call("DeleteModel", model="m")
    server.output("import", "m", tmp_path / "m.factord")
    assert answers(server) == before


def test_imported_vectors_have_their_terms_already(server, tmp_path):
    storefront.fit(server, walks(600, 120, 60), 120, **SMALL)
    before = list_of(server, recent=ids(3, 4))
    server.output("export", "m", file := tmp_path / "m.safetensors")
    for model in ("m", "copy"):
        server.output("import", model, file)
        server.output("items", model, tmp_path / "details.csv")
        assert list_of(server, model=model, recent=ids(3, 4)) == before


@pytest.mark.unsanitized
def test_its_dense_work_gives_the_same_on_the_cuda_test_double(server):
    def scores_on(device):
        flags = ["--replace", f"--place=dense={device}"]
        storefront.fit(server, walks(600, 120, 60), 120, *flags, **SMALL)
        server.call("Train", model="m", users=ids("u1"), items=ids(3))
        return scores_of(server, "u1", list(range(120)))

    server.restart(**cuda_double())
    on_host = scores_on("cpu")
    assert scores_on("gpu:0") == pytest.approx(on_host, abs=1e-3)
    steps = server.model("m")["plan"]["replicas"][0]["forward"]
    assert {step["device"] for step in steps if step["node"] == "user_tower"} == {"gpu:0"}


def test_what_it_cannot_do_is_refused(server, ratings):
    failed = server.run("fit", "m", ratings, "--kind=two_tower", "--task=rate")
    assert "--kind neural_mf" in complaint(failed)


def weight_of_towers(server):
    return sum(s["weight"] for s in server.model("m")["signals"] if s["name"] == "towers")


@pytest.mark.conformance
def test_towers_follow_a_blends_fit_and_are_published_on_a_gain(server, tmp_path):
    rows = walks(4600, 2400, 800, aisles=80)
    later = storefront.write_csv(tmp_path / "later.csv", ["user", "item", "time"], rows[4000:])
    settings = {"aisles": 80, "epochs": 2, "factors": 24}
    storefront.fit(server, rows[:4000], 2400, "--tower-steps=0", model="plain", **settings)
    fit = storefront.fit(server, rows[:4000], 2400, "--tower-steps=400", **settings)
    assert "towers" not in [signal["name"] for signal in fit["progress"]["signals"]]
    server.call("Train", model="m", users=ids("meanwhile"), items=ids(1))

    towers = await_job(server, fit["next_job"])
    assert (towers["automatic"], towers["notice"], towers["next_job"]) == (True, "", "")
    assert 0 < int(towers["progress"]["tower_steps"]) <= 400
    assert weight_of_towers(server) > 0.2
    assert list_of(server, "meanwhile")["source"] == "SOURCE_LEARNED"
    result = server.json("evaluate", "plain", "m", later, "--replay")
    assert result["others"][0]["result"]["recall"] > 1.5 * result["recall"]

    found = list_of(server, "u1", k=20, explain=True)
    scores = scores_of(server, "u1", list(range(2400)))
    seen = {int(entry["item"]) for entry in server.json("history", "m", "u1")["entries"]}
    best = sorted((score for item, score in scores.items() if item not in seen), reverse=True)
    assert found["scores"] == pytest.approx(best[:20], abs=1e-4)
    assert "towers" in [part["signal"] for part in found["explanations"][0]["parts"]]
    before = answers(server)
    server.crash()
    assert answers(server) == before


def test_without_a_gain_nothing_is_published(server):
    news = [(f"u{step % 700}", step // 15 + step % 3, START + 60 * step) for step in range(2500)]
    fit = storefront.fit(server, news, 1, "--tower-steps=60", epochs=2)
    towers = await_job(server, fit["next_job"])
    assert "no gain" in towers["notice"]
    assert (server.model("m")["version"], weight_of_towers(server)) == (fit["version"], 0)

    waited = storefront.fit(server, news, 1, "--wait-for-towers")
    assert (waited["automatic"], waited["version"]) == (False, server.model("m")["version"])
    assert {job["state"] for job in server.call("ListJobs")["jobs"]} == {"JOB_STATE_SUCCEEDED"}
    assert storefront.fit(server, news, 1, "--tower-steps=0")["next_job"] == ""


def test_a_fit_stands_if_its_towers_are_cancelled(server):
    def running():
        jobs = server.call("ListJobs")["jobs"]
        return [job["id"] for job in jobs if job["automatic"]]

    with ThreadPoolExecutor() as pool:
        rows = walks(4000, 2400, 800)
        fit = pool.submit(storefront.fit, server, rows, 2400, "--wait-for-towers", epochs=2)
        wait_until(running)
        server.call("CancelJob", id=running()[0])
        assert fit.result()["version"] == server.model("m")["version"]
