"""Several nodes on one Valkey cluster, while nothing fails."""

import base64
import json
import random
import re
import signal
import struct
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import secured
from counters import key_of, wait_until_applied
from harness import RpcError, ids, wait_until
from proxy import SHARD_KEY, Proxy

SGD = {"learning_rate": 1, "sgd": {}}


def create_table(node, width=2, **spec):
    node.call("CreateModel", model="ps")
    node.call("CreateTable", model="ps", table="w", spec={"width": width, "optimizer": SGD} | spec)


def pull(node, keys, version=0, model="ps", table="w"):
    keys = [{"table": table, "ids": ids(*keys)}]
    return node.call("Pull", model=model, keys=keys, min_version=version)["rows"][0]


def name_of(node):
    return node.flags[0].rpartition("/")[2]


def test_three_nodes_serve_a_table_five_times_their_cache_with_the_embedded_answers(nodes, other):
    cache, width, users = 1 << 20, 64, 21_000
    assert users * width * 4 > 5 * cache
    cluster = nodes(3, f"--max-memory={cache}")
    chance = random.Random(1)

    def on_both(rpc, **request):
        ours = chance.choice(cluster).call(rpc, model="m", **request)
        theirs = other.call(rpc, model="m", **request)
        assert ours.get("loss") == theirs.get("loss")
        return ours["version"]

    spec = {"kind": "KIND_MF", "task": "TASK_RATE", "solver": "SOLVER_GRADIENT", "factors": width}
    on_both("CreateModel", spec=spec | {"optimizer": SGD})
    batches = [list(range(first, first + 3000)) for first in range(0, users, 3000)]
    for step, batch in enumerate(batches + [chance.sample(range(users), 500) for _ in range(9)]):
        items, labels = zip(*[(chance.randrange(50), chance.random()) for _ in batch], strict=True)
        version = on_both("Train", users=ids(*batch), items=ids(*items), labels=labels)
        asked = {"users": ids(*chance.sample(range(users), 300)), "items": ids(step)}
        expected = other.call("Score", model="m", **asked)
        for node in cluster:
            assert node.call("Score", model="m", min_version=version, **asked) == expected

    everyone = range(users + 10)
    expected = pull(other, everyone, model="m", table="user_weight")
    for node in cluster:
        assert pull(node, everyone, model="m", table="user_weight") == expected
        assert node.model("m")["tables"] == other.model("m")["tables"]
        assert 0 < node.metric("factord_cache_bytes") <= cache
        assert node.metric("factord_cache_reads_total", result="miss") > users / 2
    assert sum(node.metric("factord_model_writer") for node in cluster) == 1


def test_rows_and_links_lie_on_every_primary_and_go_with_their_model(nodes, valkey_cluster, orders):
    (node,) = nodes(1, "--store-lease=3")
    pattern = f"factord:{name_of(node)}:*"
    for _ in range(2):  # The second fit leaves garbage.
        node.output("fit", "shop", orders, "--factors=4")
    node.output("checkpoint", "save", "shop", "one")
    assert all(len(each.ask("KEYS", pattern).split()) > 100 for each in valkey_cluster.primaries())
    node.call("DeleteModel", model="shop", purge=True)

    def lasting_keys():
        keys = valkey_cluster.keys(pattern)
        lasts = (key for key in keys if valkey_cluster.servers[0].ask("TTL", key) == "-1")
        return len(keys) < 30 and sorted(key.split(":", 2)[2] for key in lasts)

    wait_until(lambda: lasting_keys() == ["jobs", "registry", "replicated"])


