import pytest
from harness import RpcError, complaint, flip_byte, ids

pytestmark = pytest.mark.conformance


def names(server, model):
    checkpoints = server.json("checkpoint", "list", model)["checkpoints"]
    return [entry["name"] for entry in checkpoints if not entry["automatic"]]


def test_a_rollback_restores_the_rows_and_raises_the_version(ps):
    ps.push("ps", "w", 1, [10, 0])
    assert ps.json("checkpoint", "save", "ps", "friday")["version"] == "3"
    ps.push("ps", "w", 1, [10, 0])
    ps.push("ps", "w", 2, [10, 0])
    assert ps.json("checkpoint", "restore", "ps", "friday")["version"] == "6"
    assert ps.pull("ps", "w", 1, 2) == [-1, 0, 0, 0]


def test_a_rollback_keeps_the_live_placement_and_a_fork_takes_the_default(server, ratings):
    server.output("fit", "m", ratings, "--kind", "neural_mf", "--place", "dense=cpu:1")
    server.output("checkpoint", "save", "m", "c")
    scores = server.json("score", "m", "u1", 1, 2)["scores"]
    server.output("fit", "m", ratings, "--kind", "mf", "--place", "dense=cpu:2")

    server.output("checkpoint", "restore", "m", "c")
    server.output("checkpoint", "restore", "m", "c", "--into", "fork")
    assert "cpu:0 -> cpu:2" in server.output("models", "m")
    assert "->" not in server.output("models", "fork")
    for model in ("m", "fork"):
        assert server.json("score", model, "u1", 1, 2)["scores"] == scores
        assert server.json("models", model)["model"]["history_pairs"] == "400"


def test_nothing_is_overwritten_by_a_save_or_a_fork(ps):
    ps.call("CreateModel", model="other")
    ps.output("checkpoint", "save", "ps", "c")
    assert "already" in complaint(ps.run("checkpoint", "save", "ps", "c"))
    assert "already" in complaint(ps.run("checkpoint", "restore", "ps", "c", "--into", "other"))


def test_checkpoints_outlive_their_model_unless_it_is_purged(ps):
    for name in ("b", "a", "c"):
        ps.output("checkpoint", "save", "ps", name)
    ps.output("checkpoint", "delete", "ps", "c")
    assert ps.push("ps", "w", 1, [1, 1])["version"] == "3"
    ps.call("DeleteModel", model="ps")
    assert names(ps, "ps") == ["a", "b"]
    assert ps.json("checkpoint", "restore", "ps", "a")["version"] == "4"
    assert ps.pull("ps", "w", 1) == [0, 0]
    ps.call("DeleteModel", model="ps", purge=True)
    assert "no model" in complaint(ps.run("checkpoint", "list", "ps"))


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda file: flip_byte(file, -60), r"500 data_loss: .*c.ckpt is damaged at byte \d+"),
        (lambda file: file.write_bytes(file.read_bytes()[:-1]), "the file is cut short"),
        (lambda file: file.unlink(), 'has no checkpoint "c"'),
    ],
)
@pytest.mark.embedded
def test_a_damaged_checkpoint_leaves_the_live_model_alone(ps, damage, cause, in_place):
    ps.output("checkpoint", "save", "ps", "c")
    ps.push("ps", "w", 1, [10, 0])
    damage(ps.data / "checkpoints/ps/c.ckpt")
    with pytest.raises(RpcError, match=cause):
        ps.call("RestoreCheckpoint", model="ps", name="c", in_place=in_place)
    assert ps.pull("ps", "w", 1) == [-1, 0]
    assert ps.model("ps")["version"] == "3"


@pytest.mark.embedded
def test_the_list_shows_a_checkpoint_that_cannot_be_read(ps):
    ps.output("checkpoint", "save", "ps", "c")
    (ps.data / "checkpoints/ps/c.ckpt").write_bytes(b"")
    assert "is damaged" in ps.output("checkpoint", "list", "ps")


@pytest.mark.parametrize("flags", [[], ["--in-place"]])
def test_a_restored_table_answers_to_its_settings(ps, flags):
    ps.push("ps", "w", 1, [1, 0])
    ps.output("checkpoint", "save", "ps", "c")
    ps.push("ps", "w", 1, [1, 0])
    ps.output("checkpoint", "restore", "ps", "c", *flags)
    ps.call("UpdateTable", model="ps", table="w", lr_mult=2)
    ps.push("ps", "w", 1, [0, 1])
    assert ps.pull("ps", "w", 1) == pytest.approx([-0.1, -0.2])


def test_an_alias_promotes_and_rolls_back_and_reads_name_the_model(server, ratings):
    for model in ("old", "new"):
        server.output("fit", model, ratings)
    pair = {"model": "live", "users": ids("u1"), "items": ids(1)}
    for model in ("old", "new", "old"):
        server.call("SetAlias", alias="live", model=model)
        server.crash()
        assert server.call("Score", **pair)["model"] == model
        assert server.model("live")["aliases"] == ["live"]

    with pytest.raises(RpcError, match='Forget accept; name its model, "old"'):
        server.call("DeleteModel", model="live")
    with pytest.raises(RpcError, match='"live" is an alias of model "old"'):
        server.call("CreateModel", model="live")
    with pytest.raises(RpcError, match='"new" is a model'):
        server.call("SetAlias", alias="new", model="old")
    server.call("DeleteModel", model="old")
    server.call("CreateModel", model="old")
    with pytest.raises(RpcError, match='there is no model "live"'):
        server.call("Score", **pair)
