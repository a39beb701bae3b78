"""Memory, and the numbers of things that a server takes."""

import queue
import resource
import socket

import grpc
import pytest
from harness import RpcError, complaint, encode, wait_until

FIT = "/factord.v1.ModelService/Fit"
ROW = 4 * 1024  # The bytes of a row of "wide".


def create_wide(server, model, rows):
    server.call("CreateModel", model=model)
    server.call("CreateTable", model=model, table="wide", spec={"width": 1024})
    for first in range(0, rows, 500):
        server.fill(model, "wide", first, 500, width=1024)


@pytest.mark.flags("--max-memory=3M")
def test_at_the_memory_limit_new_rows_and_fits_are_refused_and_the_rest_goes_on(server, ratings):
    create_wide(server, "big", 500)
    with pytest.raises(
        RpcError, match=r"429 resource_exhausted: the write adds rows.*--max-memory"
    ):
        server.fill("big", "wide", 500, 500, width=1024)
    assert server.metric("factord_refusals_total", reason="memory") == 1
    assert server.model("big")["tables"][0]["rows"] == "500"
    assert int(server.model("big")["memory_bytes"]) == pytest.approx(500 * ROW, rel=0.05)
    server.push("big", "wide", 1, [1] * 1024)
    assert server.pull("big", "wide", 1) == [1] * 1024
    refused = server.run("fit", "m", ratings, "--factors", 1024, "--kind", "neural_mf")
    assert "--max-memory" in refused.stderr

    server.output("checkpoint", "save", "big", "c")
    assert "unless in_place is set" in complaint(server.run("checkpoint", "restore", "big", "c"))
    server.output("checkpoint", "restore", "big", "c", "--in-place")
    server.call("DeleteModel", model="big")
    create_wide(server, "next", 500)


@pytest.mark.unsanitized
@pytest.mark.flags("--durability=none")
def test_memory_goes_back_to_the_system_and_levels_off(server, tmp_path):
    file = tmp_path / "ratings.csv"
    file.write_text("".join(f"user{n},item{n % 5000},{n % 5}\n" for n in range(30_000)))
    emptied = []
    for _ in range(20):
        server.call("CreateModel", model="m", spec={"kind": "KIND_MF", "factors": 256})
        server.output("fit", "m", file, "--epochs", 1)
        size, loaded = int(server.model("m")["memory_bytes"]), server.resident_bytes()
        server.call("DeleteModel", model="m")
        emptied.append(server.resident_bytes())
        assert loaded - emptied[-1] > 0.8 * size
    assert emptied[-1] - emptied[4] < size / 2


def test_there_is_a_limit_on_models(server):
    for number in range(1024):
        server.call("CreateModel", model=f"m{number}")
    with pytest.raises(RpcError, match="limit of 1024 models"):
        server.call("CreateModel", model="more")


def test_there_is_a_limit_on_streams_and_other_calls_go_on(server):
    header = encode("FitRequest", 'header { model: "m" }')
    release = queue.Queue()

    def stall():
        yield header
        release.get()

    with server.channel() as channel:
        calls = [channel.stream_unary(FIT).future(stall()) for _ in range(65)]
        try:
            wait_until(lambda: any(call.done() for call in calls))
            (refused,) = [call for call in calls if call.done()]
            assert refused.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
            assert "limit of 64 streams" in refused.details()
            assert server.metric("factord_refusals_total", reason="overloaded") == 1
            server.output("models")
        finally:
            for call in calls:
                call.cancel()
                release.put(None)
    wait_until(lambda: "no model" in server.run("export", "m", "-").stderr)


# UBSan opens a pipe to look at an object, and calls the object invalid if it cannot.
@pytest.mark.unsanitized
def test_both_ports_come_back_after_descriptors_ran_out(server):
    usual = resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (3, usual[1]))
    for address in (server.grpc, server.http):
        host, port = address.split(":")
        with socket.create_connection((host, int(port)), timeout=0.2) as connection:
            connection.sendall(b"GET /healthz HTTP/1.1\r\n\r\n")
            with pytest.raises(TimeoutError):
                connection.recv(1)
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, usual)
    assert server.json("models") == server.call("ListModels")
