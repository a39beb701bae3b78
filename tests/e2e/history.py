"""Clients that record every call to a cluster, and the checker of that record.

A push adds 1 to a few rows, and is sent until it is answered. So the answers say which push made
each version, and from that follows what every row must hold at any version.
"""

import bisect
import collections
import http.client
import random
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from harness import TIMEOUT, RpcError, ids

ROWS = range(3000)
FIRST_VERSION = 2  # Of the model with its table.


@dataclass
class Call:
    rpc: str
    node: str
    rows: list
    request_id: str = ""
    min_version: int = 0
    sent: float = 0
    ended: float = 0
    error: str = ""
    version: int = 0
    values: list = field(default_factory=list)


def send(node, call):
    keys = {"table": "w", "ids": ids(*call.rows)}
    if call.rpc == "Push":
        request = {
            "gradients": [keys | {"values": [-1] * len(call.rows)}],
            "request_id": call.request_id,
        }
    else:
        request = {"keys": [keys], "min_version": call.min_version}
    call.sent = time.monotonic()
    try:
        reply = node.call(call.rpc, model="ps", **request)
        call.version = int(reply["version"])
        call.values = reply["rows"][0]["values"] if call.rpc == "Pull" else []
    except RpcError as error:
        call.error = "unavailable" if error.code == "unavailable" else str(error)
    except (OSError, http.client.HTTPException):
        call.error = "unavailable"
    call.ended = time.monotonic()
    return call


class Clients:
    """Inside `with`, each node has a client that pushes and one that reads."""

    def __init__(self, nodes, seed):
        self.nodes, self.seed = nodes, seed
        self.calls = []
        self.acknowledged = []  # The first answer to each push.
        self.done = threading.Event()
        self.pool = ThreadPoolExecutor(2 * len(nodes))

    def __enter__(self):
        self.running = [
            self.pool.submit(client, node, random.Random(f"{self.seed} {number} {client.__name__}"))
            for number, node in enumerate(self.nodes)
            for client in (self.push, self.read)
        ]
        return self

    def __exit__(self, *_):
        self.done.set()
        for client in self.running:
            client.result()

    def record(self, node, rpc, rows, **fields):
        call = send(node, Call(rpc, node.http, rows, **fields))
        self.calls.append(call)
        assert call.error in ("", "unavailable"), call
        return call

    def push(self, own, chance):
        while not self.done.wait(0.02):
            rows, request_id = chance.sample(ROWS, 8), uuid.uuid4().hex
            node, deadline = own, time.monotonic() + TIMEOUT
            while (call := self.record(node, "Push", rows, request_id=request_id)).error:
                assert time.monotonic() < deadline, "a push got no answer"
                time.sleep(0.05)
                node = chance.choice(self.nodes)
            self.acknowledged.append(call)
            if chance.random() < 0.1:  # As if the answer to an earlier one had been lost.
                old = chance.choice(self.acknowledged[-50:])
                self.record(own, "Push", old.rows, request_id=old.request_id)

    def read(self, node, chance):
        while not self.done.wait(0.03):
            rows, version = chance.sample(ROWS, 50), 0
            if self.acknowledged and chance.random() < 0.5:
                last = self.acknowledged[-1]
                rows, version = rows + last.rows, last.version
            self.record(node, "Pull", rows, min_version=version)

    def wait_for_writes(self, many=10):
        goal = len(self.acknowledged) + many
        while len(self.acknowledged) < goal:
            for client in self.running:
                assert not client.done(), client.exception()
            time.sleep(0.01)


def going_back(calls):
    """Yields each call whose version is below that of one which had ended before it was sent."""
    ended = sorted(calls, key=lambda call: call.ended)
    position, highest = 0, 0
    for call in sorted(calls, key=lambda call: call.sent):
        while ended[position].ended < call.sent:
            highest = max(highest, ended[position].version)
            position += 1
        if call.version < highest:
            yield call


def anomalies(calls):
    """Yields the kind and a description of each broken promise. The last call must be a read of all
    rows, after every push has been answered."""
    answered = [call for call in calls if not call.error]
    reads = [call for call in answered if call.rpc == "Pull"]
    pushes = {}
    for call in answered:
        if call.rpc == "Push" and pushes.setdefault(call.request_id, call).version != call.version:
            yield "doubled", f"{call} had got version {pushes[call.request_id].version}"

    makers = collections.Counter(push.version for push in pushes.values())
    for version in range(FIRST_VERSION + 1, max(reads[-1].version, *makers) + 1):
        if makers[version] > 1 or version > reads[-1].version:
            yield (
                "lost",
                f"version {version} of {reads[-1].version} was given to {makers[version]} pushes",
            )
        elif makers[version] == 0:
            yield "doubled", f"version {version} was given to no push"

    written = collections.defaultdict(list)
    for push in sorted(pushes.values(), key=lambda push: push.version):
        for row in push.rows:
            written[row].append(push.version)
    for read in reads:
        for row, value in zip(read.rows, read.values, strict=True):
            if value != (expected := bisect.bisect(written[row], read.version)):
                yield (
                    "wrong",
                    f"{read.node}: row {row} was {value} at version {read.version}, not {expected}",
                )
        if read.version < read.min_version:
            yield "stale", f"{read.node} gave version {read.version} for {read.min_version}"

    for node in {read.node for read in reads}:
        for read in going_back([read for read in reads if read.node == node]):
            yield "back", f"{node} went back to version {read.version}"
