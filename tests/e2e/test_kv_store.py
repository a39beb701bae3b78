import base64
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import RpcError, ids, wait_until

pytestmark = pytest.mark.conformance


def raw(*values):
    return base64.b64encode(struct.pack(f"<{len(values)}f", *values)).decode()


def test_assign_push_and_pull(ps):
    ps.call("Assign", model="ps", rows=[{"table": "w", "ids": ids(7), "values": [1, -2]}])
    ps.push("ps", "w", "7", [4, -0.4])
    reply = ps.call("Pull", model="ps", keys=[{"table": "w", "ids": ids(7, 8, 7)}])
    assert reply["version"] == "4"
    assert reply["rows"][0]["values"] == pytest.approx([0.6, -1.96, 0, 0, 0.6, -1.96])
    assert (reply["rows"][0]["width"], reply["rows"][0]["missing"]) == (2, [1])


def test_raw_bytes_go_both_ways(ps):
    ps.call("Assign", model="ps", rows=[{"table": "w", "ids": ids("é"), "raw": raw(1.5, -2)}])
    (rows,) = ps.call("Pull", model="ps", keys=[{"table": "w", "ids": ids("é")}], raw=True)["rows"]
    assert (rows["raw"], rows["values"]) == (raw(1.5, -2), [])


def test_a_changed_rate_is_used_by_the_next_step(ps):
    ps.call("UpdateTable", model="ps", table="w", lr_mult=2)
    ps.push("ps", "w", 1, [1, 0])
    ps.call("UpdateTable", model="ps", table="w", optimizer={"learning_rate": 1})
    ps.push("ps", "w", 1, [0, 1])
    assert ps.pull("ps", "w", 1) == pytest.approx([-0.2, -2])


def test_a_plain_models_optimizer_is_copied_into_its_tables(server):
    server.call("CreateModel", model="ps", spec={"optimizer": {"learning_rate": 3}})
    server.call("CreateTable", model="ps", table="w", spec={"width": 1})
    server.push("ps", "w", 1, [1])
    assert server.pull("ps", "w", 1) == [-3]


def test_a_request_sent_again_is_applied_once_whichever_way_it_comes(ps):
    first = ps.push("ps", "w", 1, [10, 0], request_id="r1")
    ps.push("ps", "w", 2, [1, 1])
    again = """{"request_id": "r1", "model": "ps",
                "gradients": [{"table": "w", "ids": {"ints": [1]}, "values": [10, 0]}]}"""
    assert ps.json("call", "Push", again) == first
    with pytest.raises(RpcError, match=r"400 invalid_argument: request_id .r1. was used"):
        ps.push("ps", "w", 1, [20, 0], request_id="r1")
    assert ps.pull("ps", "w", 1) == [-1, 0]


def test_concurrent_pushes_each_get_a_version_and_none_is_lost(ps):
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: ps.push("ps", "w", 1, [10, 0]), range(200)))
    assert sorted(int(reply["version"]) for reply in replies) == list(range(3, 203))
    assert ps.pull("ps", "w", 1) == [-200, 0]


def test_a_push_reaches_a_model_that_is_serving(server):
    spec = {"kind": "KIND_MF", "optimizer": {"learning_rate": 1, "sgd": {}}}
    server.call("CreateModel", model="m", spec=spec)
    server.push("m", "item_bias", "a", [-2])
    assert server.json("score", "m", "ann", "a", "b")["scores"] == [2, 0]


def test_a_32_mb_request_and_reply_pass_through_the_command_line(server):
    server.call("CreateModel", model="ps")
    server.call("CreateTable", model="ps", table="w", spec={"width": 8192})
    matrix = base64.b64encode(struct.pack("<f", 1.5) * 8192 * 1000).decode()
    keys = f'"table": "w", "ids": {{"ints": {list(range(1000))}}}'
    server.output(
        "call", "Assign", "-", stdin=f'{{"model": "ps", "rows": [{{{keys}, "raw": "{matrix}"}}]}}'
    )
    reply = server.json("call", "Pull", f'{{"model": "ps", "keys": [{{{keys}}}], "raw": true}}')
    assert reply["rows"][0]["raw"] == matrix


