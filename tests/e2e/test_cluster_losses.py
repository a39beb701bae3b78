"""Each way in which Valkey can lose an acknowledged write, as docs/cluster.md lists them. A node
mends the loss or reports it, and never serves the old data."""

import contextlib
import shutil

import pytest
from counters import (
    ROWS,
    attempt,
    count,
    create_counters,
    insist,
    key_of,
    one_more,
    wait_until_applied,
)
from harness import RpcError, complaint, ids, wait_until
from proxy import Proxy
from valkey import replicated

NO_CACHE = "--max-memory=1K"
SHARDS = "factord:*:????????????????:*"


def state_of(node):
    return insist(node.model, "ps")["state"]


def check_damaged(node, version):
    """It serves nothing until it is restored, and then repeats no version up to `version`."""
    wait_until(lambda: state_of(node) == "MODEL_STATE_DAMAGED")
    for call in (lambda: count(node), lambda: node.call("Push", **one_more())):
        with pytest.raises(RpcError, match=r"data_loss.*restore a checkpoint"):
            insist(call)
    node.output("import", "ps", node.data.parent / "one.ckpt")
    assert int(node.model("ps")["version"]) > version
    assert set(node.pull("ps", "w", *ROWS)) == {1}


def begin(node, valkey):
    """Counts to 1, at version 3, and exports that."""
    create_counters(node)
    node.call("Push", **one_more())
    node.output("export", "ps", node.data.parent / "one.ckpt")
    wait_until_applied(node, valkey)


@pytest.mark.parametrize("lost", ["rows", "rows that the stream no longer has", "the stream"])
def test_a_replica_is_promoted_that_was_down_during_a_write(nodes, valkey_cluster, lost):
    (writer,) = nodes(1, "--store-allow-no-replica")
    begin(writer, valkey_cluster.servers[0])
    head = valkey_cluster.primary_of(key_of(writer, "head"))
    primary = (
        head
        if lost == "the stream"
        else next(p for p in valkey_cluster.primaries() if p is not head)
    )
    (replica,) = valkey_cluster.replicas_of(primary)
    with contextlib.ExitStack() as mending:
        mending.callback(valkey_cluster.wait_until_whole)
        replica.kill()
        try:
            assert insist(writer.call, "Push", **one_more())["version"] == "4"
            wait_until_applied(writer, head)
            writer.kill()  # So no node remembers the write.
            stream = key_of(writer, "stream")
            head.ask("DEL" if "no longer" in lost else "PERSIST", stream)
            primary.kill()
            mending.callback(primary.start)
        finally:
            replica.start()
        assert replica.ask("CLUSTER", "FAILOVER", "TAKEOVER") == "OK"

    (node,) = nodes(1)
    if lost != "rows":
        return check_damaged(node, 4)
    assert (state_of(node), count(node)) == ("MODEL_STATE_READY", 2)
    assert "mended from the stream" in node.log.read_text()


@pytest.mark.parametrize("first", ["a read", "a scan", "a write"])
@pytest.mark.parametrize("in_stream", [True, False])
def test_a_shard_is_lost_with_no_failover_to_show_it(nodes, alone, tmp_path, first, in_stream):
    """As when a primary dies just after a slot has moved to it, or has evicted keys."""
    store = alone.url()
    writer, reader = nodes(1, store=store) + nodes(1, NO_CACHE, store=store)
    begin(writer, alone)
    shard = alone.ask("KEYS", SHARDS).split()[0]
    alone.ask("COPY", shard, "older")
    for _ in range(20):  # More than the stream gives at once.
        writer.call("Push", **one_more())
    wait_until_applied(writer, alone)
    reader.restart()
    alone.ask("RENAME", "older", shard)
    if not in_stream:
        alone.ask("XTRIM", key_of(writer, "stream"), "MAXLEN", 19)

    if first == "a read":
        with contextlib.nullcontext() if in_stream else pytest.raises(RpcError, match="data_loss"):
            assert count(reader) == 21
    elif first == "a scan":
        result = writer.run("export", "ps", tmp_path / "ps.ckpt")
        assert result.returncode == 0 if in_stream else "has lost" in complaint(result)
    else:
        writer.call("Push", **one_more())
        wait_until_applied(writer, alone)
    wait_until(lambda: "lost writes" in reader.log.read_text() + writer.log.read_text())
    if not in_stream:
        return check_damaged(writer, 23)
    assert count(reader) == 21 + (first == "a write")


