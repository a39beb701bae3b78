"""KServe's real clients. Each has a process of its own, since both define the same names."""

import copy
import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml
from harness import PROGRAM, TIMEOUT, environment, free_ports, ids, skip
from manual import example
from services import running


def python(*arguments):
    program = os.environ.get("FACTORD_KSERVE_PYTHON") or skip("./run test installs the clients")
    variables = environment(no_proxy="127.0.0.1")
    return subprocess.check_output([program, *arguments], env=variables, text=True, timeout=TIMEOUT)


@pytest.mark.parametrize("client", ["tritonclient", "kserve", "tritonclient_http", "kserve_http"])
def test_a_client_gets_what_score_gives(guarded, orders, client):
    guarded.output("fit", "shop", orders, "--factors=5")
    guarded.call("SetAlias", alias="live", model="shop")
    scores = guarded.call("Score", model="shop", users=ids("u1"), items=ids(1, 2, 999))["scores"]
    script = Path(__file__).with_name(f"with_{client}.py")
    is_rest = client.endswith("_http")
    address = guarded.http if is_rest else guarded.grpc
    assert json.loads(python(script, address, guarded.tokens["read"])) == {
        "scores": pytest.approx(scores),
        "fallback": [False, False, True],
        "refusal": "401" if is_rest else "StatusCode.UNAUTHENTICATED",
    }


def test_the_example_of_the_manual(shop):
    shop.output("train", "shop", "-", stdin="alice,mugs\n")
    script = example("docs/kserve.md#kserve").replace("127.0.0.1:7071", shop.http)
    assert python("-c", script).endswith("[False  True]\n")


def test_the_manuals_inference_service_serves_an_exported_model(shop, tmp_path):
    """The manifest's container, with the files that KServe would mount, on free ports."""
    manifest = yaml.safe_load(example("docs/kserve.md#an-inferenceservice"))
    (container,) = manifest["spec"]["predictor"]["containers"]
    (tmp_path / "models").mkdir()
    shop.output("export", "shop", tmp_path / "models/shop.ckpt")
    grpc, http = (f"127.0.0.1:{port}" for port in free_ports(2))
    variables = {each["name"]: each["value"] for each in container["env"]}
    assert variables["FACTORD_HTTP"] == f"[::]:{container['ports'][0]['containerPort']}"
    variables |= {"FACTORD_LISTEN": grpc, "FACTORD_SERVER": grpc, "FACTORD_HTTP": http}
    variables |= {"FACTORD_DATA": str(tmp_path / "pod")}
    variables["PATH"] = f"{Path(PROGRAM).parent}:{os.environ['PATH']}"
    command = [word.replace("/mnt", str(tmp_path)) for word in container["command"]]
    pod = copy.copy(shop)
    pod.http = http
    probe = container["readinessProbe"]["httpGet"]["path"]
    with running(
        tmp_path,
        *command,
        is_ready=lambda: pod.request("GET", probe)[0] == 200,
        env=environment(**variables),
    ):
        inputs = [
            {"name": name, "shape": [1], "datatype": "BYTES", "data": [value]}
            for name, value in (("users", "u1"), ("items", "1"))
        ]
        body, host = json.dumps({"inputs": inputs}), {"Host": "shop-predictor.default.svc"}
        served, own = (
            json.loads(server.request("POST", "/v2/models/shop/infer", body, headers=headers)[1])
            for server, headers in ((pod, host), (shop, None))
        )
        assert served["outputs"] == own["outputs"]


@pytest.mark.parametrize("other", ["tritonclient.grpc", "kserve"])
@pytest.mark.parametrize("order", ["factord, {}", "{}, factord"])
def test_our_client_works_beside_theirs(ps, other, order):
    script = (
        f"import {order.format(other)}; print(factord.Client('{ps.grpc}').get_model('ps').name)"
    )
    assert python("-c", script) == "ps\n"
