"""One model takes a seeded random mix of everything, beside a plain account of it."""

import contextlib
import copy
import http.client
import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import pytest
from harness import RpcError, ids, wait_until

pytestmark = pytest.mark.conformance

USERS = [f"u{n}" for n in range(12)]
ITEMS = [str(n) for n in range(15)]
KEYS = range(8)
WORKERS = 2
STEPS = 150
SEED = 1


@dataclass
class Account:
    """What a checkpoint holds."""

    pairs: set = field(default_factory=set)
    users: set = field(default_factory=set)  # Those that have rows.
    items: set = field(default_factory=set)
    new_items: set = field(default_factory=set)  # Those whose rows came by Train.
    sold_out: set = field(default_factory=set)
    sums: dict = field(default_factory=lambda: dict.fromkeys(KEYS, 0))
    round: int = 0
    events: int = 0  # That Train has judged.
    scores: list | None = None  # None after a step that may change them.

    def forget(self, user, item):
        """Either may be None."""
        gone = {(u, i) for u, i in self.pairs if user in (u, None) and item in (i, None)}
        self.pairs -= gone
        users, items = ({pair[side] for pair in self.pairs} for side in (0, 1))
        if user and (not item or (gone and user not in users)):
            self.users.discard(user)
        if user:
            self.items -= ({i for _, i in gone} & self.new_items) - items
        else:
            self.items.discard(item)
            self.sold_out.discard(item)
        self.scores = None


