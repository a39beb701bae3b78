"""A model whose rows count its pushes, so that a lost, doubled or torn write shows."""

import http.client
import time
import uuid

from harness import TIMEOUT, RpcError, ids, wait_until

ROWS = range(60)  # Every push adds 1 to each, and they lie on all the primaries.


def create_counters(node):
    node.call("CreateModel", model="ps")
    spec = {"width": 1, "optimizer": {"learning_rate": 1, "sgd": {}}}
    node.call("CreateTable", model="ps", table="w", spec=spec)


def one_more():
    gradient = {"table": "w", "ids": ids(*ROWS), "values": [-1] * len(ROWS)}
    return {"model": "ps", "gradients": [gradient], "request_id": uuid.uuid4().hex}


def count(node, version=0):
    """Of the pushes, on which all rows and the version must agree."""
    keys = [{"table": "w", "ids": ids(*ROWS)}]
    reply = node.call("Pull", model="ps", keys=keys, min_version=version)
    assert set(reply["rows"][0]["values"]) == {int(reply["version"]) - 2}
    return int(reply["version"]) - 2


def attempt(call, *arguments, **request):
    """None if it may be sent again."""
    try:
        return call(*arguments, **request)
    except RpcError as error:
        if error.code != "unavailable":
            raise
    except (OSError, http.client.HTTPException):
        pass
    time.sleep(0.02)
    return None


def insist(call, *arguments, **request):
    deadline = time.monotonic() + TIMEOUT
    while (reply := attempt(call, *arguments, **request)) is None:
        assert time.monotonic() < deadline
    return reply


def key_of(node, name):
    prefix = node.flags[0].partition("//")[2].partition("/")[2] or "default"
    return f"factord:{prefix}:model:{{ps}}:{name}"


def wait_until_applied(node, valkey):
    """Until the shards have every write."""

    def is_applied():
        version, applied = valkey.ask("HMGET", key_of(node, "head"), "version", "applied").split()
        return version == applied

    wait_until(is_applied)