@pytest.mark.parametrize("kind", ["KIND_BLEND", "KIND_MF"])
def test_any_node_answers_as_the_writer_does(nodes, orders, kind):
    first, second, third = nodes(3)
    first.call("CreateModel", model="shop", spec={"kind": kind, "refit_growth": 0})
    second.output("fit", "shop", orders, "--factors=5")  # A stream that is forwarded.
    (job,) = third.call("ListJobs")["jobs"]
    assert third.call("CancelJob", id=job["id"])["job"]["state"] == "JOB_STATE_SUCCEEDED"
    second.call("SetAlias", alias="live", model="shop")
    asked = {"users": ids("u1", "u6", "new", "stranger"), "k": 100, "with_titles": True}
    writes = [
        ("UpdateItems", {"items": [{"id": "6", "title": "Six"}, {"id": "1", "available": False}]}),
        ("Train", {"users": ids("new", "new", "u1"), "items": ids("6", "novel", "2")}),
        ("Forget", {"items": ids(11)}),
        ("Forget", {"users": ids("u6")}),
    ]
    seen = []
    for rpc, request in writes:
        version = third.call(rpc, model="shop", **request)["version"]
        seen.append(first.call("Recommend", model="live", **asked))
        for node in (second, third):
            assert node.call("Recommend", model="live", min_version=version, **asked) == seen[-1]
    assert len({json.dumps(answer["results"]) for answer in seen}) == len(writes)
    (late,) = nodes(1)
    assert late.call("Recommend", model="live", **asked) == seen[-1]

    second.output("checkpoint", "save", "shop", "one")
    first.call("DeleteModel", model="shop")
    third.call("RestoreCheckpoint", model="shop", name="one", into="again")
    assert [model["name"] for model in second.call("ListModels")["models"]] == ["again"]
    assert second.call("Recommend", model="again", **asked)["results"] == seen[-1]["results"]


def test_workers_on_different_nodes_meet_in_one_round(nodes):
    cluster = nodes(3)
    cluster[0].call("CreateModel", model="ps", spec={"sync": {"workers": 3}})
    cluster[1].call("CreateTable", model="ps", table="w", spec={"width": 1, "optimizer": SGD})
    with ThreadPoolExecutor() as pool:
        pushes = [
            pool.submit(node.push, "ps", "w", 7, [-worker - 1], worker=worker, round=0)
            for worker, node in enumerate(cluster)
        ]
    (version,) = {push.result()["version"] for push in pushes}
    assert pull(cluster[2], [7], version)["values"] == [6]


def test_a_read_is_of_one_version_even_with_no_cache_and_during_writes(nodes, other, tmp_path):
    (writer,) = nodes(1)
    (reader,) = nodes(1, "--max-memory=40K")
    create_table(writer, 1)
    keys, done = range(200), threading.Event()

    def write():
        gradient = {"table": "w", "ids": ids(*keys), "values": [-1] * len(keys)}
        while not done.wait(0.002):
            writer.call("Push", model="ps", gradients=[gradient])

    filled = writer.fill("ps", "w", 1000, 5000, 1)["version"]
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write)
        try:
            for _ in range(30):
                pull(reader, range(1000, 2000), filled)  # Drives the others out.
                reply = reader.call("Pull", model="ps", keys=[{"table": "w", "ids": ids(*keys)}])
                assert set(reply["rows"][0]["values"]) == {int(reply["version"]) - 3}
            reader.output("export", "ps", tmp_path / "live.ckpt")
        finally:
            done.set()
        writing.result()
    other.output("import", "ps", tmp_path / "live.ckpt")
    (table,) = other.model("ps")["tables"]
    assert (set(other.pull("ps", "w", *keys)), table["rows"]) == ({int(table["steps"])}, "5200")


def test_a_gap_in_the_stream_drops_the_cache(nodes, valkey_cluster):
    writer, reader = nodes(2)
    create_table(writer, 1)
    assert pull(reader, [1], writer.push("ps", "w", 1, [-1])["version"])["values"] == [1]
    reader.process.send_signal(signal.SIGSTOP)
    writer.push("ps", "w", 1, [-1])
    wait_until_applied(writer, valkey_cluster.servers[0])
    stream = key_of(writer, "stream")
    assert 0 < int(valkey_cluster.servers[0].ask("TTL", stream)) <= 30
    valkey_cluster.servers[0].ask("DEL", stream)  # As it would be in that time.
    version = writer.push("ps", "w", 2, [-1])["version"]
    reader.process.send_signal(signal.SIGCONT)
    assert pull(reader, [1, 2], version)["values"] == [2, 1]


