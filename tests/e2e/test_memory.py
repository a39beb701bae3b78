"""What is removed gives its memory back, and caches count towards --max-memory."""

import random

import pytest
from harness import RpcError, ids, wait_until

MIB = 1 << 20


def counted(server):
    return server.metric("factord_memory_bytes")


def create_table(server, model, rows, width, **spec):
    server.call("CreateModel", model=model)
    server.call("CreateTable", model=model, table="w", spec={"width": width} | spec)
    for first in range(0, rows, 1000):
        server.fill(model, "w", first, 1000, width)


def delete_rows(server, model, keys, table="w"):
    server.call("DeleteRows", model=model, keys=[{"table": table, "ids": ids(*keys)}])


def create_catalog(server, items, factors):
    """A model "m" whose user 0 has random scores for the items."""
    spec = {"kind": "KIND_MF", "task": "TASK_RATE", "factors": factors}
    server.call("CreateModel", model="m", spec=spec)
    draw = random.Random(1).random
    for table, count in (("user_weight", 1), ("item_weight", items)):
        values = [round(draw() - 0.5, 3) for _ in range(count * factors)]
        rows = {"table": table, "ids": ids(*range(count)), "values": values}
        server.call("Assign", model="m", rows=[rows])


def best_items(server, **fields):
    (ranking,) = server.call("Recommend", model="m", users=ids(0), k=10, **fields)["results"]
    return ranking["items"]


@pytest.mark.flags("--max-memory=6M")
def test_deleted_rows_make_room_for_another_model(server):
    create_table(server, "first", rows=1000, width=1024)
    server.push("first", "w", 999, [7] * 1024)
    with pytest.raises(RpcError, match="--max-memory"):
        create_table(server, "second", rows=1000, width=1024)
    delete_rows(server, "first", range(900))
    assert counted(server) < MIB
    server.fill("second", "w", 0, 1000, width=1024)
    assert server.pull("first", "w", 999) == [7] * 1024


@pytest.mark.unsanitized
@pytest.mark.flags("--durability=none")
@pytest.mark.parametrize("removal", ["DeleteRows", "expiry"])
def test_removed_rows_leave_resident_memory(server, removal):
    create_table(server, "m", rows=64_000, width=256)
    full = server.resident_bytes()
    if removal == "expiry":
        server.call("UpdateTable", model="m", table="w", expire_seconds=1)
    else:
        delete_rows(server, "m", [key for key in range(64_000) if key % 16])
    wait_until(lambda: int(server.model("m")["tables"][0]["rows"]) <= 4000)
    wait_until(lambda: counted(server) < 5 * MIB)
    assert full - server.resident_bytes() > 50 * MIB


@pytest.mark.unsanitized
@pytest.mark.flags("--durability=none")
def test_forgotten_users_leave_the_count_and_resident_memory(shop):
    def crowd(batch):
        return ids(*(f"visitor-with-a-long-name-{batch}-{n}" for n in range(4000)))

    shop.call("Train", model="shop", users=ids("early"), items=ids(1))
    before = counted(shop)
    for batch in range(30):
        shop.call("Train", model="shop", users=crowd(batch), items=ids(*[1] * 4000))
    shop.call("Train", model="shop", users=ids("late"), items=ids(2))
    taken, full = counted(shop) - before, shop.resident_bytes()
    late = shop.call("Recommend", model="shop", users=ids("late"))["results"]

    for batch in range(30):
        shop.call("Forget", model="shop", users=crowd(batch))
    wait_until(lambda: counted(shop) - before < taken / 100)
    wait_until(lambda: full - shop.resident_bytes() > taken / 2)
    assert shop.call("Recommend", model="shop", users=ids("late"))["results"] == late


@pytest.mark.conformance
def test_lists_stay_exact_while_items_come_and_go(server):
    create_catalog(server, items=5000, factors=4)
    left = set(range(5000))
    for round_number in range(3):
        gone = {
            *map(int, best_items(server)),
            *random.Random(round_number).sample(sorted(left), 1200),
        }
        left -= gone
        delete_rows(server, "m", sorted(gone), table="item_weight")
        assert best_items(server) == best_items(server, candidates=ids(*sorted(left)))


@pytest.mark.flags("--max-memory=2M")
def test_the_cache_of_recommend_is_counted_and_lists_do_without_it_if_there_is_no_room(server):
    create_catalog(server, items=20_000, factors=8)
    create_table(server, "filler", rows=1000, width=180)
    without_cache = counted(server)
    assert without_cache > 1.75 * MIB
    expected = best_items(server, candidates=ids(*range(20_000)))
    assert best_items(server) == expected
    assert counted(server) == without_cache

    server.call("DeleteModel", model="filler")
    without_cache = counted(server)
    assert best_items(server) == expected
    assert counted(server) - without_cache == 20_000 * (8 + 20)
