"""The lists of a plain `factord fit` on public logs with times, beside simple baselines."""

import csv
import dataclasses
import functools
import shlex
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from bench import measures, processes, public_data
from bench.baselines import DAY, HOUR, Baselines, by_tf_idf
from bench.comparison import Absent, Comparison, Result, note
from bench.processes import MODEL
from bench.public_data import Event
from factord import Client, v1

FIT_LIMIT, TOWERS_LIMIT = 60, 300  # In seconds.
MEASURES = {"HR@10": measures.hit_rate, "nDCG@10": measures.ndcg}

Log = Sequence[Event]
Lists = Sequence[Sequence[str]]
Case = Callable[[Client, Log, Log], Iterator[Comparison]]


def _compared(
    case: str,
    unit: str,
    wanted: Sequence[set[str]],
    ours: Lists,
    peer: str,
    theirs: Lists,
    goal: float | None = None,
) -> Comparison:
    """The target is the figure `goal`, or else the peer's."""
    mine, other = (MEASURES[unit](lists, wanted) for lists in (ours, theirs))
    note(f"lists: {case} has {len(wanted):,} lists")
    if goal is None:
        return Comparison("lists", case, peer, unit, 1, [mine], [other])
    return Comparison(
        "lists", f"{case}, to reach {goal:.3f}", peer, unit, goal / other, [mine], [other]
    )


def _items_by_user(events: Iterable[Event]) -> defaultdict[str, set[str]]:
    items = defaultdict(set)
    for event in events:
        items[event.user].add(event.item)
    return items


def _recommend(client: Client, users: Iterable[str], include_seen: bool = False) -> Lists:
    return [one.items for one in client.recommend(MODEL, list(users), include_seen=include_seen)]


def _next_item(
    goals: Sequence[float], client: Client, train: Log, test: Log
) -> Iterator[Comparison]:
    users, wanted = [event.user for event in test], [{event.item} for event in test]
    ours, theirs = _recommend(client, users), Baselines(train).next_alone(users)
    for unit, goal in zip(MEASURES, goals, strict=True):
        yield _compared("amazon-beauty, next item", unit, wanted, ours, "next alone", theirs, goal)


def _next_weeks(client: Client, train: Log, test: Log) -> Iterator[Comparison]:
    baselines, seen = Baselines(train), _items_by_user(train)
    later = {user: items for user, items in _items_by_user(test).items() if user in seen}
    ours, theirs = _recommend(client, later, include_seen=True), baselines.own_frequency(later)
    case = "online-retail, next weeks with repeats"
    yield _compared(case, "nDCG@10", [*later.values()], ours, "own frequency", theirs, 0.365)

    new = {user: items - seen[user] for user, items in later.items() if items - seen[user]}
    ours = _recommend(client, new)
    theirs = [baselines.trend(len(train), 7 * DAY, seen[user]) for user in new]
    case = "online-retail, next weeks, new only"
    yield _compared(case, "nDCG@10", [*new.values()], ours, "last week's trend", theirs, 0.095)


def _baskets_in(events: Log) -> list[tuple[str, list[str]]]:
    """Those of two items or more, each with its user."""
    baskets: defaultdict[tuple[str, float], dict[str, None]] = defaultdict(dict)
    for event in events:
        baskets[event.user, event.time][event.item] = None
    return [(user, list(items)) for (user, _), items in baskets.items() if len(items) > 1]