class Walk:
    def __init__(self, server, place):
        self.server, self.chance, self.place = server, random.Random(SEED), place
        self.now, self.saved, self.sent = Account(), {}, []
        self.forgotten = {}  # Since each checkpoint.
        self.device, self.version, self.requests = "cpu:0", 0, 0
        spec = {"kind": "KIND_BLEND", "factors": 4, "refit_growth": 0, "sync": {"workers": WORKERS}}
        server.call("CreateModel", model="m", spec=spec)
        for table, seconds in (("sums", 9999), ("brief", 1)):
            spec = {"width": 1, "optimizer": {"learning_rate": 1}, "expire_seconds": seconds}
            server.call("CreateTable", model="m", table=table, spec=spec)

    def write(self, rpc, *each):
        """Sends the requests together. One time in five, the server is killed under them first."""
        requests = []
        for fields in each:
            self.requests += 1
            requests.append(fields | {"model": "m", "request_id": f"r{self.requests}"})

        def send(request):
            return self.server.call(rpc, **request)

        with ThreadPoolExecutor() as pool:
            if self.chance.random() < 0.2:
                doomed = [pool.submit(send, request) for request in requests]
                time.sleep(self.chance.random() * 0.005)
                self.server.kill()
                for call in doomed:
                    with contextlib.suppress(OSError, http.client.HTTPException):
                        call.result()
                self.server.start()
            versions = [reply["version"] for reply in pool.map(send, requests)]
        assert len(set(versions)) == 1
        self.sent.append((rpc, requests[0], versions[0]))

    def some_pairs(self):
        count = self.chance.randint(1, 4)
        return [(self.chance.choice(USERS), self.chance.choice(ITEMS)) for _ in range(count)]

    def train(self):
        pairs = self.some_pairs()
        users, items = zip(*pairs, strict=True)
        self.write("Train", {"users": ids(*users), "items": ids(*items)})
        self.now.pairs |= set(pairs)
        self.now.users |= set(users)
        self.now.new_items |= set(items) - self.now.items
        self.now.items |= set(items)
        self.now.events += len(pairs)
        self.now.scores = None

    def fit(self):
        pairs = self.some_pairs()
        rows = "".join(f"{user},{item}\n" for user, item in pairs)
        (self.place / "rows.csv").write_text("user,item\n" + rows)
        self.server.output("fit", "m", self.place / "rows.csv", "--epochs=2", "--force")
        self.now.pairs |= set(pairs)
        self.now.users, self.now.items = map(set, zip(*self.now.pairs, strict=True))
        self.now.round, self.now.scores, self.now.new_items = 0, None, set()

    def push(self):
        pushes = []
        for worker in range(WORKERS):
            key, step = self.chance.choice(KEYS), self.chance.randint(1, 9)
            gradients = [
                {"table": table, "ids": ids(key), "values": [-step]} for table in ("sums", "brief")
            ]
            pushes.append({"gradients": gradients, "worker": worker, "round": self.now.round})
            self.now.sums[key] += step
        self.write("Push", *pushes)
        self.now.round += 1

    def forget(self):
        user, item = self.chance.choice(sorted(self.now.pairs) or [("u0", "0")])
        user, item = self.chance.choice([(user, None), (None, item), (user, item)])
        whom = {side: ids(one) for side, one in (("users", user), ("items", item)) if one}
        self.write("Forget", whom)
        self.now.forget(user, item)
        for since in self.forgotten.values():
            since.append((user, item))

    def change_stock(self):
        item = self.chance.choice(ITEMS)
        self.write("UpdateItems", {"items": [{"id": item, "available": item in self.now.sold_out}]})
        self.now.sold_out ^= {item}

    def move(self):
        self.device = self.chance.choice(["cpu:0", "cpu:1", "cpu:2"])
        placement = {"groups": {"dense": {"devices": [self.device]}}}
        self.write("UpdateModel", {"spec": {"placement": placement}})

    def save(self):
        name = f"c{len(self.saved)}"
        self.write("SaveCheckpoint", {"name": name})
        self.saved[name], self.forgotten[name] = copy.deepcopy(self.now), []

    def restore(self):
        if self.saved:
            name = self.chance.choice(list(self.saved))
            flags = {flag: self.chance.random() < 0.5 for flag in ("in_place", "with_details")}
            self.write("RestoreCheckpoint", {"name": name, **flags})
            sold_out = self.now.sold_out
            self.now = copy.deepcopy(self.saved[name])
            # The server erases the pairs first, then the users, and then the items.
            for user, item in sorted(self.forgotten[name], key=lambda x: (not x[0], not x[1])):
                self.now.forget(user, item)
            if not flags["with_details"]:
                self.now.sold_out = sold_out

    def repeat(self):
        if self.sent:
            rpc, request, version = self.chance.choice(self.sent)
            assert self.server.call(rpc, **request)["version"] == version

    def crash(self):
        self.server.crash()

    def wait_for_expiry(self):
        wait_until(lambda: not self.present("brief", KEYS))

    def present(self, table, keys):
        reply = self.server.call("Pull", model="m", keys=[{"table": table, "ids": ids(*keys)}])
        return {key for at, key in enumerate(keys) if at not in reply["rows"][0]["missing"]}

    def check(self):
        server, now = self.server, self.now
        model = server.model("m")
        assert int(model["version"]) >= self.version
        self.version = int(model["version"])
        assert (int(model["history_pairs"]), int(model["round"])) == (len(now.pairs), now.round)
        assert int(model.get("quality", {"events": 0})["events"]) == now.events
        assert model["plan"]["replicas"][0]["forward"][-1]["device"] == self.device
        assert server.pull("m", "sums", *KEYS) == list(now.sums.values())
        assert self.present("user_weight", USERS) == now.users
        assert self.present("item_weight", ITEMS) == now.items
        rows = {table["name"]: int(table["rows"]) for table in model["tables"]}
        assert (rows["user_weight"], rows["item_weight"]) == (len(now.users), len(now.items))

        lists = server.call("Recommend", model="m", users=ids(*USERS), k=len(ITEMS))["results"]
        for user, found in zip(USERS, lists, strict=True):
            seen = {item for someone, item in now.pairs if someone == user}
            assert set(found["items"]) == now.items - seen - now.sold_out
        scores = server.call("Score", model="m", users=ids(*USERS), items=ids(*ITEMS[:12]))[
            "scores"
        ]
        assert scores == pytest.approx(now.scores or scores, abs=1e-5)
        now.scores = scores


def test_a_random_mix_of_features_and_kills_ends_as_a_plain_account_says(server, tmp_path):
    walk = Walk(server, tmp_path)
    steps = [walk.train] * 6 + [walk.push] * 4 + [walk.forget, walk.repeat] * 2
    steps += [walk.fit, walk.change_stock, walk.move, walk.save, walk.restore, walk.crash]
    taken = []
    for number in range(1, STEPS + 1):
        step = walk.wait_for_expiry if number % 75 == 0 else walk.chance.choice(steps)
        taken.append(step.__name__)
        try:
            step()
            walk.check()
        except (AssertionError, RpcError) as error:
            raise AssertionError(f"after {taken[-8:]}, at step {number}") from error
    assert set(taken) >= {step.__name__ for step in steps}
