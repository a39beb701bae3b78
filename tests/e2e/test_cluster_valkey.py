"""What a node needs of Valkey, and a Valkey as a managed service runs it."""

import contextlib
import os
import re

import pytest
import secured
from counters import count, create_counters, insist, one_more, wait_until_applied
from harness import RpcError, complaint, free_ports, ids, run, wait_until
from manual import example
from valkey import Cluster, Valkey


@pytest.fixture
def single(tmp_path):
    """One Valkey server with a password, and the flag that gives it."""
    server = Valkey(tmp_path / "valkey", password="open sesame")
    (tmp_path / "password").write_text("open sesame\n")
    server.flag = f"--store-password-file={tmp_path / 'password'}"
    yield server
    server.kill()


def refusal(tmp_path, *flags):
    ports = ["--listen=127.0.0.1:0", "--http=127.0.0.1:0"]
    result = run("serve", *ports, f"--data={tmp_path / 'data'}", *flags)
    assert (result.returncode, result.stdout) == (1, "")
    return result.stderr


def test_a_single_server_needs_its_password_and_must_not_evict(single, nodes, tmp_path):
    store = f"--store={single.url()}"
    assert "--store-password-file" in refusal(tmp_path, store)
    (tmp_path / "wrong").write_text("guess\n")
    assert "WRONGPASS" in refusal(tmp_path, store, f"--store-password-file={tmp_path / 'wrong'}")
    single.ask("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
    assert "set it to noeviction" in refusal(tmp_path, store, single.flag)

    single.ask("CONFIG", "SET", "maxmemory-policy", "noeviction")
    node, neighbor = (nodes(1, single.flag, store=single.url())[0] for _ in range(2))
    create_counters(node)
    node.call("Push", **one_more())
    assert count(node) == 1
    assert neighbor.call("ListModels")["models"] == []  # It has another name.


def test_a_valkey_that_begins_to_evict_is_noticed(nodes, alone):
    (node,) = nodes(1, store=alone.url())
    create_counters(node)
    alone.ask("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
    wait_until(lambda: "may drop rows" in node.log.read_text())
    with pytest.raises(RpcError, match="set it to noeviction"):
        node.call("Push", **one_more())
    alone.ask("CONFIG", "SET", "maxmemory-policy", "noeviction")
    wait_until(lambda: "answer again" in node.log.read_text())
    assert node.call("Push", **one_more())["version"] == "3"


def test_a_full_valkey_refuses_new_rows_whole_and_still_deletes(nodes, alone):
    (node,) = nodes(1, store=alone.url())
    create_counters(node)
    node.call("Push", **one_more())
    alone.ask("CONFIG", "SET", "maxmemory", "1")
    with pytest.raises(RpcError, match=r"resource_exhausted.*maxmemory"):
        node.call("Push", **one_more())
    node.crash()
    wait_until_applied(node, alone)
    assert count(node) == 1
    node.call("DeleteRows", model="ps", keys=[{"table": "w", "ids": ids(1)}])
    node.call("DeleteModel", model="ps")


def test_a_valkey_that_only_the_stream_fills_takes_writes(nodes, alone):
    (node,) = nodes(1, store=alone.url())
    node.call("CreateModel", model="ps")
    node.call("CreateTable", model="ps", table="w", spec={"width": 1000})
    for _ in range(30):
        node.fill("ps", "w", 0, 250, 1000)  # 1 MB.
    wait_until_applied(node, alone)
    alone.ask("CONFIG", "SET", "maxmemory", "25mb")
    assert node.fill("ps", "w", 0, 250, 1000)["version"] == "33"


@pytest.mark.parametrize("setting", [("maxmemory", 1), ("min-replicas-to-write", 1)])
def test_reads_go_on_while_valkey_refuses_every_write(nodes, alone, tmp_path, setting):
    store = alone.url()
    (writer,) = nodes(1, store=store)
    create_counters(writer)
    writer.call("Push", **one_more())
    wait_until_applied(writer, alone)
    writer.call("Push", **one_more())
    writer.kill()
    alone.ask("CONFIG", "SET", *setting)
    (fresh,) = nodes(1, store=store)
    assert count(fresh, 4) == 2
    fresh.output("export", "ps", tmp_path / "ps.ckpt")


def test_scripts_go_by_their_hashes_and_are_sent_again_once_valkey_has_dropped_them(nodes, alone):
    (node,) = nodes(1, store=alone.url())
    create_counters(node)
    for number in range(60):
        node.call("Push", **one_more())
        if number == 30:
            alone.ask("SCRIPT", "FLUSH")
    calls = dict(re.findall(r"cmdstat_(eval\w*):calls=(\d+)", alone.ask("INFO", "commandstats")))
    assert int(calls["evalsha"]) > 3 * int(calls["eval"])
    assert count(node) == 60


def test_a_forgotten_user_leaves_the_files_of_every_server(nodes, pair, orders):
    (node,) = nodes(1, store=f"valkey://{pair[0].address},{pair[1].address}")
    for server in pair:
        server.ask("CONFIG", "SET", "rdbcompression", "no")  # So that a name would show.
        server.ask("CONFIG", "SET", "stream-node-max-bytes", 0)
    node.output("fit", "shop", orders, "--kind=mf", "--factors=2")
    node.call("Train", model="shop", users=ids("leaver", "stayer"), items=ids(1, 2))
    assert all(b"leaver" in server.files() for server in pair)
    node.call("Forget", model="shop", users=ids("leaver"))
    node.call(
        "Train", model="shop", users=ids("stayer"), items=ids(3)
    )  # Its neighbor in the stream.
    wait_until(lambda: not any(b"leaver" in server.files() for server in pair))
    assert all(b"stayer" in server.files() for server in pair)


def allow(servers, rules):
    for server in servers:
        assert server.ask("ACL", "SETUSER", "factord", "reset", *rules) == "OK"


@pytest.fixture
def acl(tmp_path):
    """The rules of the manual, and the flag that gives their password."""
    (tmp_path / "password").write_text("PASSWORD\n")
    rules = example("docs/cluster.md#access").split()[3:]
    return rules, f"--store-password-file={tmp_path / 'password'}"


def test_the_manual_has_the_least_acl_for_a_node(nodes, tmp_path, orders, acl):
    rules, flag = acl
    cluster = Cluster(tmp_path / "cluster")
    with contextlib.ExitStack() as running:
        running.callback(cluster.kill)
        allow(cluster.servers, rules)
        first, second = nodes(2, flag, store=f"valkey://factord@{cluster.servers[0].address}")
        for _ in range(2):
            first.output("fit", "shop", orders, "--kind=mf", "--factors=2")
        second.call("SetAlias", alias="live", model="shop", request_id="a")
        second.call("Train", model="live", users=ids("u1"), items=ids(7), request_id="b")
        second.output("checkpoint", "save", "shop", "one")
        second.output("checkpoint", "restore", "shop", "one")
        second.output("forget", "shop", "--user=u1")
        second.output("recommend", "live", "u2")
        second.call("ListJobs")
        second.call("DeleteModel", model="shop", purge=True, request_id="c")

        def used():
            stats = "".join(server.ask("INFO", "commandstats") for server in cluster.servers)
            return {f"+{name}" for name in re.findall(r"cmdstat_(\S+?):", stats)}

        # Only a slot that moves needs ASKING.
        wait_until(lambda: {rule for rule in rules if rule[0] == "+"} - used() == {"+asking"})
        assert [server.ask("ACL", "LOG") for server in cluster.servers] == [""] * 6
        for node in (first, second):
            node.stop()


def test_a_node_says_what_its_acl_lacks(nodes, alone, tmp_path, orders, acl):
    rules, flag = acl
    store = f"valkey://factord@{alone.address}"
    allow([alone], [*rules, "-info"])
    assert "'info' command; docs/cluster.md has the ACL" in refusal(
        tmp_path, f"--store={store}", flag
    )

    allow([alone], [*rules, "-bgrewriteaof"])
    (node,) = nodes(1, flag, store=store)
    node.output("fit", "shop", orders, "--kind=mf", "--factors=2")
    node.output("forget", "shop", "--user=u1")
    wait_until(lambda: "has forgotten stays in Valkey's files" in node.log.read_text())


class Tls:
    """Gives each server a port for TLS, with a certificate for `names`."""

    def __init__(self, directory, names):
        self.authority, self.ports = secured.Authority(directory), []
        self.certificate, self.key = self.authority.issue("valkey", names)
        self.trust = f"--store-ca={self.authority.certificate}"
        certificate, key = self.authority.issue("node")
        self.identity = [f"--store-cert={certificate}", f"--store-key={key}"]

    def settings(self):
        self.ports += free_ports(1)
        return [
            *("--tls-port", str(self.ports[-1]), "--tls-ca-cert-file", self.authority.certificate),
            *("--tls-cert-file", self.certificate, "--tls-key-file", self.key),
        ]


def test_tls_reaches_a_cluster_whose_certificate_has_only_the_name_in_the_url(nodes, tmp_path):
    tls = Tls(tmp_path / "ca", "DNS:localhost")
    cluster = Cluster(tmp_path / "cluster", more_settings=tls.settings)
    try:
        writer, reader = nodes(
            2, tls.trust, *tls.identity, store=f"rediss://localhost:{tls.ports[0]}"
        )
        create_counters(writer)
        writer.call("Push", **one_more())
        writer.call("CreateTable", model="ps", table="wide", spec={"width": 1000})
        version = writer.fill("ps", "wide", 0, 2000, 1000)["version"]
        wait_until_applied(writer, cluster.servers[0])
        keys = [{"table": "w", "ids": ids(1)}, {"table": "wide", "ids": ids(1999)}]
        narrow, wide = reader.call("Pull", model="ps", keys=keys, min_version=version)["rows"]
        assert (narrow["values"], wide["values"]) == ([1], [0] * 1000)
        for server in cluster.primaries():
            clients = server.ask("CLIENT", "LIST", "TYPE", "NORMAL").splitlines()
            assert sum(f":{server.port} fd=" in client for client in clients) == 1 < len(clients)
    finally:
        cluster.kill()


def test_tls_trusts_no_stranger_and_takes_up_new_files(nodes, tmp_path):
    tls, stranger = Tls(tmp_path / "ca", "IP:127.0.0.1"), Tls(tmp_path / "other", "IP:127.0.0.1")
    server = Valkey(tmp_path / "valkey", *tls.settings())
    place = f"127.0.0.1:{tls.ports[0]}"
    try:
        for url, flags, cause in [
            (f"valkeys://{place}", tls.identity, "is not trusted"),
            (f"valkeys://{place}", [stranger.trust, *tls.identity], "is not trusted"),
            (f"valkeys://localhost:{tls.ports[0]}", [tls.trust, *tls.identity], "for another host"),
            (f"valkeys://{place}", [f"--store-ca={tmp_path}/none"], "No such file"),
            (f"valkeys://{place}", [tls.trust, tls.identity[0], stranger.identity[1]], "mismatch"),
            (f"valkeys://{server.address}", [tls.trust], "the TLS handshake failed"),
            (f"valkeys://{place}", [tls.trust], "--store-cert"),
            (f"valkey://{place}", [], "begin the URL with valkeys://"),
            (f"valkey://{server.address}", [tls.trust], "need TLS"),
        ]:
            assert cause in refusal(tmp_path, f"--store={url}", *flags)

        (node,) = nodes(1, tls.trust, *tls.identity, store=f"valkeys://{place}")
        create_counters(node)
        server.kill()
        for name in ("ca.crt", "valkey.crt", "valkey.key", "node.crt", "node.key"):
            os.replace(stranger.authority.directory / name, tls.authority.directory / name)
        server.start()
        assert insist(node.call, "Push", **one_more())["version"] == "3"
    finally:
        server.kill()


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("127.0.0.1:1", "give valkey://HOST:PORT"),
        ("valkey", "give valkey://HOST:PORT"),
        ("valkey://", "is no HOST:PORT"),
        ("valkey://127.0.0.1:99999", "is no HOST:PORT"),
        ("valkey://127.0.0.1:1/a b", "what follows the slash"),
        ("valkey://127.0.0.1:1/0", "no database number"),
        ("valkey://me:secret@127.0.0.1:1", "use --store-password-file"),
        ("valkey://127.0.0.1:{port}", "cannot be reached: Connection refused"),
    ],
)
def test_a_bad_store_is_refused_with_its_cause(url, cause, tmp_path):
    said = refusal(tmp_path, f"--store={url.format(port=free_ports(1)[0])}")
    assert cause in said
    assert "secret" not in said


def test_flags_and_data_of_the_embedded_store_are_not_ignored(ps, valkey_cluster, tmp_path):
    store = f"--store={valkey_cluster.url()}"
    assert "--durability" in complaint(run("serve", store, "--durability=none"), 2)
    ps.stop()
    assert "the data directory has models" in refusal(tmp_path, store)