def full(value):
    """A 4 by 4 array of it, as the entry of a request."""
    return {"table": "w", "ids": ids(0, 1, 2, 3), "values": [value] * 16}


def test_the_cases_of_mxnets_local_store(server):
    server.call("CreateModel", model="ps")
    server.call("CreateTable", model="ps", table="w", spec={"width": 4})

    def after(rpc, field, *values):
        server.call(rpc, model="ps", **{field: [full(value) for value in values]})
        return set(server.pull("ps", "w", 0, 1, 2, 3))

    assert after("Assign", "rows", 4) == {4}
    assert after("Push", "gradients", 1) == {1}
    assert after("Push", "gradients", 1, 1, 1, 1) == {4}
    assert after("Push", "gradients", 2, 2, 2, 2) == {8}

    adding = {"learning_rate": 1, "rescale_grad": -1}
    server.call("UpdateTable", model="ps", table="w", optimizer=adding)
    after("Assign", "rows", 0)
    assert [after("Push", "gradients", 1, 1, 1, 1) for _ in range(4)] == [{4}, {8}, {12}, {16}]

    after("Assign", "rows", 1)
    assert server.pull("ps", "w", 3, 9, 3) == [1] * 4 + [0] * 4 + [1] * 4


def test_a_pull_before_its_table_exists_is_an_error_and_then_gives_initial_values(ps):
    with pytest.raises(RpcError, match='not_found: there is no table "v"'):
        ps.pull("ps", "v", 1)
    ps.call("CreateTable", model="ps", table="v", spec={"width": 1, "initializer": {"constant": 3}})
    assert ps.pull("ps", "v", 1) == [3]


def test_push_pull_reads_what_it_has_pushed_or_the_keys_given(ps):
    gradients = [{"table": "w", "ids": ids(7, 7), "values": [10, 0, 10, 0]}]
    reply = ps.call("PushPull", model="ps", gradients=gradients, request_id="r")
    assert (reply["version"], reply["rows_version"]) == ("3", "3")
    assert reply["rows"][0]["values"] == [-2, 0, -2, 0]

    keys = [{"table": "w", "ids": ids(8, 7)}]
    (rows,) = ps.call("PushPull", model="ps", gradients=gradients, keys=keys)["rows"]
    assert (rows["values"], rows["missing"]) == ([0, 0, -4, 0], [0])

    again = ps.call("PushPull", model="ps", gradients=gradients, request_id="r")
    assert (again["version"], again["rows_version"]) == ("3", "4")
    with pytest.raises(RpcError, match="not_found"):
        ps.call("PushPull", model="ps", gradients=gradients, keys=[{"table": "typo"}])
    assert ps.pull("ps", "w", 7) == [-4, 0]


def test_a_deleted_row_loses_its_state_and_stays_deleted(ps):
    spec = {"width": 1, "optimizer": {"learning_rate": 1, "sgd": {"momentum": 0.5}}}
    ps.call("CreateTable", model="ps", table="v", spec=spec)
    for key in ("ann", "bo"):
        ps.push("ps", "v", key, [8])
    keys = [{"table": "v", "ids": ids("ann", "ann", "nobody")}]
    with pytest.raises(RpcError, match="not_found"):
        ps.call("DeleteRows", model="ps", keys=[*keys, {"table": "typo"}])
    assert ps.pull("ps", "v", "ann") == [-8]

    with pytest.raises(RpcError, match="1048577 ids, and the limit is 1048576"):
        ps.call("DeleteRows", model="ps", keys=[{"table": "v", "ids": ids(*[0] * (2**20 + 1))}])

    ps.call("DeleteRows", model="ps", keys=keys)
    ps.crash()
    assert ps.call("Pull", model="ps", keys=keys)["rows"][0]["missing"] == [0, 1, 2]
    assert ps.model("ps")["tables"][0]["rows"] == "1"
    ps.push("ps", "v", "ann", [1])
    assert ps.pull("ps", "v", "ann", "bo") == [-1, -8]


