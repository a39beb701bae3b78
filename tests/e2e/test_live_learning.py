"""What Train does at the default settings, whatever the batches and the sizes of the values."""

import json
import math
import random
import shutil

import pytest
from harness import ROOT, RpcError, Server, ids

pytestmark = pytest.mark.conformance

ALS = {"kind": "KIND_MF", "task": "TASK_RATE", "factors": 4, "refit_growth": 0}
GRADIENT = {"kind": "KIND_MF", "task": "TASK_RATE", "factors": 4, "solver": "SOLVER_GRADIENT"}
NEURAL = {"kind": "KIND_NEURAL_MF", "task": "TASK_RATE", "factors": 8}
USERS, ITEMS = range(60), range(40)


def stars(count, seed=0):
    """Ratings from 1 to 5, by an item's merit and by whether its parity is the user's."""
    draw = random.Random(seed)
    pairs = draw.sample([(user, item) for user in USERS for item in ITEMS], count)
    return [(u, i, 1 + 2 * ((u + i) % 2) + (i % 5 > 1) + draw.randrange(2)) for u, i in pairs]


def fit(server, model, spec, rows, *flags):
    path = server.data.with_name("rows.csv")
    path.write_text("user,item,rating\n" + "".join(f"{u},{i},{r}\n" for u, i, r in rows))
    return server.json("fit", model, path, "--spec=-", *flags, stdin=json.dumps(spec))


def train(server, model, rows, **fields):
    users, items, labels = zip(*rows, strict=True)
    return server.call(
        "Train", model=model, users=ids(*users), items=ids(*items), labels=labels, **fields
    )


def scores(server, model, rows):
    users, items, _ = zip(*rows, strict=True)
    return server.call("Score", model=model, users=ids(*users), items=ids(*items))["scores"]


def rmse(server, model, rows):
    errors = [s - row[2] for s, row in zip(scores(server, model, rows), rows, strict=True)]
    return math.hypot(*errors) / math.sqrt(len(rows))


def copy(server, model, into):
    server.call("SaveCheckpoint", model=model, name=into)
    server.call("RestoreCheckpoint", model=model, name=into, into=into)


@pytest.mark.parametrize("spec", [ALS, GRADIENT, NEURAL], ids=["als", "gradient", "neural"])
def test_events_teach_the_same_one_by_one_as_in_a_batch(server, spec):
    rows = stars(1600)
    events = [(user % 3 + 100, item, label) for user, item, label in rows[1500:]]
    fit(server, "singly", spec | {"epochs": 20}, rows[:1500])
    copy(server, "singly", "batched")
    for event in events:
        train(server, "singly", [event])
    train(server, "batched", events)

    singly, batched = (scores(server, model, rows + events) for model in ("singly", "batched"))
    assert singly == pytest.approx(batched, abs=0.1)
    singly, batched = (server.model(model)["quality"] for model in ("singly", "batched"))
    assert singly["events"] == batched["events"] == "100"
    assert singly["value"] == pytest.approx(batched["value"], rel=0.03)


@pytest.mark.parametrize("kind", ["mf", "neural_mf", "fm"])
def test_a_model_that_only_trains_learns_alike_in_any_batches(server, kind):
    rows = stars(1000)
    events, held_out = (
        "".join(f"{u},{i},{r}\n" for u, i, r in part) for part in (rows[:600], rows[600:])
    )
    spec = {"kind": f"KIND_{kind.upper()}", "task": "TASK_RATE", "factors": 4}
    results = []
    for size in (2, 600):
        server.call("CreateModel", model=f"m{size}", spec=spec | {"solver": "SOLVER_GRADIENT"})
        server.output("train", f"m{size}", "-", f"--batch-size={size}", stdin=events)
        live = server.model(f"m{size}")["quality"]
        error = server.json("evaluate", f"m{size}", "-", stdin=held_out)["rmse"]
        results.append((error, live["value"], live["baseline"]))
    assert results[1] == pytest.approx(results[0], rel=0.02)


def test_scoring_a_scaled_model_changes_nothing_that_it_learns(server):
    rows = [(user, item, 100 * label) for user, item, label in stars(600)]
    fit(server, "quiet", NEURAL | {"epochs": 5}, rows[:500])
    copy(server, "quiet", "busy")
    for first in range(500, 600, 20):
        events = rows[first : first + 20]
        before = scores(server, "busy", events)
        train(server, "busy", events, dry_run=True)
        assert scores(server, "busy", events) == before
        for model in ("quiet", "busy"):
            train(server, model, events)
    assert scores(server, "busy", rows) == scores(server, "quiet", rows)


