"""Tokens, roles, and the pages of other origins."""

import contextlib
import json
import secrets
import subprocess

import grpc
import pytest
from harness import ROOT, RpcError, complaint, run, tool, wait_until
from secured import ROLES, write_tokens

LIST = "/factord.v1.ModelService/ListModels"
ELSEWHERE = "192.0.2.1:0"  # Set aside for documentation, so nothing can listen on it.

# The least role of each RPC. One that the server has and this lacks fails the test.
NEEDS = {
    None: "Check Watch ServerReflectionInfo ServerLive ServerReady",
    "read": "GetModel ListModels Score Recommend SimilarItems GetJob ListJobs Pull PullAll "
    "ListCheckpoints ServerMetadata ModelReady ModelMetadata ModelInfer Evaluate ChooseColumns "
    "ParseColumn PlanModel RecommendAll GetHistory",
    "write": "Train UpdateItems Assign Push PushPull Barrier",
    "admin": "CreateModel UpdateModel DeleteModel SetAlias Forget Fit CancelJob CreateTable "
    "UpdateTable DeleteRows SaveCheckpoint RestoreCheckpoint DeleteCheckpoint DownloadCheckpoint "
    "UploadCheckpoint",
}
ROLE_OF = {rpc: role for role, rpcs in NEEDS.items() for rpc in rpcs.split()}


def served_rpcs(server):
    """Their paths, from the running server's own descriptors."""

    def listed(*service):
        command = [tool("grpcurl"), "-plaintext", server.grpc, "list", *service]
        return subprocess.check_output(command, text=True).split()

    return ["/" + "/".join(rpc.rsplit(".", 1)) for service in listed() for rpc in listed(service)]


def grpc_refusal(channel, path, metadata):
    call = channel.stream_stream(path)(iter([b""]), metadata=metadata, timeout=60)
    try:
        next(call, None)
    except grpc.RpcError as error:
        code = error.code().name.lower()
        return code if code in ("unauthenticated", "permission_denied") else None
    finally:
        call.cancel()


def test_every_rpc_that_is_served_has_its_role_on_every_transport(guarded):
    paths = served_rpcs(guarded)
    assert {path.rsplit("/")[-1] for path in paths} == set(ROLE_OF)
    senders = guarded.tokens | {"nobody": None, "a stranger": secrets.token_hex(32)}
    with guarded.channel() as channel:
        for path in paths:
            needed = ROLE_OF[path.rsplit("/")[-1]]
            for sender, guarded.token in senders.items():
                if needed is None or sender in ROLES[ROLES.index(needed) :]:
                    expected = None
                else:
                    expected = "permission_denied" if sender in ROLES else "unauthenticated"
                metadata = [("authorization", f"Bearer {guarded.token}")] if guarded.token else []
                assert grpc_refusal(channel, path, metadata) == expected, (path, sender)
                status, _ = guarded.request("POST", path, "{}")
                if path.startswith("/factord."):
                    refusal = {401: "unauthenticated", 403: "permission_denied"}.get(status)
                    assert refusal == expected, (path, sender)
                else:
                    assert status == 404


def test_the_docs_give_every_rpc_its_role():
    lines = (ROOT / "docs/api.md").read_text().split("\n## ")[0].splitlines()
    rows = [[cell.strip(" `") for cell in line.split("|")[1:3]] for line in lines if "|" in line]
    documented = {
        rpc: role for rpc, role in filter(lambda row: len(row) == 2, rows) if rpc in ROLE_OF
    }
    standard = {"Check", "Watch", "ServerReflectionInfo"}
    assert documented == {
        rpc: role or "none" for rpc, role in ROLE_OF.items() if rpc not in standard
    }


def test_probes_and_the_page_need_no_token_and_metrics_need_read(guarded):
    guarded.token = None
    statuses = [
        guarded.request("GET", path)[0] for path in ("/healthz", "/readyz", "/", "/metrics")
    ]
    assert statuses == [200, 200, 200, 401]
    guarded.token = guarded.tokens["read"]
    assert guarded.metric("factord_refusals_total", reason="unauthenticated") == 1
    assert guarded.request("POST", "/factord.v1.ModelService/CreateModel", "{}")[0] == 403
    assert guarded.metric("factord_refusals_total", reason="permission_denied") == 1


