import pickle
import re
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import pytest
from harness import SERVICES, wait_until

import factord
from factord import v1


def test_there_is_a_method_for_every_rpc():
    assert len(SERVICES) > 25
    for rpc in SERVICES:
        assert callable(getattr(factord.Client, re.sub("(?<!^)(?=[A-Z])", "_", rpc).lower()))


def test_rows_go_in_and_out_as_arrays(table):
    table.assign("ps", {"w": ([7, "é"], np.array([[1, 2], [3, 4]], dtype=np.float64, order="F"))})
    pushed = table.push("ps", [("w", 7, [1, 1]), ("w", np.array([7]), [[1, 0]])])
    pulled = table.pull("ps", {"w": ["é", 8, "7"]})
    assert pulled["w"].tolist() == [[3, 4], [0, 0], [-1, 1]]
    assert (pulled["w"].dtype, pulled["w"].flags.writeable) == (np.float32, True)
    assert (pulled.missing["w"].tolist(), pulled.version) == ([1], pushed.version)
    assert table.pull("ps", {"w": []})["w"].shape == (0, 2)

    table.update_table("ps", "w", lr_mult=np.float32(2), merger="mean")
    _, pulled = table.push_pull("ps", {"w": ([8], [[1, 2]])}, base_version=pulled.version)
    assert pulled["w"].tolist() == [[-2, -4]]
    table.delete_rows("ps", {"w": [8, "é"]})
    assert [(r.ids.tolist(), r.values.tolist()) for r in table.pull_all("ps", "w")] == [
        ([7], [[-1, 1]])
    ]


def test_no_id_passes_through_a_float(table):
    ids = [2**24, 2**24 + 1, 2**53, 2**53 + 1, -(2**63), 2**63, "042", "a\0"]
    table.assign("ps", {"w": (ids, np.arange(16).reshape(8, 2))})
    found = {
        id: row[0] for chunk in table.pull_all("ps", "w") for id, row in zip(*chunk, strict=True)
    }
    assert found == {str(id) if id == 2**63 else id: 2 * i for i, id in enumerate(ids)}
    unsigned = np.array([2**53 + 1, 2**63], dtype=np.uint64)
    assert table.pull("ps", {"w": unsigned})["w"][:, 0].tolist() == [6, 10]
    for wrong in ([1.0], np.array([1.0]), [True], [None], [[1, 2]]):
        with pytest.raises(factord.InvalidArgument, match="id"):
            table.pull("ps", {"w": wrong})


def test_a_32_mb_request_and_reply_pass_and_a_larger_one_is_told_its_size(table):
    table.create_table("ps", "big", 8192)
    rows = np.random.default_rng(0).random((1000, 8192), dtype=np.float32)
    table.assign("ps", {"big": (range(1000), rows)})
    assert np.array_equal(table.pull("ps", {"big": range(1000)})["big"], rows)
    with pytest.raises(factord.ResourceExhausted, match="67108864"):
        table.assign("ps", {"big": (range(3000), np.tile(rows, (3, 1)))})


def test_pull_all_names_the_model_and_the_version(table):
    version = table.assign("ps", {"w": ([1], [[1, 2]])})
    table.set_alias("live", "ps")
    assert [(rows.model, rows.version) for rows in table.pull_all("live", "w")] == [("ps", version)]