def test_an_optimizer_of_the_users_own_keeps_one_step_a_batch(server):
    def step_of(model):
        return server.model(model)["spec"]["step"]

    server.call("CreateModel", model="given", spec=GRADIENT | {"optimizer": {"weight_decay": 0}})
    for model in ("default", "updated", "table"):
        server.call("CreateModel", model=model, spec=GRADIENT)
    server.call("UpdateModel", model="updated", spec={"optimizer": {"learning_rate": 0.2}})
    server.call("UpdateTable", model="table", table="item_bias", optimizer={"learning_rate": 1})
    fit(server, "updated", {"epochs": 1}, stars(10))
    assert step_of("default") == "STEP_PER_EVENT"
    assert {step_of(model) for model in ("given", "updated", "table")} == {"STEP_PER_BATCH"}

    # The errors are 1 and -1, and AdaGrad's first step is 0.2 * g / sqrt(g * g + 0.001).
    for model, g in (("given", 1 / 2), ("default", 1 / 256)):
        train(server, model, [(1, 1, 4), (2, 2, 2)])
        expected = 0.2 * g / math.sqrt(g * g + 0.001)
        assert server.pull(model, "user_bias", 1) == pytest.approx([expected], rel=0.02)
    with pytest.raises(RpcError, match="step is for the gradient solver"):
        server.call(
            "CreateModel", model="m", spec=ALS | {"solver": "SOLVER_ALS", "step": "STEP_PER_EVENT"}
        )


def test_a_model_of_format_1_keeps_its_step_until_its_next_fit(server):
    server.output("import", "m", ROOT / "tests/formats/1/gradient.ckpt")
    server.call("UpdateModel", model="m", spec={"batch_size": 128})
    train(server, "m", [(7, 7, 5)])
    assert server.pull("m", "user_bias", 7) == pytest.approx([0.2], rel=0.01)

    server.output("fit", "m", "--epochs=1")
    assert server.model("m")["spec"]["step"] == "STEP_PER_EVENT"


@pytest.mark.embedded
def test_the_last_releases_directory_becomes_one_of_format_2(tmp_path):
    shutil.copytree(ROOT / "tests/formats/1/data", tmp_path / "data")
    Server(tmp_path / "data").stop()
    assert (tmp_path / "data/ledger").read_bytes()[8] == 2


@pytest.mark.parametrize("spec", [ALS, GRADIENT, NEURAL], ids=["als", "gradient", "neural"])
def test_a_wild_rating_counts_as_the_highest_one(server, spec):
    rows = stars(1500)
    spec |= {"epochs": 10}
    fit(server, "top", spec, [(0, 99, 5), *rows])
    assert fit(server, "wild", spec, [(0, 99, 1e6), *rows])["progress"]["clamped_labels"] == "1"
    for wild, top in ((10, 5), (1.7e9, 5), (-1e6, 1)):
        assert train(server, "wild", [(1, 98, wild)])["clamped_labels"] == "1"
        assert train(server, "top", [(1, 98, top)])["clamped_labels"] == "0"
    train(server, "wild", [(0, 3, 4)])
    train(server, "top", [(0, 3, 4)])

    everyone = [(user, item, 0) for user in USERS for item in (3, 98, 99)]
    assert scores(server, "wild", everyone) == pytest.approx(scores(server, "top", everyone))


def test_a_lasting_change_of_scale_is_followed(server):
    fit(server, "m", ALS, stars(1500))
    doubled = [(user, item, 2 * label) for user, item, label in stars(400, seed=1)]
    assert int(train(server, "m", doubled[:200])["clamped_labels"]) > 0
    assert train(server, "m", doubled[200:])["clamped_labels"] == "0"
    assert server.model("m")["labels"]["max"] == 10


@pytest.mark.parametrize(
    "spec", [GRADIENT, NEURAL, {"kind": "KIND_FM"}], ids=["mf", "neural", "fm"]
)
@pytest.mark.parametrize("scale", [4**-5, 4**6])
def test_labels_of_any_size_are_learned_alike(server, spec, scale):
    results = []
    for model, factor in (("plain", 1), ("scaled", scale)):
        rows = [(user, item, label * factor) for user, item, label in stars(1800)]
        fit(server, model, spec | {"epochs": 10}, rows[:1400])
        text = [
            "".join(f"{u},{i},{r}\n" for u, i, r in part) for part in (rows[1400:1600], rows[1600:])
        ]
        server.output("train", model, "-", "--batch-size=8", stdin=text[0])
        results.append(server.json("evaluate", model, "-", stdin=text[1])["rmse"] / factor)
    assert results[1] == pytest.approx(results[0], rel=0.01)
    assert results[0] < 1.2  # The mean gets 1.22.


def offers(count, scale, seed):
    """Cheap things are bought."""
    draw = random.Random(seed)
    prices = [draw.uniform(0.1, 1) for _ in range(count)]
    return [(f"shop{draw.randrange(9)}", scale * p, int(draw.random() > p)) for p in prices]


def libsvm(rows):
    return "".join(f"{bought} {shop}:1 price:{price}\n" for shop, price, bought in rows)


