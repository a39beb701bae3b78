"""Whatever other clients send or leave unsent, memory stays bounded and a working one is served."""

import base64
import contextlib
import http.client
import json
import re
import resource
import zlib

import grpc
import pytest
import secured
from harness import RpcError, Server, encode, ids, wait_until
from slow_clients import Http2, connect, path_of, post

MIB = 1 << 20
MAX_MEMORY = 512 * MIB
LARGE = 60 * MIB
WIDTH = 1024  # Of the table "w".
ROWS = LARGE // (4 * WIDTH) - 1024  # As many as a large request or reply holds.
INFER = "/inference.GRPCInferenceService/ModelInfer"
CHECK, WATCH = "/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/Watch"
REFLECT = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
SERVING, NOT_SERVING = b"\x08\x01", b"\x08\x02"

both = pytest.mark.parametrize("server", ["open", "tokens and TLS"], indirect=True)


@pytest.fixture
def server(tmp_path, request):
    flags = [f"--max-memory={MAX_MEMORY}", "--durability=none"]
    if getattr(request, "param", "open") == "open":
        running = Server(tmp_path / "data", *flags)
    else:
        running = secured.start(tmp_path, *flags, tls=True)
    running.call("CreateModel", model="m", spec={"kind": "KIND_MF"})
    running.call("CreateTable", model="m", table="w", spec={"width": WIDTH})
    yield running
    try:
        running.call("DeleteModel", model="m")  # Or stopping would save it.
    finally:
        running.stop()


