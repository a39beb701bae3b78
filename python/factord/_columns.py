"""The raw values of a table's columns, for a model that takes them by name."""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from factord import v1
from factord._dataframes import columns_of, is_frame
from factord._frames import text_of
from factord._ids import as_array
from factord._times import as_time_array
from factord.errors import InvalidArgument

_CHUNK_ROWS = 32768
_CHUNK_BYTES = 2 << 20


def is_table(data: Any) -> bool:
    return is_frame(data) or isinstance(data, Mapping)


def _field_of(value: Any) -> str:
    """As a file would have it."""
    if isinstance(value, list | tuple | set | frozenset | np.ndarray):
        return "|".join(map(text_of, value))
    if isinstance(value, timedelta):
        return text_of(value.total_seconds())
    return value.decode(errors="replace") if isinstance(value, bytes) else text_of(value)


def _vector_of(values: Any) -> NDArray[Any]:
    if isinstance(values, list | tuple):  # NumPy would make a matrix of lists that are alike.
        return np.fromiter(values, dtype=object, count=len(values))
    array = as_time_array(values) if hasattr(values, "dtype") else as_array(values)
    if array.ndim > 1:
        return np.fromiter(array, dtype=object, count=len(array))
    return array.reshape(-1)


def as_texts(values: Any) -> NDArray[Any]:
    return np.array([_field_of(value) for value in _vector_of(values).tolist()], dtype=object)


def encode_values(name: str, values: NDArray[Any]) -> v1.Input:
    kind = values.dtype.kind
    if kind == "f":
        if values.dtype.itemsize < 8:  # Its shortest spelling, as in a file.
            values = values.astype(str).astype(np.float64)
        return v1.Input(name=name, values=v1.Values(numbers=values.tolist()))
    if kind == "i" or (kind == "u" and values.dtype.itemsize < 8):
        return v1.Input(name=name, values=v1.Values(ints=values.tolist()))
    if kind == "m":
        return encode_values(name, values / np.timedelta64(1, "s"))
    if kind == "M":
        values = np.datetime_as_string(values, unit="s")
    entries: dict[str, int] = {}
    positions = [
        entries.setdefault(value if type(value) is str else _field_of(value), len(entries))
        for value in values.tolist()
    ]
    return v1.Input(name=name, values=v1.Values(texts=list(entries), positions=positions))


class Columns:
    """Those of a DataFrame, or of a dict of arrays in which one value goes with all rows."""

    def __init__(self, data: Any) -> None:
        pairs = list(data.items()) if isinstance(data, Mapping) else columns_of(data)
        self._columns = [
            (str(name) or str(place), _vector_of(values))
            for place, (name, values) in enumerate(pairs, 1)
        ]
        self.categoricals = [
            str(name)
            for name, values in pairs
            if getattr(getattr(values, "dtype", None), "name", "") == "category"
            and values.dtype.categories.dtype.kind in "iuf"
        ]
        sizes = {len(values) for _, values in self._columns}
        if len(sizes - {1}) > 1 or sizes == {0, 1}:
            raise InvalidArgument(f"the columns have {sorted(sizes)} values; make them equal")
        self.count = max(sizes - {1}, default=1) if sizes else 0

    def take_label(self, label: Any, schema: v1.Schema) -> None:
        """Gives the column `label` the name that the model knows its label by."""
        names = [name for name, _ in self._columns]
        if str(label) not in names:
            raise InvalidArgument(f"label is {label!r}, and the columns are {names}")
        own = schema.label or "labels"
        self._columns = [
            (own if name == str(label) else name, values)
            for name, values in self._columns
            if name != own or name == str(label)
        ]

    def inputs(self, part: slice = slice(None), *, shared: bool = False) -> list[v1.Input]:
        """With `shared`, a single value is sent once, and otherwise once for each row."""
        rows = len(range(self.count)[part])
        return [
            encode_values(
                name,
                values[part] if len(values) != 1 else values if shared else values.repeat(rows),
            )
            for name, values in self._columns
        ]

    def chunks(self, most: int = _CHUNK_ROWS) -> Iterator[v1.FitChunk]:
        first = 0
        while first < self.count:
            chunk = v1.FitChunk(inputs=self.inputs(slice(first, first + most)))
            if chunk.ByteSize() > _CHUNK_BYTES and most > 1:
                most = (min(most, self.count - first) + 1) // 2
                continue
            yield chunk
            first += most


def add_schema(
    spec: v1.ModelSpec,
    label: Any,
    types: Mapping[Any, str] | None,
    time: Any,
    day_first: bool | None,
) -> None:
    """Puts what `fit` was told about a table into the spec."""
    known = [
        value.name.removeprefix("DATATYPE_").lower() for value in v1.Datatype.DESCRIPTOR.values
    ]
    given = dict(types or {})
    if label is not None:
        spec.schema.label = str(label)
    if time is not None:
        spec.schema.time = "" if time is False else str(time)
        given |= {} if time is False else {time: "time"}
    if day_first is not None:
        spec.schema.day_first = day_first
    for name, kind in given.items():
        if kind not in known[1:]:
            raise InvalidArgument(f"the type of {name!r} is {kind!r}; give one of {known[1:]}")
        spec.schema.columns.add(name=str(name), type=known.index(kind))
