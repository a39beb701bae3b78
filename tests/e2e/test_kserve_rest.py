"""KServe's REST routes, byte by byte. tests/deploy/kserve has its real clients."""

import json
import struct

import pytest
from harness import ids

USERS = {"name": "users", "shape": [1], "datatype": "BYTES", "data": ["u1"]}
ITEMS = {"name": "items", "shape": [2, 1], "datatype": "INT32", "data": [[1], [999]]}
BINARY_ITEMS = {
    "name": "items",
    "shape": [2],
    "datatype": "INT16",
    "parameters": {"binary_data_size": 4},
}
LENGTH = "Inference-Header-Content-Length"


def ask(server, path, body=None, **headers):
    method, text = ("GET", None) if body is None else ("POST", body)
    text = json.dumps(text) if isinstance(text, dict) else text
    status, reply = server.request(method, path, text, headers=headers)
    return status, json.loads(reply)


def test_health_needs_no_token_and_models_do(guarded):
    guarded.token = None
    assert ask(guarded, "/v2/health/live") == (200, {"live": True})
    assert ask(guarded, "/v2/health/ready") == (200, {"ready": True})
    for path, body in [("/v2", None), ("/v2/models/m/ready", None), ("/v2/models/m/infer", {})]:
        status, reply = ask(guarded, path, body)
        assert (status, list(reply)) == (401, ["error"])


def test_a_model_is_ready_and_described_at_its_version_only(shop):
    version = shop.model("shop")["version"]
    assert ask(shop, f"/v2/models/shop/versions/{version}/ready")[0] == 200
    assert ask(shop, "/v2/models/shop/versions/99/ready") == (503, {"name": "shop", "ready": False})
    status, model = ask(shop, "/v2/models/shop")
    assert (status, model["versions"]) == (200, [version])
    assert model["outputs"][0] == {"name": "scores", "datatype": "FP32", "shape": [-1]}


def test_json_and_binary_tensors_mix_and_give_what_score_gives(shop):
    scores = shop.call("Score", model="shop", users=ids("u1"), items=ids(1, 999))["scores"]
    status, reply = ask(shop, "/v2/models/shop/infer", {"id": "7", "inputs": [USERS, ITEMS]})
    assert (status, reply["id"], reply["model_name"]) == (200, "7", "shop")
    assert [each["data"] for each in reply["outputs"]] == [pytest.approx(scores), [False, True]]

    outputs = [{"name": "fallback", "parameters": {"binary_data": False}}, {"name": "scores"}]
    request = {"inputs": [BINARY_ITEMS, USERS], "outputs": outputs}
    text = json.dumps(request | {"parameters": {"binary_data_output": True}}).encode()
    connection = shop.connect()
    body = text + struct.pack("<2h", 1, 999)
    connection.request("POST", "/v2/models/shop/infer", body, {LENGTH: len(text)})
    response = connection.getresponse()
    fallback, described = json.loads(response.read(int(response.headers[LENGTH])))["outputs"]
    assert (fallback["data"], described["parameters"]) == ([False, True], {"binary_data_size": 8})
    assert struct.unpack("<2f", response.read()) == pytest.approx(scores)
    connection.close()


def test_a_bad_request_is_told_its_fault(shop):
    def with_items(**changes):
        return {"inputs": [USERS, ITEMS | changes]}

    good = json.dumps(with_items())
    for body, headers, status, cause in [
        ("{", {}, 400, "is not JSON"),
        ("[" * 100_000, {}, 400, "is not JSON"),
        ("[]", {}, 400, '"inputs" must be a list'),
        ({"inputs": [7]}, {}, 400, 'an input: "name" must be a string'),
        (with_items(shape=[3]), {}, 400, "have 2 elements, and its shape needs 3"),
        (with_items(shape="2"), {}, 400, '"shape" must be'),
        (with_items(data=[1.5, 2]), {}, 400, 'input "items": its data must be integers'),
        (with_items(datatype="BYTES"), {}, 400, "must be strings"),
        (with_items(datatype="TEXT"), {}, 400, "there is no datatype"),
        (with_items() | {"outputs": [{"name": "y"}]}, {}, 400, "there is no output"),
        (with_items() | {"parameters": {"bucket": 1}}, {}, 400, '"bucket" must be a string'),
        ({"inputs": [USERS, BINARY_ITEMS]}, {}, 400, "0 bytes are left"),
        (good + "xx", {LENGTH: len(good)}, 400, "2 bytes after the JSON"),
        (good, {LENGTH: len(good) + 1}, 400, "and the body has"),
        (good, {LENGTH: "-1"}, 400, "give a number of bytes"),
        (good, {"Content-Encoding": "gzip"}, 415, "uncompressed"),
        (good, {"Origin": "http://other.test"}, 403, "may not call"),
        (None, {}, 405, "it takes"),
    ]:
        got, reply = ask(shop, "/v2/models/shop/infer", body, **headers)
        assert (got, cause in reply["error"]) == (status, True), reply
    assert ask(shop, "/v2/models/none/infer", good)[0] == 404
    assert ask(shop, "/v2/repository/index", {})[0] == 404


def test_null_is_a_missing_number(server):
    rows = "".join(f"{'' if n % 2 else n / 8},{n % 2}\n" for n in range(100))
    server.output("fit", "ads", "-", "--label=clicked", stdin="price,clicked\n" + rows)
    price = {"name": "price", "shape": [2], "datatype": "FP32", "data": [None, 2]}
    scores = ask(server, "/v2/models/ads/infer", {"inputs": [price]})[1]["outputs"][0]["data"]
    inputs = [{"name": "price", "values": {"texts": ["", "2"]}}]
    assert scores == pytest.approx(server.call("Score", model="ads", inputs=inputs)["scores"])