@pytest.fixture
def hold():
    """Keeps connections open for as long as the test."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with contextlib.ExitStack() as held:
        yield lambda connection: held.enter_context(contextlib.closing(connection))


def open_channel(server):
    options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    options += [("grpc.max_receive_message_length", -1)]
    if not server.tls:
        return grpc.insecure_channel(server.grpc, options)
    trusted = grpc.ssl_channel_credentials(server.authority.certificate.read_bytes())
    return grpc.secure_channel(server.grpc, trusted, options)


def send(server, rpc, *messages, **options):
    """The replies to a gRPC call of any kind, on a new connection."""
    metadata = [("authorization", f"Bearer {server.token}")]
    with open_channel(server) as channel:
        call = channel.stream_stream(path_of(rpc))
        return list(call(iter(messages), metadata=metadata, timeout=60, **options))


def refusal(server, rpc, *messages, **options):
    with pytest.raises(grpc.RpcError) as refused:
        send(server, rpc, *messages, **options)
    assert refused.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    return refused.value.details()


def field(number, payload):
    """A string or a message, as it is on the wire."""
    length, size = b"", len(payload)
    while size > 127:
        length, size = length + bytes([size & 127 | 128]), size >> 7
    return bytes([number << 3 | 2]) + length + bytes([size]) + payload


def repeated(entry):
    return entry * (LARGE // len(entry))


def assignment(first=0):
    keys = b"".join(key.to_bytes(8, "little") for key in range(first, first + ROWS))
    rows = field(1, b"w") + field(2, field(1, keys)) + field(5, bytes(4 * WIDTH * ROWS))
    return field(1, b"m") + field(2, rows)


def fill_memory(server):
    """Leaves requests only their own share."""
    for first in range(0, 8 * ROWS, ROWS):
        send(server, "Assign", assignment(first))
    with contextlib.suppress(RpcError):
        for first in range(8 * ROWS, 10 * ROWS, 1024):
            server.fill("m", "w", first, 1024, WIDTH)
    assert server.metric("factord_memory_bytes") > 0.98 * MAX_MEMORY
    server.proc("clear_refs").write_text("5")  # Resets the peak.


def shrink(server):
    """Restarts it with room for one large assignment."""
    server.stop()
    server.flags = [flag.replace(f"={MAX_MEMORY}", "=64M") for flag in server.flags]
    server.start()


def assert_serves(server):
    assert server.request("GET", "/healthz")[0] == 200
    assert server.call("ListModels")["models"]
    assert send(server, CHECK, b"") == [SERVING]
    assert send(server, "ListModels", b"") != [b""]


def assert_bounded(server):
    peak = int(re.search(r"VmHWM:\s*(\d+)", server.proc("status").read_text())[1]) << 10
    assert peak <= 1.33 * MAX_MEMORY


def is_taken(server, message):
    with contextlib.suppress(grpc.RpcError):
        return send(server, "Assign", message)


@pytest.mark.unsanitized
def test_a_request_of_countless_entries_is_refused_unparsed(server):
    fill_memory(server)
    empty = field(2, b"")
    for rpc, message, cause in [
        ("UpdateItems", repeated(field(2, field(1, b"a"))), "items has over 65536 entries"),
        ("Pull", repeated(empty), "keys has over 65536 empty entries"),
        ("Push", repeated(empty), "gradients has over 65536 empty entries"),
        ("Score", repeated(field(4, b"")), "inputs has over 65536"),
        ("Score", field(3, repeated(field(2, b"a"))), "items has over 1048576 entries"),
        ("Fit", field(2, field(1, repeated(empty))), "users has over 65536 empty entries"),
        ("PullAll", repeated(b"\x78\0"), "raise --max-memory"),  # An unknown field.
        (INFER, repeated(field(5, b"")), "inputs has over 65536 empty entries"),
    ]:
        assert cause in refusal(server, rpc, message)
        assert_bounded(server)
    for rpc, start, entry, end, cause in [
        ("UpdateItems", '{"items":[', "{},", "{}]}", "items has over 65536"),
        ("Score", '{"items":{"ints":[', "1,", "1]}}", "items has over 1048576 entries"),
        ("Pull", "{keys:[{ids:{strings:[", "'',", "'']}}]}", "ids has over 65536 empty entries"),
        ("Train", '{"labels":', "[", "", "levels of nesting"),
    ]:
        assert cause in server.request("POST", path_of(rpc), start + repeated(entry) + end)[1]
        assert_bounded(server)
    assert_serves(server)


@pytest.mark.unsanitized
def test_kserves_raw_tensors_count_by_their_shapes(server):
    shape = b"\x18\x80\x80\x80\x06"  # 12 Mi elements.
    tensor = field(1, b"items") + field(2, b"BYTES") + shape
    request = field(1, b"m") + field(5, tensor) + field(7, repeated(b"\1\0\0\0a"))
    assert "raise --max-memory" in refusal(server, INFER, request)
    assert_bounded(server)


@pytest.mark.unsanitized
@pytest.mark.parametrize("rpc", ["Score", CHECK, REFLECT])
def test_a_compressed_message_counts_at_its_full_size(server, hold, rpc):
    packer = zlib.compressobj()
    first, more = (packer.compress(bytes(MIB)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    message = first + more * 800
    answer = hold(Http2(server)).call(rpc, len(message), message, "deflate").answer()
    assert_bounded(server)
    assert b"over the limit" in answer


@pytest.mark.parametrize("compression", [grpc.Compression.Gzip, grpc.Compression.Deflate])
def test_compressed_messages_are_served(server, compression):
    send(server, "Assign", assignment(), compression=compression)
    assert server.model("m")["tables"][-1]["rows"] == str(ROWS)
    padding = field(15, bytes(1000))  # gRPC compresses only what that makes smaller.
    assert send(server, CHECK, padding, compression=compression) == [SERVING]


def test_the_largest_requests_are_served_under_any_limit(server):
    shrink(server)
    send(server, "Assign", assignment())
    raw = base64.b64encode(bytes(4 * WIDTH * 12_000)).decode()
    server.call("Assign", model="m", rows=[{"table": "w", "ids": ids(*range(12_000)), "raw": raw}])
    keys = " ".join(f"ints: {key}" for key in range(ROWS))
    pull = encode("PullRequest", f'model: "m" keys {{ table: "w" ids {{ {keys} }} }}')
    assert len(send(server, "Pull", pull)[0]) > 4 * WIDTH * ROWS


@both
@pytest.mark.unsanitized
def test_unfinished_requests_share_one_budget_and_give_way(server, hold):
    start = b" " * (LARGE - 1)
    for _ in range(12):
        hold(post(server, "Score", LARGE, start))
    assert_bounded(server)
    assert_serves(server)
    for rpc in ("Score", "Fit", "PullAll") * 4:
        hold(Http2(server)).call(rpc, LARGE, start)
    assert_bounded(server)
    assert_serves(server)
    wait_until(lambda: is_taken(server, assignment()))
    assert server.metric("factord_refusals_total", reason="overloaded") > 0


@pytest.mark.unsanitized
def test_unfinished_messages_on_one_connection_count_too(server, hold):
    client = hold(Http2(server))
    for _ in range(200):
        client.call("Score", LARGE, bytes(4 * MIB))
    assert_bounded(server)
    assert_serves(server)


@both
def test_a_body_that_has_to_give_way_is_told_why(server, hold):
    shrink(server)
    stalled = hold(post(server, "Score", LARGE, b" " * (LARGE - 1)))
    stalled.settimeout(20)
    wait_until(lambda: is_taken(server, assignment()))
    reply = http.client.HTTPResponse(stalled)
    reply.begin()
    assert (reply.status, b"send it again" in reply.read()) == (429, True)


@pytest.mark.unsanitized
def test_unfinished_requests_fit_beside_models_at_their_limit(server, hold):
    fill_memory(server)
    start = b" " * (LARGE - 1)
    for _ in range(4):
        hold(post(server, "Score", LARGE, start))
        hold(Http2(server)).call("Score", LARGE, start)
    assert_bounded(server)
    assert_serves(server)


@pytest.mark.unsanitized
@pytest.mark.parametrize("rpc", ["Score", CHECK, REFLECT])
def test_an_overlong_message_is_refused_before_its_end(server, hold, rpc):
    client = hold(Http2(server)).call(rpc, 1024 * MIB, bytes(700 * MIB))
    assert_bounded(server)
    assert b"over the limit" in client.answer()


@pytest.mark.parametrize("server", ["tokens and TLS"], indirect=True)
@pytest.mark.parametrize("rpc", ["Pull", "PullAll", INFER])
def test_a_stranger_is_refused_before_its_message_is_read(server, hold, rpc):
    client = hold(Http2(server))
    client.token = "not one of its tokens"
    client.socket.settimeout(20)
    assert b"the token is not one of" in client.call(rpc, LARGE, b"").answer()


@pytest.mark.unsanitized
def test_replies_that_nobody_takes_give_way(server, hold):
    keys = {"table": "w", "ids": ids(*range(ROWS))}
    body = json.dumps({"model": "m", "keys": [keys], "raw": True}).encode()
    message = field(1, b"m") + field(2, field(1, b"w") + field(2, field(1, bytes(8 * ROWS))))
    for _ in range(7):
        hold(post(server, "Pull", len(body), body)).recv(1)
        hold(Http2(server)).call("Pull", len(message), message).answer()
    assert_bounded(server)
    assert_serves(server)


@both
def test_half_sent_bodies_give_way_to_working_connections(server, hold):
    working = hold(server.connect())
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {server.token}"}

    def list_models():
        working.request("POST", path_of("ListModels"), "{}", headers)
        return json.load(working.getresponse())["models"]

    assert list_models()
    slow = [hold(post(server, "Score", 100, b"{")) for _ in range(600)]
    assert_serves(server)
    assert list_models()
    with contextlib.suppress(OSError):
        assert slow[0].recv(1) == b""
    assert server.metric("factord_refusals_total", reason="connections") >= 600 - 512


@both
@pytest.mark.unsanitized
def test_idle_grpc_connections_give_way_to_working_ones(server, hold):
    working = hold(Http2(server))
    working.call("ListModels", 0, b"").answer()
    for _ in range(min(4200, resource.getrlimit(resource.RLIMIT_NOFILE)[0] - 100)):
        hold(connect(server, server.grpc))
    assert_serves(server)
    assert working.call("ListModels", 0, b"").answer()
    assert_bounded(server)


@pytest.mark.unsanitized
def test_connections_leave_descriptors_for_the_models(server, hold):
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (128, 128))
    for _ in range(200):
        hold(connect(server, server.grpc))
        hold(post(server, "Score", 100, b"{"))
    with contextlib.closing(server.connect()) as probe:
        probe.timeout = 20
        probe.request("GET", "/healthz")
        assert probe.getresponse().status == 200
    assert_serves(server)
    server.call("SaveCheckpoint", model="m", name="c")


def test_a_stream_that_waits_for_its_client_gives_way_at_the_limit(server, hold):
    client = hold(Http2(server))
    for _ in range(64):
        client.call("Fit", 100, b"")
    wait_until(lambda: server.metric("grpc_server_started_total", grpc_method="Fit") == 64)

    def pull_all():
        with contextlib.suppress(grpc.RpcError):
            return send(server, "PullAll", field(1, b"m"))

    wait_until(pull_all)


def test_the_health_service_can_be_watched(tmp_path):
    server = Server(tmp_path / "data", "--drain=1")
    with server.channel() as channel:
        with pytest.raises(grpc.RpcError, match="NOT_FOUND"):
            channel.unary_unary(CHECK)(field(1, b"nothing"))
        assert next(channel.unary_stream(WATCH)(field(1, b"nothing"))) == b"\x08\x03"
        watch = channel.unary_stream(WATCH)(field(1, b"factord.v1.ModelService"))
        assert next(watch) == SERVING
        server.process.terminate()
        assert next(watch) == NOT_SERVING
    server.stop()
