"""At default flags, a write that Valkey's restart or failover could lose is not acknowledged."""

import contextlib
import subprocess

import pytest
from counters import attempt, count, create_counters, insist, key_of, one_more
from harness import RpcError, complaint, free_ports, tool, wait_until
from proxy import Proxy
from valkey import Valkey, replicated

NO_FILE = r"failed_precondition: writes are refused: .* set appendonly yes, .* --store-allow-no-aof"
NO_REPLICA = r"unavailable: writes are refused: .* has had replicas .* --store-allow-no-replica"


def wait_until_refusing(node):
    wait_until(lambda: "writes are refused" in node.log.read_text())


def check_refused(node, cause):
    """Each kind of write."""
    writes = [
        ("Push", one_more()),
        ("CreateModel", {"model": "other"}),
        ("SetAlias", {"alias": "live", "model": "ps"}),
        ("SaveCheckpoint", {"model": "ps", "name": "one"}),
        ("DeleteModel", {"model": "ps"}),
    ]
    for rpc, request in writes:
        with pytest.raises(RpcError, match=cause):
            node.call(rpc, **request)


def test_a_valkey_with_no_append_only_file_is_read_but_not_written(nodes, alone, ratings):
    store = alone.url()
    (node,) = nodes(1, store=store)
    create_counters(node)
    node.call("Push", **one_more())
    alone.ask("CONFIG", "SET", "appendonly", "no")
    wait_until_refusing(node)
    (late,) = nodes(1, store=store)
    check_refused(node, NO_FILE)
    check_refused(late, NO_FILE)
    assert "set appendonly yes" in complaint(node.run("fit", "films", ratings))
    assert node.call("ListJobs")["jobs"] == []
    assert [model["name"] for model in late.call("ListModels")["models"]] == ["ps"]
    assert count(late) == 1

    alone.ask("CONFIG", "SET", "appendonly", "yes")
    wait_until(lambda: "takes writes again" in node.log.read_text())
    assert node.call("Push", **one_more())["version"] == "4"


def test_no_append_only_file_is_accepted_by_its_own_flag_alone(nodes, alone):
    alone.ask("CONFIG", "SET", "appendonly", "no")
    (wary,) = nodes(1, "--store-allow-no-replica", "--store-min-replicas=0", store=alone.url())
    with pytest.raises(RpcError, match=NO_FILE):
        create_counters(wary)
    (node,) = nodes(1, "--store-allow-no-aof", store=alone.url())
    create_counters(node)
    assert count(node, node.call("Push", **one_more())["version"]) == 1