@pytest.mark.parametrize("scale", [1e-4, 1e3, 1e7])
def test_an_fm_takes_a_raw_price(server, scale):
    server.output("fit", "m", "-", stdin=libsvm(offers(3000, scale, 0)))
    held_out = libsvm(offers(2000, scale, 1))
    assert server.json("evaluate", "m", "-", stdin=held_out)["log_loss"] < 0.56  # Of 0.69.
    server.call("UpdateModel", model="m", spec={"optimizer": {"learning_rate": 0.1}})
    live = [("shop1", 1e9 * scale, 1), *offers(300, scale, 2)]
    server.output("train", "m", "-", "--batch-size=10", stdin=libsvm(live))
    assert server.json("evaluate", "m", "-", stdin=held_out)["log_loss"] < 0.56


def test_an_fm_that_only_trains_takes_a_raw_price(server):
    server.call("CreateModel", model="m", spec={"kind": "KIND_FM", "loss": "LOSS_LOGISTIC"})
    server.output("train", "m", "-", stdin=libsvm([("shop1", 1e15, 1), *offers(20000, 1e4, 0)]))
    assert server.json("evaluate", "m", "-", stdin=libsvm(offers(2000, 1e4, 1)))["log_loss"] < 0.58


def test_a_table_of_the_users_is_not_taken_for_that_of_units(server):
    server.call("CreateModel", model="m", spec={"kind": "KIND_FM"})
    server.call("CreateTable", model="m", table="units.features", spec={"width": 64})
    server.output("train", "m", "-", stdin=libsvm(offers(10, 1, 0)))
    assert (
        "overwrite your table" in server.run("fit", "m", "-", stdin=libsvm(offers(10, 1, 0))).stderr
    )


def test_a_graph_of_ones_own_takes_raw_columns_and_labels(server):
    nodes = [
        {"name": "x", "input": {"width": 2}},
        {"name": "y", "inputs": ["x"], "dense": {"units": 1}},
    ]
    server.call("CreateModel", model="m", spec={"graph": {"nodes": nodes, "output": "y"}})
    draw = random.Random(0)

    def batch(size):
        rows = [(draw.uniform(-1, 1), draw.uniform(-1000, 1000)) for _ in range(size)]
        matrix = {"values": [value for row in rows for value in row]}
        return {"inputs": [{"name": "x", "matrix": matrix}]}, [900 * a + 3 * b for a, b in rows]

    for _ in range(60):
        inputs, labels = batch(4096)
        server.call("Train", model="m", labels=labels, **inputs)
    inputs, labels = batch(100)
    assert server.call("Score", model="m", **inputs)["scores"] == pytest.approx(labels, abs=300)

    # The gradient of half the mean squared error, in the user's own units.
    labels[0] += 100
    weights, (score, *_) = (
        server.pull("m", "y_weight", 0),
        server.call("Score", model="m", **inputs)["scores"],
    )
    reply = server.call("Train", model="m", labels=labels, input_gradients=["x"], **inputs)
    expected = [(score - labels[0]) * weight / 100 for weight in weights]
    assert reply["input_gradients"][0]["matrix"]["values"][:2] == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    "spec",
    [
        ALS,
        GRADIENT,
        NEURAL,
        GRADIENT | {"optimizer": {"sgd": {}}},
        GRADIENT | {"task": "TASK_RANK"},
    ],
    ids=["als", "gradient", "neural", "sgd", "rank"],
)
def test_a_dry_run_has_the_loss_of_the_step(server, spec):
    server.call("CreateModel", model="m", spec=spec)
    for rows in (stars(3), stars(600, seed=1)):
        dry = train(server, "m", rows, dry_run=True)["loss"]
        assert train(server, "m", rows)["loss"] == pytest.approx(dry, rel=1e-5)


@pytest.mark.parametrize("keep_history", [True, False])
def test_a_new_item_whose_first_users_are_new_still_finds_its_place(server, orders, keep_history):
    spec = json.dumps({"factors": 5, "refit_growth": 0, "keep_history": keep_history})
    server.output("fit", "shop", orders, "--spec=-", stdin=spec)
    for user in [f"new{n}" for n in range(70)] + [f"u{n}" for n in range(0, 100, 5)]:
        server.call("Train", model="shop", users=ids(user), items=ids("launch"))
    similar = server.call("SimilarItems", model="shop", items=ids("launch"), k=5)["results"][0]
    assert similar["source"] == "SOURCE_LEARNED"
    assert {int(item) % 5 for item in similar["items"]} == {0}


@pytest.mark.parametrize("task", ["TASK_RANK", "TASK_RATE"])
def test_one_event_hardly_moves_rows_that_were_learned_elsewhere(server, task):
    server.call("CreateModel", model="m", spec=GRADIENT | {"task": task})
    rows = [
        {"table": table, "ids": ids(1, 2), "values": [0.1] * 8}
        for table in ("user_weight", "item_weight")
    ]
    server.call("Assign", model="m", rows=rows)
    train(server, "m", [(1, 1, 3), (1, 1, 1)])
    assert server.pull("m", "item_weight", 1) == pytest.approx([0.1] * 4, abs=1e-3)
    assert server.pull("m", "item_bias", 1) == pytest.approx([0], abs=2e-3)
