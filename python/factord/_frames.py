"""A data frame, read by the rules that the server shares with the command line."""

import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from factord import v1
from factord._connection import Connection
from factord._dataframes import columns_of
from factord._ids import as_array, is_null
from factord._times import as_time_array
from factord.errors import InvalidArgument

_PREVIEW_ROWS = 250  # From the start, and as many from the rest.
_PREVIEW_FIELDS = 12_000
_LONGEST_PREVIEW = 64
_PARSED_VALUES = 50_000
_PARSED_BYTES = 1 << 20


def text_of(value: Any) -> str:
    """As a file would have it."""
    if is_null(value):
        return ""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def _preview_of(value: Any) -> str:
    text = text_of(value).strip()
    return text if len(text) <= _LONGEST_PREVIEW else text[: _LONGEST_PREVIEW - 1] + text[-1]


def _is_index(column: NDArray[Any]) -> bool:
    if column.dtype.kind != "i" or column.min() < 0 or column.max() >= 2 * len(column):
        return False
    return bool(np.bincount(column).max() == 1)


def _in_python_terms(message: str) -> str:
    message = message.replace("--day-first", "day_first=True")
    message = message.replace("--month-first", "day_first=False")
    return re.sub("; give --.*", "; convert the column first", message)


def parse_column(
    connection: Connection,
    name: str,
    values: Any,
    kind: "v1.ColumnType",
    *,
    day_first: bool | None = None,
    rows: NDArray[Any] | None = None,
) -> list[Any]:
    """For each value its number, or its tags. An error names the value's entry in `rows`."""
    texts = [text_of(value).strip() for value in values]
    # The separator of tags is the one that most rows have, so their repeats count.
    sent = texts if kind == v1.COLUMN_TYPE_TAGS else list(dict.fromkeys(texts))
    calls = 1 + max(len(sent) // _PARSED_VALUES, sum(map(len, sent)) // _PARSED_BYTES)
    parsed: dict[str, Any] = {}
    # Each call gets an even sample, since its values have to show how the column is written.
    for some in (sent[first::calls] for first in range(calls)):
        request = v1.ParseColumnRequest(type=kind, name=name, values=some, day_first=day_first)
        try:
            reply = connection.call(request)
        except InvalidArgument as refusal:
            cause = _in_python_terms(str(refusal))
            bad = next((i for i, text in enumerate(texts) if f'"{text}"' in cause), None)
            row = "" if rows is None or bad is None else f"at position {rows[bad]}, "
            raise InvalidArgument(f"in column {name!r}, {row}{cause}") from None
        results = reply.numbers or [list(tags.fields) for tags in reply.tags]
        parsed |= zip(some, results, strict=True)
    return [parsed[text] for text in texts]


class Frame:
    def __init__(self, connection: Connection, frame: Any) -> None:
        columns = columns_of(frame)
        self.connection = connection
        self.names = [name for name, _ in columns]
        self._values = [values for _, values in columns]

    def column(self, position: int, rows: NDArray[Any] | None = None) -> NDArray[Any]:
        values = self._values[position]
        if rows is not None:
            values = values.take(rows) if hasattr(values, "take") else values[rows]
        return as_array(values)

    def time_column(self, position: int) -> NDArray[Any]:
        return as_time_array(self._values[position])

    def choose(
        self,
        given: Sequence[int] = (),
        *,
        catalogue: bool = False,
        time: Any = None,
        event: Any = None,
    ) -> v1.ChooseColumnsResponse:
        """Asks the server which column is which. `time` and `event` are those of a Reading."""
        count = len(self._values[0]) if self._values else 0
        half = max(min(_PREVIEW_ROWS, _PREVIEW_FIELDS // (2 * len(self.names) or 1)), 1)
        rows = np.arange(min(half, count))
        if count > half:
            rows = np.union1d(rows, np.linspace(half, count - 1, half).astype(int))
            # A sample of a shuffled index shows what it is only once it is in order.
            if self.names and _is_index(first := self.column(0)):
                rows = rows[np.argsort(first[rows])]
        columns = [map(_preview_of, self.column(i, rows)) for i in range(len(self.names))]
        numbered = self.names == list(range(len(self.names)))  # As with header=None.
        request = v1.ChooseColumnsRequest(
            header=[] if numbered else map(_preview_of, self.names),
            rows=[v1.TextRow(fields=row) for row in zip(*columns, strict=True)],
            catalogue=catalogue,
            given=given,
            time=self._position_of("time", time),
            event=self._position_of("event", event),
            no_time=time is False,
            no_event=event is False,
        )
        try:
            chosen: v1.ChooseColumnsResponse = self.connection.call(request)
        except InvalidArgument as refusal:
            raise InvalidArgument(f"{refusal}; give columns=") from None
        return chosen

    def _position_of(self, keyword: str, name: Any) -> int | None:
        if name is None or name is False:
            return None
        if not isinstance(name, Hashable):
            raise InvalidArgument(f"{keyword}= names a column; give its values as {keyword}s=")
        if name not in self.names:
            raise InvalidArgument(f"{keyword} is {name!r}, and the frame has {self.names}")
        return self.names.index(name)

    def positions_of(self, names: Sequence[Any]) -> list[int]:
        if absent := [name for name in names if name not in self.names]:
            raise InvalidArgument(f"columns has {absent}, and the frame has {self.names}")
        if len(set(names)) < len(names):
            raise InvalidArgument(f"columns is {list(names)}, which has one twice")
        return [self.names.index(name) for name in names]

    def parse(self, position: int, values: Any, kind: "v1.ColumnType") -> list[Any]:
        return parse_column(self.connection, str(self.names[position]), values, kind)