def test_pull_all_is_one_version_while_the_table_changes(table):
    count = 300_000  # Far more than gRPC sends ahead.
    table.create_table("ps", "big", 32, optimizer="adam")
    rows = np.arange(count, dtype=np.float32).repeat(32).reshape(count, 32)
    table.assign("ps", {"big": (np.arange(count), rows)})
    stream = table.pull_all("ps", "big")
    chunks = [next(stream)]
    table.delete_rows("ps", {"big": np.arange(0, count, 3)})
    table.push("ps", {"big": (np.arange(1, 2 * count, 3), rows[: 2 * count // 3])})
    chunks += stream
    ids = np.concatenate([chunk.ids for chunk in chunks])
    assert np.array_equal(np.concatenate([chunk.values for chunk in chunks])[np.argsort(ids)], rows)


def test_a_stalled_pull_all_holds_up_no_delete(table):
    table.create_table("ps", "big", 1000)
    for first in range(0, 40_000, 10_000):
        table.assign("ps", {"big": (range(first, first + 10_000), np.zeros((10_000, 1000)))})
    stream = table.pull_all("ps", "big")
    next(stream)
    table.delete_model("ps")
    with pytest.raises(factord.Aborted, match="deleted during the stream"):
        list(stream)
    with pytest.raises(factord.NotFound):
        list(table.pull_all("ps", "big"))


def test_models_are_created_trained_scored_and_promoted(client):
    created = client.create_model("m", kind="mf", task="rate", factors=4, durability="async")
    assert (created.spec.kind, created.durability) == (v1.KIND_MF, v1.DURABILITY_ASYNC)
    assert v1.Kind.Name(created.spec.kind) == "KIND_MF"
    assert pickle.loads(pickle.dumps(created)) == created
    trained = client.train("m", ["ann", "bo"], np.array([1, 2]), [5, 1])
    client.set_alias("live", "m")
    scored = client.score("live", "ann", [1, 2, 3])
    assert scored.scores[0] > scored.scores[2] > scored.scores[1]
    assert scored.sources.tolist() == ["learned", "learned", "fallback"]
    assert (scored.version, scored.model) == (trained.version, "m")
    client.set_alias("live", None)
    assert list(client.get_model("m").aliases) == []


def test_named_inputs_and_their_gradients(client):
    nodes = [
        {"name": "x", "input": {"width": 2}},
        {
            "name": "tags",
            "embedding_bag": {
                "bags": "tags",
                "table": "t",
                "width": 2,
                "initializer": {"constant": 0},
            },
        },
        {"name": "sum", "inputs": ["x", "tags"], "add": {}},
    ]
    client.create_model("m", graph={"nodes": nodes, "output": "sum"})
    inputs = {"x": [[1, 2], [3, 4]], "tags": factord.Bags(["a", "b"], [2, 0])}
    assert client.score("m", inputs=inputs).scores.tolist() == [[1, 2], [3, 4]]
    trained = client.train(
        "m", labels=np.zeros((2, 2)), inputs=inputs, input_gradients=["x"], dry_run=True
    )
    assert trained.input_gradients["x"].tolist() == [[0.25, 0.5], [0.75, 1]]


@pytest.mark.parametrize(
    ("settings", "devices", "shares"),
    [
        ({"placement": {"dense": "cpu:1"}}, ["cpu:1"], [1]),
        ({"placement": {"dense": "cpu:1"}, "replicas": 2}, ["cpu:1", "cpu:1"], [0.5, 0.5]),
        (
            {"placement": {"embedding": "cpu", "dense": ["cpu:1", "cpu:2"]}},
            ["cpu:1", "cpu:2"],
            [0.5, 0.5],
        ),
        (
            {"placement": [{"dense": "cpu:2"}, {"dense": "cpu:3"}], "workloads": [1, 3]},
            ["cpu:2", "cpu:3"],
            [0.25, 0.75],
        ),
    ],
)
def test_placement_as_dicts_and_lists(client, settings, devices, shares):
    client.create_model("m", kind="neural_mf")
    client.update_model("m", **settings)
    replicas = client.get_model("m").plan.replicas
    assert [(r.forward[-1].device, r.share) for r in replicas] == list(
        zip(devices, shares, strict=True)
    )


def test_lists_are_read_past_their_first_page(client):
    for number in range(101):
        client.create_model(f"m{number}")
    assert len({model.name for model in client.list_models()}) == 101


def test_checkpoints(table, tmp_path):
    table.assign("ps", {"w": ([1], [[1, 2]])})
    saved = table.save_checkpoint("ps", "c")
    table.assign("ps", {"w": ([1], [[3, 4]])})
    assert table.download_checkpoint("ps", tmp_path / "file").version == saved.version + 1
    assert (tmp_path / "file").stat().st_mode & 0o777 == 0o600
    table.restore_checkpoint("ps", "c", into="fork")
    table.upload_checkpoint("copy", tmp_path / "file")
    assert [table.pull(m, {"w": 1})["w"][0, 0] for m in ("fork", "copy")] == [1, 3]
    table.delete_checkpoint("ps", "c")
    assert all(checkpoint.automatic for checkpoint in table.list_checkpoints("ps"))
    with pytest.raises(factord.NotFound):
        table.download_checkpoint("ps", tmp_path / "file", name="c")
    assert [path.name for path in tmp_path.glob("file*")] == ["file"]


def test_each_status_has_its_exception(table):
    table.create_model("sync", sync={"workers": 2, "timeout_seconds": 0.05})
    for kind, message, call in [
        (factord.NotFound, "no model", lambda: table.get_model("typo")),
        (factord.AlreadyExists, "exists", lambda: table.create_model("ps")),
        (factord.FailedPrecondition, "plain tables", lambda: table.score("ps", 1, 1)),
        (factord.InvalidArgument, "width is 3", lambda: table.push("ps", {"w": (1, [[1, 2, 3]])})),
        (factord.InvalidArgument, "whole", lambda: table.update_model("ps", replicas=2)),
        (
            factord.InvalidArgument,
            "no 'lr'.*learning_rate",
            lambda: table.update_table("ps", "w", optimizer={"lr": 1}),
        ),
        (
            factord.InvalidArgument,
            "give a dict",
            lambda: table.create_table("ps", "v", 1, initializer="normal"),
        ),
        (factord.InvalidArgument, "ids, values", lambda: table.push("ps", {"w": np.ones((2, 2))})),
        (factord.InvalidArgument, "table: ids", lambda: table.pull("ps", [7])),
        (factord.InvalidArgument, "factord import", lambda: table.upload_checkpoint("m", __file__)),
        (factord.InvalidArgument, "facters", lambda: table.create_model("m", facters=3)),
        (
            factord.InvalidArgument,
            "one of .*neural_mf",
            lambda: table.create_model("m", kind="svd"),
        ),
        (
            factord.InvalidArgument,
            "'float16'; give one of .*bfloat16",
            lambda: table.create_model("m", kind="mf", precision=np.float16),
        ),
        (factord.InvalidArgument, "no array of numbers", lambda: table.push("ps", {"w": (1, "x")})),
        (factord.Aborted, "replaced", lambda: table.push("ps", {"w": (1, [1, 2])}, base_version=9)),
        (factord.DeadlineExceeded, "worker 1 did not", lambda: table.barrier("sync", 0)),
    ]:
        with pytest.raises(kind, match=message):
            call()
    with pytest.raises(factord.WrongRound) as refusal:
        table.push("sync", {}, worker=0, round=5)
    assert (refusal.value.current_round, refusal.value.code) == (0, "ABORTED")


def test_a_server_that_never_answered_is_not_waited_for():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        client = factord.Client(f"127.0.0.1:{closed.getsockname()[1]}", retry_seconds=300)
        with pytest.raises(factord.Unavailable, match="cannot reach a server"):
            client.list_models()


def test_a_waiting_worker_outlasts_a_clean_restart(server, client):
    client.create_model("ps", sync={"workers": 2})
    with ThreadPoolExecutor(2) as pool:
        twins = [pool.submit(client.barrier, "ps", 0) for _ in range(2)]
        (refused,), (waiting,) = wait(twins, return_when=FIRST_COMPLETED)
        assert isinstance(refused.exception(), factord.AlreadyExists)
        server.restart()
        assert client.barrier("ps", 1) == waiting.result()


def test_pushes_through_crashes_are_each_applied_once(server, table):
    stop = threading.Event()

    def push():
        count = 0
        while not stop.is_set():
            table.push("ps", {"w": (1, [-1, 0])})
            count += 1
        return count

    with ThreadPoolExecutor(8) as pool:
        counts = [pool.submit(push) for _ in range(8)]
        try:
            for _ in range(4):
                goal = server.pull("ps", "w", 1)[0] + 50
                wait_until(lambda goal=goal: server.pull("ps", "w", 1)[0] > goal)
                server.crash()
        finally:
            stop.set()
    assert server.pull("ps", "w", 1)[0] == sum(count.result() for count in counts)

    table.retry_seconds = 0
    server.kill()
    with pytest.raises(factord.Unavailable):
        table.push("ps", {"w": (1, [-1, 0])})
    server.start()


def test_a_local_server_keeps_its_models_only_in_a_directory_of_yours(tmp_path):
    for data, kept in ((None, []), (tmp_path / "kept", ["m"])):
        with factord.local(data, max_memory="1G") as client:
            client.create_model("m")
        with pytest.raises(factord.FailedPrecondition, match="closed"):
            client.list_models()
        with pytest.raises(factord.Unavailable):
            factord.Client(client.address).list_models()
        with factord.local(data) as client:
            assert [model.name for model in client.list_models()] == kept


def test_a_local_server_that_cannot_start_says_why(monkeypatch):
    with pytest.raises(factord.Unavailable, match="is no size"), factord.local(max_memory="lots"):
        pass
    monkeypatch.setenv("FACTORD_PROGRAM", "no-such-program")
    with pytest.raises(FileNotFoundError, match="FACTORD_PROGRAM"), factord.local():
        pass


def is_running(pid):
    try:
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())  # A zombie has none.
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_a_local_server_ends_with_a_killed_owner(tmp_path):
    script = "import factord, sys\nwith factord.local(sys.argv[1]): print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], **pipes) as owner:
        owner.stdout.readline()
        child = Path(f"/proc/{owner.pid}/task/{owner.pid}/children").read_text().strip()
        assert is_running(child)
        owner.send_signal(signal.SIGKILL)
    wait_until(lambda: not is_running(child))


@pytest.mark.conformance
def test_every_read_takes_a_min_version(client):
    client.create_model("m", kind="mf")
    version = client.train("m", [1], [2]).version
    for read in (
        lambda at: client.score("m", 1, [2], min_version=at),
        lambda at: client.recommend("m", 1, min_version=at),
        lambda at: client.similar_items("m", 2, min_version=at),
        lambda at: client.pull("m", {"mean": [0]}, min_version=at),
        lambda at: list(client.pull_all("m", "user_weight", min_version=at)),
        lambda at: client.get_model("m", min_version=at),
    ):
        assert read(version)
        with pytest.raises(factord.FailedPrecondition, match="min_version is"):
            read(version + 1)
