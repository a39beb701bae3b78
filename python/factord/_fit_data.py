"""From data in memory to the chunks of a Fit or an Evaluate."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from factord import v1
from factord._arrays import as_floats, encode_ids, encode_input
from factord._connection import Connection
from factord._dataframes import is_frame
from factord._events import AskForm, Events, events_of_arrays, events_of_frame
from factord._reading import Reading
from factord.errors import InvalidArgument

Chunks = Callable[[], Iterator[v1.FitChunk]]

_CHUNK_ROWS = 32768
_CHUNK_FEATURES = 1 << 20
_CHUNK_ITEMS = 1024


def pair_chunks(events: Events) -> Chunks:
    def chunks() -> Iterator[v1.FitChunk]:
        for first in range(0, len(events.users), _CHUNK_ROWS):
            part = slice(first, first + _CHUNK_ROWS)
            yield v1.FitChunk(
                users=encode_ids(events.users[part]),
                items=encode_ids(events.items[part]),
                labels=events.labels[part].tolist(),
                **events.fields(part),
            )

    return chunks


def with_details(rows: Chunks, items: Sequence[v1.Item]) -> Chunks:
    def chunks() -> Iterator[v1.FitChunk]:
        yield from rows()
        for first in range(0, len(items), _CHUNK_ITEMS):
            yield v1.FitChunk(details=items[first : first + _CHUNK_ITEMS])

    return chunks


def feature_chunks(matrix: Any, labels: ArrayLike, reading: Reading) -> Chunks:
    reading.refuse_values("rows of features")
    reading.refuse_names()
    if not hasattr(matrix, "tocsr"):
        raise InvalidArgument("labels go with a SciPy sparse matrix of features")
    rows, targets = matrix.tocsr(), as_floats(labels).reshape(-1)
    if rows.shape[0] != len(targets):
        raise InvalidArgument(f"the matrix has {rows.shape[0]} rows for {len(targets)} labels")
    longest = np.diff(rows.indptr).max(initial=1)
    step = int(np.clip(_CHUNK_FEATURES // longest, 1, _CHUNK_ROWS))

    def chunks() -> Iterator[v1.FitChunk]:
        for first in range(0, len(targets), step):
            part = slice(first, first + step)
            features = encode_input("features", rows[part])
            yield v1.FitChunk(inputs=[features], labels=targets[part].tolist())

    return chunks


def events_of(
    client: Connection, data: Any, reading: Reading, form: AskForm, *, to_learn: bool = True
) -> Events:
    if hasattr(data, "tocoo"):
        reading.refuse_values("a matrix; give a tuple of users and items")
        entries = data.tocoo(copy=True)
        entries.sum_duplicates()
        data = entries.row, entries.col, entries.data
    if is_frame(data):
        return events_of_frame(client, data, reading, form, to_learn=to_learn)
    if isinstance(data, tuple) and len(data) in (2, 3):
        return events_of_arrays(client, reading, *data)
    raise InvalidArgument(
        f"cannot fit on a {type(data).__name__}, or evaluate on one; give a DataFrame, a SciPy "
        "sparse matrix, a path or a tuple of users, items and perhaps labels"
    )