def test_a_model_moves_to_a_cluster_that_no_node_could_hold_it_in_and_back(nodes, shop, tmp_path):
    shop.call("UpdateItems", model="shop", items=[{"id": "6", "title": "Six"}])
    spec = {"width": 256, "optimizer": {"adam": {}}, "expire_seconds": 9999}
    shop.call("CreateTable", model="shop", table="w", spec=spec)
    values = struct.pack("<256000f", *range(256_000))
    rows = {"table": "w", "ids": ids(*range(1000)), "raw": base64.b64encode(values).decode()}
    shop.call("Push", model="shop", gradients=[rows])
    first, second = nodes(2, "--max-memory=2M")
    first.call("CreateModel", model="moved")
    shop.output("export", "shop", tmp_path / "out.ckpt")
    assert (tmp_path / "out.ckpt").stat().st_size > 3e6
    second.output("import", "moved", tmp_path / "out.ckpt")
    second.output("export", "moved", tmp_path / "back.ckpt")
    shop.output("import", "back", tmp_path / "back.ckpt")

    def after_a_step(server, model):
        server.call("Push", model=model, gradients=[rows])
        described = server.model(model)
        return (
            [described[field] for field in ("tables", "spec", "history_pairs", "described_items")],
            pull(server, range(0, 1000, 7), model=model),
            server.call("Recommend", model=model, users=ids("u1", "x"), with_titles=True)[
                "results"
            ],
        )

    assert after_a_step(shop, "shop") == after_a_step(second, "moved") == after_a_step(shop, "back")


def test_items_that_do_not_fit_a_node_fail_only_what_needs_them_all(nodes):
    (writer,) = nodes(1)
    writer.call("CreateModel", model="m", spec={"kind": "KIND_MF", "factors": 64})
    writer.fill("m", "item_weight", 0, 10_000, 64)
    (small,) = nodes(1, "--max-memory=1M")
    with pytest.raises(RpcError, match=r'resource_exhausted.*all of "item_weight".*--max-memory'):
        small.call("Recommend", model="m", users=ids(1))
    assert small.call("Score", model="m", users=ids(1), items=ids(1))["scores"] == [0]

    (larger,) = nodes(1, "--max-memory=4M")
    assert len(larger.call("Recommend", model="m", users=ids(1))["results"][0]["items"]) == 10
    version = writer.fill("m", "item_weight", 10_000, 10_000, 64)["version"]
    with pytest.raises(RpcError, match="resource_exhausted"):
        larger.call("Recommend", model="m", users=ids(1), min_version=version)
    assert larger.metric("factord_memory_bytes") < 4 << 20


def test_imports_that_two_nodes_forward_to_each_other_all_end(nodes, ps, tmp_path):
    ps.fill("ps", "w", 0, 20_000, 2)
    ps.output("export", "ps", tmp_path / "ps.ckpt")
    pair = nodes(2)
    for number in range(12):
        pair[number % 2].call("CreateModel", model=f"m{number}")
    with ThreadPoolExecutor(12) as pool:
        list(
            pool.map(
                lambda n: pair[1 - n % 2].output("import", f"m{n}", tmp_path / "ps.ckpt"), range(12)
            )
        )
    assert {model["tables"][0]["rows"] for model in pair[0].call("ListModels")["models"]} == {
        "20000"
    }


def test_a_forwarded_write_keeps_its_token_and_its_tls(nodes, tmp_path):
    tokens, authority = (
        secured.write_tokens(tmp_path / "tokens"),
        secured.Authority(tmp_path / "ca"),
    )
    certificate, key = authority.issue("server", "DNS:factord.shop.svc,IP:127.0.0.1")
    flags = [f"--tokens={tmp_path / 'tokens'}", f"--tls-cert={certificate}", f"--tls-key={key}"]
    writer, mutual = nodes(2, *flags, f"--tls-client-ca={authority.certificate}")
    stranger = secured.Authority(tmp_path / "stranger")
    (wary,) = nodes(1, *flags, f"--tls-peer-ca={stranger.certificate}")
    for node in (writer, mutual, wary):
        node.token, node.tls = tokens["admin"], authority.client_context(*authority.issue("client"))
    create_table(writer)
    mutual.token = tokens["write"]
    assert mutual.push("ps", "w", 1, [1, 1])["version"] == "3"
    with pytest.raises(RpcError, match="permission_denied"):
        mutual.call("DeleteModel", model="ps")
    with pytest.raises(RpcError, match=f"unavailable: the call went to node {writer.grpc}"):
        wary.push("ps", "w", 1, [1, 1])


