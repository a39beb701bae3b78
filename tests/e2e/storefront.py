"""A generated shop whose items have details, and whose customers walk from aisle to aisle."""

import csv
import json
import random

from blends import START
from harness import ids

AISLES, BRANDS = 12, 5


def aisle_after(aisle, aisles=AISLES):
    return (aisle + 1) % aisles


def tags_of(item, aisles=AISLES):
    return [f"aisle={int(item) % aisles}", f"brand=b{int(item) // aisles % BRANDS}"]


def walks(count, items, users, aisles=AISLES):
    """Rows of a user, an item and a time. An item's aisle tells the next one's, and no more."""
    draw, last, rows = random.Random(1), {}, []
    for step in range(count):
        user = f"u{draw.randrange(users)}"
        last[user] = aisle_after(last[user], aisles) if user in last else draw.randrange(aisles)
        item = draw.randrange(items // aisles) * aisles + last[user]
        rows.append((user, item, START + 60 * step))
    return rows


def write_csv(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def fit(server, rows, items, *flags, model="m", aisles=AISLES, **spec):
    """Fits on the rows, with the details of so many items, and returns the job."""
    place = server.data.parent
    details = [
        (item, *(tag.split("=")[1] for tag in tags_of(item, aisles))) for item in range(items)
    ]
    files = [
        write_csv(place / "walks.csv", ["user", "item", "time"], rows),
        "--items",
        write_csv(place / "details.csv", ["id", "aisle", "Brand"], details),
    ]
    spec = json.dumps({"factors": 8} | spec)
    return server.json("fit", model, *files, "--spec=-", *flags, stdin=spec)


def list_of(server, user=None, model="m", **request):
    users = {} if user is None else {"users": ids(user)}
    return server.call("Recommend", model=model, **users, **request)["results"][0]


def like(server, item, model="m", **request):
    return server.call("SimilarItems", model=model, items=ids(item), **request)["results"][0]


def scores_of(server, user, items, model="m"):
    reply = server.call("Score", model=model, users=ids(user), items=ids(*items))
    return dict(zip(items, reply["scores"], strict=True))