@pytest.mark.flags("--max-memory=1M")
@pytest.mark.embedded
def test_at_the_memory_limit_deleted_rows_make_room_for_new_ones(ps):
    ps.call("CreateTable", model="ps", table="v", spec={"width": 1000})
    ps.fill("ps", "v", 0, 200, 1000)
    with pytest.raises(RpcError, match="resource_exhausted"):
        ps.fill("ps", "v", 200, 150, 1000)
    ps.call("DeleteRows", model="ps", keys=[{"table": "v", "ids": ids(*range(150))}])
    ps.fill("ps", "v", 200, 150, 1000)
    assert ps.model("ps")["tables"][0]["rows"] == "200"


def test_rows_expire_by_a_logged_delete(ps):
    ps.push("ps", "w", 1, [1, 1])
    version = int(ps.call("UpdateTable", model="ps", table="w", expire_seconds=1)["version"])
    wait_until(lambda: ps.pull("ps", "w", 1) == [0, 0])
    assert ps.call("UpdateTable", model="ps", table="w", expire_seconds=0) == {
        "version": str(version + 2)
    }
    ps.crash()
    assert ps.pull("ps", "w", 1) == [0, 0]


def test_a_push_is_aborted_if_the_model_has_been_replaced_since_its_base(ps, ratings):
    def refused(base):
        with pytest.raises(RpcError, match=r"aborted: .* has been replaced since"):
            ps.push("ps", "w", 1, [1, 1], base_version=base)

    ps.output("checkpoint", "save", "ps", "c")
    ps.push("ps", "w", 1, [1, 1])
    ps.crash()
    base = ps.push("ps", "w", 1, [1, 1], base_version=2)["version"]
    refused(int(base) + 1)

    restored = ps.call("RestoreCheckpoint", model="ps", name="c")["version"]
    refused(base)
    ps.crash()
    refused(base)
    ps.push("ps", "w", 1, [10, 0], base_version=restored)
    ps.output("fit", "ps", ratings, "--epochs=1")
    refused(restored)
    assert ps.pull("ps", "w", 1) == [-1, 0]


def test_a_graph_attached_to_plain_tables_serves_them_and_learns(ps):
    for table, key, values in (("user_weight", 1, [1, 2]), ("item_weight", "a", [0.5, 1])):
        ps.call("CreateTable", model="ps", table=table, spec={"width": 2})
        ps.push("ps", table, key, values)
    with pytest.raises(RpcError, match='"item_weight" has width 2, and the graph needs 3'):
        ps.call("UpdateModel", model="ps", spec={"kind": "KIND_MF", "factors": 3})
    ps.call(
        "UpdateModel",
        model="ps",
        spec={"kind": "KIND_MF", "task": "TASK_RATE", "solver": "SOLVER_GRADIENT"},
    )
    ps.crash()
    pair = {"model": "ps", "users": ids(1), "items": ids("a")}
    assert ps.call("Score", **pair)["scores"] == [2.5]

    ps.call("Train", **pair, labels=[2.5])  # Its mean is no reason to move.
    assert ps.call("Score", **pair)["scores"] == pytest.approx([2.5], abs=0.01)
    ps.call("Train", **pair, labels=[2.75])
    assert 2 < ps.pull("ps", "user_weight", 1)[1] < 2.02  # Its rows were learned elsewhere.
    ps.call("Train", model="ps", users=ids("new"), items=ids("new"), labels=[3])
    assert 0 not in ps.pull("ps", "user_weight", "new")
    assert "adagrad" in ps.model("ps")["tables"][1]["spec"]["optimizer"]
    with pytest.raises(RpcError, match="only a Fit"):
        ps.call("UpdateModel", model="ps", spec={"kind": "KIND_NEURAL_MF"})


def test_an_unknown_id_scores_as_zeros_whatever_its_tables_initial_rows(ps):
    spec = {"width": 1, "initializer": {"constant": 3}}
    ps.call("CreateTable", model="ps", table="user_bias", spec=spec)
    ps.call("UpdateModel", model="ps", spec={"kind": "KIND_MF"})
    assert ps.json("score", "ps", "nobody", "nothing")["scores"] == [0]