@pytest.mark.parametrize("kind", ["mf", "neural_mf", "fm", "dcn"])
def test_a_score_with_nothing_cached_is_one_round_trip(nodes, alone, tmp_path, kind):
    rows = [f"u{n % 40},i{n % 37},{n % 2}\n" for n in range(900)]
    (tmp_path / "rows.csv").write_text("user,item,clicked\n" + "".join(rows))
    (writer,) = nodes(1, store=f"valkey://{alone.address}")
    columns = "--label=clicked" if kind in ("fm", "dcn") else "--columns=user,item,clicked"
    writer.output("fit", "m", tmp_path / "rows.csv", f"--kind={kind}", "--epochs=1", columns)
    asked = "user,item\n" + "".join(f"u{n},i{n}\n" for n in range(45))  # Some are unknown.
    command = ["predict", "m", "-"]

    with Proxy(alone) as proxy:
        (reader,) = nodes(1, store=proxy.url)
        reader.output(*command, stdin="user,item\nu0,i0\n")  # Its dense layers then stay loaded.
        wait_until(lambda: len(proxy.trips) > 100)  # And its start is over.
        proxy.trips.clear()
        assert reader.output(*command, stdin=asked) == writer.output(*command, stdin=asked)
        assert len([trip for trip in proxy.trips if re.search(SHARD_KEY, trip)]) == 1


@pytest.mark.parametrize("kind", ["blend", "dcn", "two_tower"])
def test_each_new_kind_learns_on_three_nodes_as_on_one_server(nodes, other, tmp_path, kind):
    def events(first, count):
        rows = [(n % 61, (n % 61 * 3 + n // 61) % 47, n) for n in range(first, first + count)]
        if kind == "dcn":
            return "user,item,clicked\n" + "".join(f"u{u},i{i},{i % 2}\n" for u, i, _ in rows)
        return "user,item,time\n" + "".join(f"u{u},i{i},{1_700_000_000 + t}\n" for u, i, t in rows)

    def scores(server, *flags):
        asked = "user,item\n" + "".join(f"u{n},i{n % 47}\n" for n in range(70))
        lines = server.output("predict", "m", "-", *flags, stdin=asked)
        return [float(number) for number in re.findall(r"-?\d+\.\d+(?:e-?\d+)?", lines)]

    cluster = nodes(3)
    (tmp_path / "spec.json").write_text('{"refit_growth": 0}' if kind == "blend" else "{}")
    flags = [f"--kind={kind}", f"--spec={tmp_path / 'spec.json'}", "--factors=8", "--epochs=2"]
    flags += {"blend": ["--wait-for-towers"], "dcn": ["--label=clicked"]}.get(kind, [])
    cluster[0].output("fit", "m", "-", *flags, stdin=events(0, 900))
    cluster[1].output("export", "m", tmp_path / "m.ckpt")
    other.output("import", "m", tmp_path / "m.ckpt")
    before = scores(other)
    for step, node in enumerate(cluster):
        for server in (node, other):
            server.output("train", "m", "-", stdin=events(900 + 50 * step, 50))

    version = f"--min-version={cluster[0].model('m')['version']}"
    assert len(before) > 50
    assert scores(other) != before
    for node in cluster + nodes(1):
        # A two_tower draws its negatives, and the two stores number the items differently.
        expected = scores(cluster[0] if kind == "two_tower" else other)
        assert scores(node, version) == pytest.approx(expected, rel=1e-3, abs=1e-4) != before