def _rest_of_basket(client: Client, train: Log, test: Log) -> Iterator[Comparison]:
    known = {event.user for event in train}
    wanted, ours, theirs = [], [], []
    for user, items in _baskets_in(test):
        if user in known:
            recent = items[: len(items) // 2]
            wanted.append(set(items[len(recent) :]))
            ours.append(client.recommend(MODEL, user, recent=recent, include_seen=True).items)
            theirs.append(client.recommend(MODEL, recent=recent, include_seen=True).items)
    case = "online-retail, basket of a known user"
    yield _compared(case, "nDCG@10", wanted, ours, "an anonymous visitor", theirs)


def _bought_together(client: Client, train: Log, test: Log) -> Iterator[Comparison]:
    baskets = [items for _, items in _baskets_in(test)]
    firsts, wanted = [items[0] for items in baskets], [set(items[1:]) for items in baskets]
    request = v1.SimilarItemsRequest(model=MODEL, items=v1.Ids(strings=firsts), together=True)
    ours = [result.items for result in client.call(request).results]
    theirs = Baselines(train).co_occurrence(firsts)
    case = "online-retail, bought together"
    yield _compared(case, "nDCG@10", wanted, ours, "co-occurrence", theirs)


def _replay(client: Client, train: Log, test: Log) -> Iterator[Comparison]:
    baselines, seen = Baselines([*train, *test]), _items_by_user(train)
    wanted, ours, theirs = [], [], []
    for place, event in enumerate(test, start=len(train)):
        if event.item not in seen[event.user]:
            wanted.append({event.item})
            ours.append(client.recommend(MODEL, event.user).items)
            theirs.append(baselines.trend(place, 6 * HOUR, seen[event.user]))
        seen[event.user].add(event.item)
        user, item, kind = (v1.Ids(strings=[text]) for text in (event.user, event.item, event.type))
        client.call(
            v1.TrainRequest(model=MODEL, users=user, items=item, times=[event.time], events=kind)
        )
    yield _compared("deskdrop, replay", "HR@10", wanted, ours, "last 6 hours' trend", theirs, 0.73)


def _is_launched(item: str) -> bool:
    """Says whether it is of the fifth that the measure of new items keeps from the fit."""
    return zlib.crc32(item.encode()) % 5 == 0


def _new_items(name: str, goal: float, client: Client, train: Log, _: Log) -> Iterator[Comparison]:
    details = public_data.read_details(public_data.FOLDER / name / "items.csv.gz")
    candidates = sorted({event.item for event in train if _is_launched(event.item)})
    old = _items_by_user(event for event in train if not _is_launched(event.item))
    new = _items_by_user(event for event in train if _is_launched(event.item))
    users = [user for user in new if user in old]
    ours = [one.items for one in client.recommend(MODEL, users, candidates=candidates)]
    theirs = by_tf_idf(details, [old[user] for user in users], candidates)
    wanted = [new[user] for user in users]
    yield _compared(f"{name}, new items", "nDCG@10", wanted, ours, "TF-IDF", theirs, goal)


@dataclasses.dataclass
class Fit:
    """One way to fit a data set. Its cases are measured once any towers have followed."""

    name: str
    cases: Sequence[Case]
    flags: str = ""
    with_items: bool = False
    without_launched: bool = False

    def describe(self) -> str:
        return " ".join(["fit"] + ["--items"] * self.with_items + self.flags.split())


NO_TOWERS = "--tower-steps 0"
RETAIL = [_next_weeks, _rest_of_basket, _bought_together]
FITS = [
    Fit("amazon-beauty", [functools.partial(_next_item, (0.097, 0.059))], NO_TOWERS),
    Fit("amazon-beauty", [functools.partial(_next_item, (0.112, 0.068))], with_items=True),
    Fit("amazon-beauty", [functools.partial(_next_item, (0.102, 0.059))], "--kind two_tower", True),
    Fit("online-retail", RETAIL, NO_TOWERS),
    Fit("online-retail", RETAIL, with_items=True),
    Fit("deskdrop", [_replay], NO_TOWERS),
    Fit("deskdrop", [_replay]),
    *(
        Fit(name, [functools.partial(_new_items, name, goal)], flags, True, without_launched=True)
        for name, goal in (("online-retail", 0.28), ("amazon-beauty", 0.054))
        for flags in (NO_TOWERS, "")
    ),
]


def _fit(address: str, fit: Fit, train: Log) -> float:
    """Returns the seconds until the model is final."""
    folder = public_data.FOLDER / fit.name
    flags = fit.flags + f" --items {shlex.quote(str(folder / 'items.csv.gz'))}" * fit.with_items
    with tempfile.NamedTemporaryFile("w", suffix=".csv", newline="") as rest:
        if fit.without_launched:
            rows = (event[:3] for event in train if not _is_launched(event.item))
            csv.writer(rest).writerows([("user", "item", "time"), *rows])
            rest.flush()
        file = Path(rest.name) if fit.without_launched else folder / "train.csv.gz"
        return public_data.fit(address, file, flags) + public_data.wait_for_towers(address)


def _measure(address: str, fit: Fit) -> Iterator[Result]:
    files = [public_data.FOLDER / fit.name / f"{part}.csv.gz" for part in ("train", "test")]
    if not all(file.exists() for file in files):
        yield Absent("lists", fit.name, "baselines", None, "FACTORD_DATASETS lacks it")
        return
    train, test = map(public_data.read_events, files)
    seconds = _fit(address, fit, train)
    if not fit.without_launched:
        limit = FIT_LIMIT if fit.flags == NO_TOWERS else TOWERS_LIMIT
        case = f"{fit.name}, time; {fit.describe()}"
        yield Comparison("lists", case, "the limit", "s", 1, [seconds], [limit], cost=True)
    for measure in fit.cases:
        for row in measure(processes.client(address), train, test):
            yield dataclasses.replace(row, case=f"{row.case}; {fit.describe()}")


def run() -> Iterator[Result]:
    with processes.data_directory() as data, processes.serve(data, "sync") as server:
        for fit in FITS:
            yield from _measure(server.address, fit)
