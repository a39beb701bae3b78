"""What is forgotten leaves the model, and then its files."""

import pytest
from harness import RpcError, ids, wait_until

pytestmark = pytest.mark.conformance


def holders(server, text):
    """The files that hold the text, but for named checkpoints."""
    found = []
    for path in (server.data / "models").rglob("*"):
        try:
            if path.is_file() and text.encode() in path.read_bytes():
                found.append(path.name)
        except FileNotFoundError:
            return holders(server, text)
    return found


def known(server, user, item, model="shop"):
    return server.call("Score", model=model, users=ids(user), items=ids(item))["sources"] == [
        "SOURCE_LEARNED"
    ]


@pytest.fixture
def shop(shop, store):  # Before pytest 9, only naming the store here runs the tests with each.
    """With a secret user and a secret item, in a checkpoint and in the log."""
    shop.call("SaveCheckpoint", model="shop", name="before")
    events = {"users": ids("secret-user", "u1"), "items": ids("1", "secret-item")}
    shop.call("Train", model="shop", **events)
    shop.output("fit", "shop", "--epochs=2")
    shop.call("Train", model="shop", users=ids("secret-user"), items=ids("fresh"))
    shop.call("UpdateItems", model="shop", items=[{"id": "secret-item", "title": "secret-title"}])
    shop.call("SaveCheckpoint", model="shop", name="after")
    return shop


@pytest.mark.embedded
@pytest.mark.parametrize("ending", ["wait", "crash", "restart"])
def test_a_user_leaves_the_rows_the_history_and_the_files(shop, ending):
    assert holders(shop, "secret-user")
    request = {"model": "shop", "users": ids("secret-user", "nobody"), "request_id": "r"}
    reply = shop.call("Forget", **request)
    assert (reply["pairs"], reply["checkpoints"]) == ("2", ["after"])
    if ending != "wait":
        getattr(shop, ending)()
    wait_until(lambda: not holders(shop, "secret-user"))
    assert shop.call("Forget", **request) == reply | {"pairs": "0", "rows": "0"}
    shop.output("fit", "shop", "--epochs=1")
    assert not known(shop, "secret-user", "1")

    shop.call("RestoreCheckpoint", model="shop", name="after")
    assert not known(shop, "secret-user", "1")
    assert not holders(shop, "secret-user")
    shop.output("checkpoint", "restore", "shop", "after", "--with-forgotten")
    assert known(shop, "secret-user", "1")


def test_an_item_goes_with_its_pairs_and_its_details(shop):
    reply = shop.call("Forget", model="shop", items=ids("secret-item"))
    assert (reply["pairs"], reply["checkpoints"]) == ("1", ["after"])
    assert "secret-item" not in shop.output("recommend", "shop", "u6", "stranger", "-k", 200)
    wait_until(lambda: not holders(shop, "secret-item") + holders(shop, "secret-title"))


def test_a_pair_goes_and_its_item_is_eligible_again(shop):
    reply = shop.call("Forget", model="shop", users=ids("u1"), items=ids("secret-item"))
    assert (reply["pairs"], reply["checkpoints"]) == ("1", ["after"])
    assert "secret-item" in shop.output("recommend", "shop", "u1", "-k", 200)
    assert (
        shop.call("Forget", model="shop", users=ids("u2"), items=ids("secret-item"))["checkpoints"]
        == []
    )


@pytest.mark.parametrize("whom", [{}, {"items": ids("launch")}], ids=["user", "pair"])
def test_a_new_item_loses_what_a_forgotten_event_taught_it(server, ratings, whom):
    server.output("fit", "m", ratings, "--task=rate", "--factors=2")
    server.call("Train", model="m", users=ids("u1"), items=ids("launch"), labels=[1])
    before = server.pull("m", "item_bias", "launch")
    server.call("Train", model="m", users=ids("fan"), items=ids("launch"), labels=[5])
    server.call("Forget", model="m", users=ids("fan"), **whom)
    assert server.pull("m", "item_bias", "launch") == pytest.approx(before, abs=0.02)
    server.call("Forget", model="m", users=ids("u1"), **whom)
    assert not known(server, "u2", "launch", model="m")