def test_a_stranger_is_refused_before_its_body_is_read(guarded):
    with contextlib.closing(guarded.connect()) as connection:
        connection.request("POST", LIST, headers={"Content-Length": str(64 << 20)})
        response = connection.getresponse()
    assert (response.status, response.headers["WWW-Authenticate"]) == (401, "Bearer")


def test_a_probe_that_anyone_may_send_cannot_be_large(guarded):
    unknown_field = b"\x0a\x80\x80\x40" + bytes(1 << 20)
    with guarded.channel() as channel, pytest.raises(grpc.RpcError, match="send an empty one"):
        channel.unary_unary("/inference.GRPCInferenceService/ServerLive")(unknown_field)


def test_the_command_line_sends_a_token_and_says_what_it_lacks(guarded, orders, tmp_path):
    guarded.output("fit", "shop", orders, "--factors=2")
    guarded.token = None
    assert "set FACTORD_TOKEN" in complaint(guarded.run("models"))
    assert "shop" in guarded.output("models", "--token-file", tmp_path / "tokens/read")
    guarded.token = guarded.tokens["write"]
    guarded.output("train", "shop", orders)
    for command in (("fit", "shop", orders), ("export", "shop", "-")):
        assert "needs the role admin, and the token has write" in guarded.run(*command).stderr
    guarded.token = "two\nlines"
    assert "the token has a space" in complaint(guarded.run("models"))
    assert "cannot read" in complaint(guarded.run("models", "--token-file", tmp_path / "none"))


def status_with(server, token):
    return server.request("POST", LIST, "{}", headers={"Authorization": f"bearer {token}"})[0]


def test_tokens_come_and_go_with_their_files(guarded, tmp_path):
    files, new = tmp_path / "tokens", secrets.token_hex(16)
    (files / "read-shop").write_text(f"# For the shop.\r\n\r\n {new} \r\n")
    wait_until(lambda: status_with(guarded, new) == 200)

    # What an editor leaves behind keeps no token alive, and a fault takes no other away.
    (files / "read-shop").rename(files / "read-shop~")
    wait_until(lambda: status_with(guarded, new) == 401)
    wait_until(lambda: "read-shop~: a file of tokens must be called" in guarded.log.read_text())
    assert guarded.metric("factord_reload_failing", files="tokens") == 1
    (files / "read-shop~").unlink()
    wait_until(lambda: guarded.metric("factord_reload_failing") == 0)

    files.rename(tmp_path / "moved")
    wait_until(lambda: guarded.metric("factord_reload_failing") == 1)
    files.mkdir()
    wait_until(lambda: status_with(guarded, guarded.token) == 401)
    guarded.token = None
    assert guarded.request("POST", LIST, "{}")[0] == 401


def test_tokens_follow_a_secret_as_kubernetes_swaps_it(server, tmp_path):
    mount = tmp_path / "secret"
    mount.mkdir()
    old, new = write_tokens(mount / "..1"), write_tokens(mount / "..2")
    (mount / "..data").symlink_to("..1")
    (mount / "read").symlink_to("..data/read")
    server.restart(FACTORD_TOKENS=str(mount))
    assert [status_with(server, tokens["read"]) for tokens in (old, new)] == [200, 401]
    (mount / "..next").symlink_to("..2")
    (mount / "..next").rename(mount / "..data")
    wait_until(lambda: status_with(server, new["read"]) == 200)
    assert status_with(server, old["read"]) == 401