def test_a_valkey_that_is_killed_while_it_syncs_its_file_loses_nothing(nodes, alone, tmp_path):
    """With its default of `everysec`, Valkey answers writes meanwhile that are only in memory."""
    stalled, library = tmp_path / "stalled", tmp_path / "slow_disk.so"
    source = f"""
        #include <unistd.h>
        int fdatasync(int file) {{
          while (access("{stalled}", F_OK) == 0) usleep(1000);
          return fsync(file);
        }}"""
    build = [tool("cc"), "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(build, input=source, text=True, check=True)
    alone.kill()
    alone.command = ["env", f"LD_PRELOAD={library}", *alone.command, "--appendfsync", "everysec"]
    alone.start()
    store = alone.url()
    (node,) = nodes(1, "--store-lease=600", store=store)
    create_counters(node)

    stalled.touch()
    alone.ask("SET", "unsynced", 1)
    wait_until(lambda: "aof_pending_bio_fsync:1" in alone.ask("INFO", "persistence"))
    alone.ask("SET", "unsynced", 2)
    insist(node.call, "SetAlias", alias="live", model="ps")
    alone.kill()
    stalled.unlink()
    alone.start()
    (fresh,) = nodes(1, store=store)
    assert fresh.model("live")["name"] == "ps"


def test_a_replica_that_was_down_is_promoted_with_every_acknowledged_write(nodes, pair):
    primary, replica = pair
    store = f"valkey://{primary.address},{replica.address}"
    (node,) = nodes(1, store=store)
    create_counters(node)
    node.call("Push", **one_more())
    replica.kill()
    wait_until(lambda: not primary.replicas_online())

    # Neither a new process of the primary nor one of the node has ever seen the replica.
    node.kill()
    primary.kill()
    primary.start()
    node.start()
    check_refused(node, NO_REPLICA)
    assert count(node) == 1

    primary.kill()
    replica.start()
    replica.ask("REPLICAOF", "NO", "ONE")
    node.kill()
    node.start()
    check_refused(node, NO_REPLICA)
    primary.command += ["--replicaof", "127.0.0.1", str(replica.port)]
    primary.start()
    assert insist(node.call, "Push", **one_more())["version"] == "4"
    assert count(*nodes(1, store=store)) == 2


def test_with_two_replicas_writes_go_on_until_both_are_down(nodes, tmp_path):
    with replicated(tmp_path, replicas=2) as (primary, first, second):
        (node,) = nodes(1, store=primary.url())
        create_counters(node)
        first.kill()
        assert insist(node.call, "Push", **one_more())["version"] == "3"
        second.kill()
        wait_until_refusing(node)
        check_refused(node, NO_REPLICA)


def test_a_replica_that_joins_later_counts_until_it_is_retired(nodes, alone, tmp_path):
    store = f"valkey://{alone.address}"
    (node,) = nodes(1, store=store)
    create_counters(node)
    replica = Valkey(tmp_path / "replica", "--replicaof", "127.0.0.1", str(alone.port))
    try:
        wait_until(lambda: alone.ask("SMEMBERS", "factord:default:replicated") == "0-16383")
    finally:
        replica.kill()
    wait_until_refusing(node)
    with pytest.raises(RpcError, match=f"{NO_REPLICA}.* DEL factord:default:replicated"):
        node.call("Push", **one_more())

    alone.ask("DEL", "factord:default:replicated")
    assert insist(node.call, "Push", **one_more())["version"] == "3"
    node.restart()
    assert node.call("Push", **one_more())["version"] == "4"


def test_no_replica_is_accepted_by_its_own_flag_alone(nodes, pair):
    primary, replica = pair
    store = primary.url()
    (node,) = nodes(1, "--store-allow-no-replica", store=store)
    replica.kill()
    wait_until(lambda: not primary.replicas_online())
    (wary,) = nodes(1, "--store-allow-no-aof", "--store-min-replicas=0", store=store)
    with pytest.raises(RpcError, match=NO_REPLICA):
        create_counters(wary)
    assert insist(node.call, "CreateModel", model="ps", request_id="once")["version"] == "1"


def test_in_a_cluster_only_the_primaries_that_have_had_replicas_need_one(nodes, tmp_path):
    with contextlib.ExitStack() as running:
        ports, servers = free_ports(6), []
        for port, bus in zip(ports[:3], ports[3:], strict=True):
            settings = ["--cluster-enabled", "yes", "--cluster-port", str(bus)]
            servers.append(Valkey(tmp_path / str(port), *settings, port=port))
            running.callback(servers[-1].kill)
            servers[-1].ask("CLUSTER", "MEET", "127.0.0.1", ports[0], ports[3])
        primary, lone, replica = servers
        primary.ask("CLUSTER", "ADDSLOTSRANGE", 0, 999)
        lone.ask("CLUSTER", "ADDSLOTSRANGE", 1000, 16383)
        name = primary.ask("CLUSTER", "MYID")
        wait_until(lambda: replica.ask("CLUSTER", "REPLICATE", name) == "OK")
        wait_until(primary.replicas_online)
        wait_until(lambda: all("state:ok" in each.ask("CLUSTER", "INFO") for each in servers))

        (node,) = nodes(1, store=lone.url())
        create_counters(node)
        node.call("Push", **one_more())
        replica.kill()
        wait_until(lambda: not primary.replicas_online())
        node.restart()
        check_refused(node, f"unavailable: writes are refused: Valkey at {primary.address} has had")
        assert lone.ask("HMGET", key_of(node, "head"), "version", "pending") == "3"
        assert count(node) == 1


@pytest.mark.parametrize(
    ("rpc", "fields"), [("SetAlias", {"alias": "live"}), ("SaveCheckpoint", {"name": "one"})]
)
def test_a_repeat_is_acknowledged_only_once_a_replica_has_its_first_try(nodes, pair, rpc, fields):
    primary, replica = pair
    (node,) = nodes(1, store=primary.url())
    create_counters(node)
    request = fields | {"model": "ps", "request_id": "once"}
    reply = node.call(rpc, **request)

    # A node cannot tell whether the replica had the first try before it hung.
    replica.pause()
    assert attempt(node.call, rpc, **request) is None
    replica.resume()
    assert insist(node.call, rpc, **request) == reply


def test_a_node_starts_and_reads_while_a_write_waits_for_a_replica(nodes, pair, tmp_path):
    primary, replica = pair
    store = primary.url()
    (writer,) = nodes(1, "--store-min-replicas=1", store=store)
    create_counters(writer)
    writer.call("Push", **one_more())
    replica.pause()
    request = one_more()
    assert attempt(writer.call, "Push", **request) is None
    replica.kill()
    wait_until(lambda: not primary.replicas_online())
    assert primary.ask("HGET", key_of(writer, "head"), "pending") == "1"

    (fresh,) = nodes(1, "--store-min-replicas=1", store=store)
    assert count(fresh) == 1
    fresh.output("export", "ps", tmp_path / "ps.ckpt")
    replica.start()
    assert count(fresh, insist(fresh.call, "Push", **request)["version"]) == 2


def test_a_write_is_confirmed_wherever_the_end_of_valkeys_read_buffer_cuts_it(nodes, pair):
    """The buffer holds 16 to 20 KiB, and the shortest command has 33 bytes."""
    (node,) = nodes(1, store=pair[0].url())
    node.call("CreateModel", model="shop", spec={"kind": "KIND_MF"})
    for size in range(15_000, 21_000, 20):
        items = [{"id": f"{item}", "title": "x" * (size // 21)} for item in range(21)]
        items[0]["title"] += "x" * (size % 21)
        node.call("UpdateItems", model="shop", items=items)
    assert node.call("GetModel", model="shop")["model"]["version"] == "301"


@pytest.mark.parametrize("old_primary", ["becomes a replica", "stays a primary"])
def test_a_node_follows_a_switchover_behind_one_address(nodes, pair, tmp_path, old_primary):
    old, new = pair
    endpoint = Proxy(old)
    with contextlib.ExitStack() as running:
        running.enter_context(endpoint)
        (node,) = nodes(1, store=endpoint.url)
        create_counters(node)
        node.call("Push", **one_more())

        new.ask("REPLICAOF", "NO", "ONE")
        if old_primary == "becomes a replica":
            old.ask("REPLICAOF", "127.0.0.1", new.port)
            wait_until(lambda: "is a replica" in node.log.read_text())
        else:
            spare = Valkey(tmp_path / "spare", "--replicaof", "127.0.0.1", str(new.port))
            running.callback(spare.kill)
        endpoint.target = new
        assert insist(node.call, "Push", **one_more())["version"] == "4"
        assert count(*nodes(1, store=f"valkey://{new.address}")) == 2