@pytest.mark.parametrize("left", ["the files of a second ago", "no files"])
def test_a_primary_comes_back_without_its_last_writes(nodes, alone, tmp_path, left):
    """As after a power cut with `appendfsync everysec`, or with --store-allow-no-aof."""
    store = alone.url()
    writer, reader = nodes(2, store=store)
    begin(writer, alone)
    files = alone.directory / "appendonlydir"
    shutil.copytree(files, tmp_path / "older")
    writer.call("SetAlias", alias="live", model="ps")
    assert count(reader, writer.call("Push", **one_more())["version"]) == 2
    reader.model("live")
    writer.kill()
    alone.kill()
    shutil.rmtree(files)
    if left != "no files":
        shutil.copytree(tmp_path / "older", files)
    alone.start()

    wait_until(lambda: "its stream has gone back" in reader.log.read_text())
    (fresh,) = nodes(1, store=store)
    wait_until(lambda: fresh.call("ListModels")["models"])
    assert fresh.model("live")["name"] == "ps"
    check_damaged(fresh, 4)


def test_a_replica_is_promoted_while_the_old_primary_still_takes_writes(nodes, tmp_path):
    with replicated(tmp_path, replicas=3) as (old, _, new, spare), Proxy(old) as endpoint:
        (node,) = nodes(1, store=endpoint.url)
        begin(node, old)
        new.ask("REPLICAOF", "NO", "ONE")
        spare.ask("REPLICAOF", "127.0.0.1", new.port)
        assert insist(node.call, "Push", **one_more())["version"] == "4"

        # Another node takes the new primary further, so its version alone shows nothing.
        wait_until(new.replicas_online)
        (other,) = nodes(1, store=f"valkey://{new.address}")
        for _ in range(2):
            insist(other.call, "Push", **one_more())
        endpoint.target = new
        check_damaged(other, 5)


def test_an_alias_that_was_lost_does_not_replace_one_that_was_set_since(nodes, tmp_path):
    with replicated(tmp_path, replicas=3) as (old, _, new, spare), Proxy(old) as endpoint:
        (node,) = nodes(1, store=endpoint.url)
        for model in ("first", "lost", "later"):
            node.call("CreateModel", model=model)
        node.call("SetAlias", alias="live", model="first")
        new.ask("REPLICAOF", "NO", "ONE")
        spare.ask("REPLICAOF", "127.0.0.1", new.port)
        insist(node.call, "SetAlias", alias="live", model="lost")
        assert node.model("live")["name"] == "lost"

        wait_until(new.replicas_online)
        (other,) = nodes(1, store=f"valkey://{new.address}")
        insist(other.call, "SetAlias", alias="live", model="later")
        endpoint.target = new
        wait_until(lambda: "has lost a change of aliases" in node.log.read_text())
        assert [insist(each.model, "live")["name"] for each in (node, other)] == ["later"] * 2


def test_a_loss_that_nothing_remembers_shows_only_to_a_client_that_names_its_version(
    nodes, alone, tmp_path
):
    (node,) = nodes(1, store=alone.url())
    begin(node, alone)
    files = alone.directory / "appendonlydir"
    shutil.copytree(files, tmp_path / "older")
    node.call("Push", **one_more())
    node.kill()
    alone.kill()
    shutil.rmtree(files)
    shutil.copytree(tmp_path / "older", files)
    alone.start()
    node.start()
    assert count(node) == 1
    with pytest.raises(RpcError, match="failed_precondition"):
        count(node, 4)


def test_a_deposed_primary_takes_no_node_back_and_leaves_nothing_in_its_cache(nodes, tmp_path):
    with replicated(tmp_path, replicas=2) as (real, _, deposed), Proxy(real) as endpoint:
        (writer,) = nodes(1, store=f"valkey://{real.address}")
        begin(writer, real)
        deposed.ask("REPLICAOF", "NO", "ONE")
        insist(writer.call, "Push", **one_more())
        insist(writer.call, "SetAlias", alias="live", model="ps")
        wait_until_applied(writer, real)
        (reader,) = nodes(1, "--store-max-lag=300", store=endpoint.url)

        endpoint.target = deposed
        wait_until(lambda: "writes are refused" in reader.log.read_text())
        assert attempt(count, reader) is None
        assert attempt(reader.model, "ps") is None
        with pytest.raises(RpcError, match="unavailable"):
            reader.call("Pull", model="live", keys=[{"table": "w", "ids": ids(1)}], min_version=5)

        endpoint.target = real
        assert insist(count, reader) == 2
        assert state_of(reader) == "MODEL_STATE_READY"