def serve(tmp_path, *flags, **variables):
    places = {"FACTORD_LISTEN": "127.0.0.1:0", "FACTORD_HTTP": "127.0.0.1:0"}
    return run("serve", "--data", tmp_path / "data", *flags, **places | variables)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (None, "cannot list the directory of tokens"),
        ({"admin": "\n"}, "has no token"),
        ({"root": "s" * 20}, "must be called read, write or admin"),
        ({"read": "\nsssss"}, "read, line 2: a token has at least 16"),
        ({"read": "s" * 20 + " s"}, "no space"),
        ({"admin": "s" * 20, "read": "s" * 20}, "that token is in admin too"),
    ],
)
def test_faulty_tokens_stop_the_start_and_are_not_shown(tmp_path, files, cause):
    for name, text in (files or {}).items():
        (tmp_path / "tokens").mkdir(exist_ok=True)
        (tmp_path / "tokens" / name).write_text(text)
    line = complaint(serve(tmp_path, "--tokens", tmp_path / "tokens"))
    assert cause in line
    assert "sssss" not in line
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize("variable", ["FACTORD_LISTEN", "FACTORD_HTTP"])
def test_listening_beyond_loopback_needs_tokens_or_leave(tmp_path, variable):
    wide = {variable: ELSEWHERE}
    assert "give --tokens DIR, or --allow-anonymous" in complaint(serve(tmp_path, **wide))
    assert "or --allow-anonymous" in serve(tmp_path, **wide, FACTORD_ALLOW_ANONYMOUS="false").stderr
    write_tokens(tmp_path / "tokens")
    tokens = f"--tokens={tmp_path / 'tokens'}"
    for flag, warning in (("--allow-anonymous", "anyone who can reach"), (tokens, "in the clear")):
        said = serve(tmp_path, flag, **wide).stderr
        assert warning in said
        assert "cannot listen" in said
    assert "not both" in complaint(serve(tmp_path, tokens, "--allow-anonymous"))
    assert "give a path" in complaint(serve(tmp_path, "--tokens", ""), status=2)
    for name in ("FACTORD_TOKENS", "FACTORD_TLS_CLIENT_CA"):
        assert f"{name} is empty" in complaint(serve(tmp_path, **{name: ""}))


@pytest.mark.parametrize("origin", ["http://shop.example", "http://127.0.0.1:1", "null", ""])
def test_a_page_of_another_origin_is_refused_even_with_a_token(guarded, origin):
    for method, path in (("POST", LIST), ("OPTIONS", LIST), ("GET", "/metrics")):
        status, body = guarded.request(method, path, headers={"Origin": origin})
        assert (status, json.loads(body)["code"]) == (403, "permission_denied")
    with guarded.channel() as channel:
        metadata = [("authorization", f"Bearer {guarded.token}"), ("origin", origin)]
        assert grpc_refusal(channel, LIST, metadata) == "permission_denied"
    assert guarded.metric("factord_refusals_total", reason="foreign_origin") == 4
    assert guarded.request("POST", LIST, headers={"Origin": f"http://{guarded.http}"})[0] == 200


@pytest.mark.parametrize(
    ("variables", "host", "from_a_page", "status"),
    [
        ({}, "localhost:1", True, 200),
        ({}, "[::1]:1", True, 200),
        ({}, "rebound.example:1", True, 403),
        ({}, "127.0.0.1.rebound.example", False, 403),
        ({"FACTORD_ALLOW_HOST": "a,Own.example"}, "own.example:1", True, 200),
        ({"FACTORD_ALLOW_ANONYMOUS": "1"}, "rebound.example:1", True, 403),
        ({"FACTORD_ALLOW_ANONYMOUS": "1"}, "factord.default.svc:1", False, 200),
    ],
)
def test_without_tokens_a_page_cannot_point_its_own_name_at_the_server(
    server, variables, host, from_a_page, status
):
    server.restart(**variables)
    headers = {"Host": host} | ({"Origin": f"http://{host}"} if from_a_page else {})
    assert server.request("POST", LIST, headers=headers)[0] == status


def test_a_refused_write_changes_nothing(guarded):
    guarded.call("CreateModel", model="m")
    guarded.token = guarded.tokens["write"]
    with pytest.raises(RpcError, match="403 permission_denied"):
        guarded.call("DeleteModel", model="m")
    assert guarded.model("m")["version"] == "1"
    assert guarded.metric("grpc_server_handled_total", grpc_code="PermissionDenied") == 1
