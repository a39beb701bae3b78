"""From arrays and data frames to users, items and labels."""

import os
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from factord import v1
from factord._arrays import Floats, as_floats
from factord._connection import Connection
from factord._frames import Frame, text_of
from factord._ids import Ids, as_array, lacks_id, tidy_ids, totals_among
from factord.errors import InvalidArgument

Mask = NDArray[np.bool_]


class Events(NamedTuple):
    users: NDArray[Any]
    items: NDArray[Any]
    labels: Floats  # Empty if there are none.
    columns: str = ""  # Says which of a frame's they are.


def warn(message: str) -> None:
    """About the caller's own line."""
    level, caller = 2, sys._getframe(1)
    while caller.f_back and os.path.dirname(caller.f_code.co_filename) == os.path.dirname(__file__):
        level, caller = level + 1, caller.f_back
    warnings.warn(message, stacklevel=level)


def rows_to_keep(count: int, causes: dict[str, Mask]) -> Mask:
    """Those with none of the causes. The others are counted, each by its first."""
    keep = np.ones(count, dtype=bool)
    counts = []
    for cause, rows in causes.items():
        if left_out := np.count_nonzero(rows & keep):
            counts.append(f"{left_out:,} {cause}")
            keep &= ~rows
    if counts and not keep.any():
        raise InvalidArgument(f"no row is left: there are {', '.join(counts)}")
    if counts:
        warn(f"left out {count - np.count_nonzero(keep):,} of {count:,} rows: {', '.join(counts)}")
    return keep


def _lacking_ids(users: NDArray[Any], items: NDArray[Any], exact: bool) -> dict[str, Mask]:
    return {"with no user": lacks_id(users, exact), "with no item": lacks_id(items, exact)}


def events_of_arrays(users: Ids, items: Ids, labels: ArrayLike = (), *, exact: bool) -> Events:
    who, what = np.atleast_1d(as_array(users), as_array(items))
    how = as_floats(labels).reshape(-1)
    if len(what) != len(who) or len(how) not in (0, len(who)):
        counts = f"{len(who)} users, {len(what)} items and {len(how)} labels"
        raise InvalidArgument(f"there are {counts}; make them equal")
    if who.ndim == what.ndim == 1:
        keep = rows_to_keep(len(who), _lacking_ids(who, what, exact))
        if not keep.all():
            who, what, how = who[keep], what[keep], how[keep] if len(how) else how
    return Events(tidy_ids(who, exact), tidy_ids(what, exact), how)


def _labels(frame: Frame, chosen: v1.ChooseColumnsResponse, keep: Mask) -> Floats:
    if not chosen.HasField("label"):
        return as_floats(())
    values = frame.column(chosen.label)[keep]
    gaps = np.flatnonzero(lacks_id(values, exact=False))
    if len(gaps):
        ids = [frame.names[chosen.user], frame.names[chosen.item]]
        raise InvalidArgument(
            f"the label {frame.names[chosen.label]!r} is nan or missing in {len(gaps):,} rows; "
            f"drop them, or read every row with no label by columns={ids}"
        )
    if values.dtype == object and any(isinstance(value, str) for value in values):
        return as_floats(frame.parse(chosen.label, values, v1.COLUMN_TYPE_NUMBER))
    return as_floats(values)


def _times(frame: Frame, positions: Sequence[int], keep: Mask) -> NDArray[Any]:
    """Numbers that sort as the times do. A missing one comes first."""
    columns = [frame.column(position)[keep] for position in positions]
    if len(columns) == 1 and columns[0].dtype.kind in "Mmi":
        return columns[0].astype(np.int64)
    parts = zip(*(map(text_of, column) for column in columns), strict=True)
    texts = [" ".join(part) if part[0] else "" for part in parts]
    return np.array(frame.parse(positions[0], texts, v1.COLUMN_TYPE_TIME))


def _latest_ratings(events: Events, times: Callable[[], NDArray[Any]]) -> Events:
    pairs = list(zip(events.users.tolist(), events.items.tolist(), strict=True))
    if len(set(pairs)) == len(pairs):
        return events
    latest = {pairs[row]: row for row in np.argsort(times(), kind="stable").tolist()}
    rows = np.sort(np.fromiter(latest.values(), dtype=np.int64))
    return Events(events.users[rows], events.items[rows], events.labels[rows], events.columns)


def events_of_frame(
    client: Connection, data: Any, columns: Sequence[Any] | None, rates: Callable[[], bool]
) -> Events:
    """`rates` says whether the labels are ratings, of which a pair's latest counts."""
    frame = Frame(client, data)
    if columns is not None and len(columns) not in (2, 3):
        raise InvalidArgument(f"columns is {list(columns)}; give a user, an item and any label")
    chosen = frame.choose(() if columns is None else frame.positions_of(columns))
    label = f"label {frame.names[chosen.label]!r}" if chosen.HasField("label") else "no label"
    taken = f"user {frame.names[chosen.user]!r}, item {frame.names[chosen.item]!r} and {label}"
    if chosen.guessed:
        warn(f"taking {taken}; columns= chooses others")

    exact = client.exact_ids
    users, items = frame.column(chosen.user), frame.column(chosen.item)
    causes = _lacking_ids(users, items, exact)
    if not exact:  # Beside a user and an item, the first field may be a brand called Total.
        no_event = causes["with no user"] | causes["with no item"] | (chosen.item == 0)
        totals = totals_among(users) | (totals_among(frame.column(0)) & no_event)
        causes = {"of totals": totals} | causes
    keep = rows_to_keep(len(users), causes)
    events = Events(
        tidy_ids(users[keep], exact),
        tidy_ids(items[keep], exact),
        _labels(frame, chosen, keep),
        f"took {taken}",
    )
    if chosen.time and len(events.labels) and rates():
        time = frame.names[chosen.time[0]]
        events = events._replace(columns=f"{events.columns}, with times from {time!r}")
        return _latest_ratings(events, lambda: _times(frame, chosen.time, keep))
    return events