def test_an_fm_forgets_its_features_and_the_history_of_the_mf_that_it_was(server, ratings):
    rows = ratings.read_text() + "secret-user,secret-item,5\nu1,secret-item,1\n"
    server.output("fit", "m", "-", "--task=rate", "--epochs=1", stdin=rows)
    server.output("fit", "m", "-", "--kind=fm", "--epochs=1", "--force", stdin=rows)
    server.call("SaveCheckpoint", model="m", name="saved")
    for whom in ({"users": ids("secret-user", "x" * 256)}, {"items": ids("secret-item")}):
        reply = server.call("Forget", model="m", **whom)
        assert (reply["pairs"], reply["rows"], reply["checkpoints"]) == ("1", "2", ["saved"])
    wait_until(lambda: not holders(server, "secret-"))

    server.call("RestoreCheckpoint", model="m", name="saved")
    assert "learned" not in server.output("score", "m", "secret-user", 1)
    assert "learned" not in server.output("score", "m", "u1", "secret-item")
    assert server.model("m")["history_pairs"] == "400"


def test_a_forget_reaches_a_fit_that_makes_an_fm(server, ratings):
    server.output("fit", "m", ratings, "--task=rate", "--epochs=1")
    ahead = server.json("fit", "other", ratings, "--kind=neural_mf", "--epochs=10000", "--detach")
    job = server.json("fit", "m", ratings, "--kind=fm", "--epochs=1", "--force", "--detach")
    server.call("Forget", model="m", users=ids("u1"))
    server.call("CancelJob", id=ahead["id"])
    wait_until(lambda: server.call("GetJob", id=job["id"])["job"]["state"] == "JOB_STATE_SUCCEEDED")
    assert "learned" not in server.output("score", "m", "u1", 1)
    assert "learned" in server.output("score", "m", "u2", 1)


@pytest.mark.parametrize("way", ["rollback", "in_place", "fork", "import", "deleted", "recreated"])
def test_no_way_of_restoring_brings_back_what_was_forgotten(shop, tmp_path, way):
    shop.output("export", "shop", tmp_path / "backup.ckpt")
    pairs = int(shop.model("shop")["history_pairs"])
    if way == "recreated":
        shop.call("DeleteModel", model="shop")
        shop.call("CreateModel", model="shop", spec={"kind": "KIND_MF"})
    shop.call("Forget", model="shop", users=ids("secret-user"))
    shop.call("Forget", model="shop", items=ids("secret-item"))
    shop.call("Forget", model="shop", users=ids("u0"), items=ids(0))
    if way == "deleted":
        shop.call("DeleteModel", model="shop")
    shop.crash()

    model = "fork" if way == "fork" else "shop"
    if way == "import":
        shop.output("import", "shop", tmp_path / "backup.ckpt")
    else:
        how = {"in_place": way == "in_place", "into": model}
        shop.call("RestoreCheckpoint", model="shop", name="after", **how)
    described = shop.model(model)
    assert (int(described["history_pairs"]), described["described_items"]) == (pairs - 4, "0")
    assert not known(shop, "secret-user", "1", model)
    assert not known(shop, "u1", "secret-item", model)
    assert known(shop, "u0", "0", model)


def test_one_who_comes_back_is_in_the_later_checkpoints(shop):
    forget = {"model": "shop", "users": ids("secret-user"), "request_id": "r"}
    shop.call("Forget", **forget)
    shop.call("Train", model="shop", users=ids("secret-user"), items=ids("1"))
    shop.call("SaveCheckpoint", model="shop", name="later")
    shop.call("Forget", **forget)
    shop.call("Forget", model="shop", users=ids("u9"))
    shop.call("RestoreCheckpoint", model="shop", name="later")
    assert known(shop, "secret-user", "1")
    assert not known(shop, "u9", "1")


@pytest.mark.embedded
def test_the_hashes_name_nobody_and_go_with_the_last_older_checkpoint(shop):
    for user in ("secret-user", "u1", "u2"):
        shop.call("Forget", model="shop", users=ids(user))
    lists = list((shop.data / "checkpoints/shop").glob("*.forgotten"))
    assert 1 <= len(lists) <= 2
    assert not any(b"secret-user" in path.read_bytes() for path in lists)

    for name in ("before", "after"):
        shop.call("DeleteCheckpoint", model="shop", name=name)
    wait_until(lambda: not list((shop.data / "checkpoints/shop").iterdir()))


def test_plain_tables_are_sent_to_delete_rows(ps):
    with pytest.raises(RpcError, match="DeleteRows"):
        ps.call("Forget", model="ps", users=ids(1))
