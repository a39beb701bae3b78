"""The columns of a table of pandas, Polars or Arrow, none of which this package imports."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

# The types, as Arrow and Polars spell them, of which NumPy holds every value and a null.
_HELD_WITH_NULLS = re.compile(r"float|double|timestamp|date|duration")
_INTEGERS = re.compile(r"u?int(8|16|32|64)$")


def _library_of(data: Any) -> str:
    return type(data).__module__.partition(".")[0]


def is_frame(data: Any) -> bool:
    return hasattr(type(data), "columns") or hasattr(data, "columns")


def is_arrow_column(data: Any) -> bool:
    """Polars keeps its columns as Arrow does."""
    return _library_of(data) in ("pyarrow", "polars") and hasattr(data, "to_numpy")


def _text_of_bytes(value: bytes) -> str:
    """As from a Parquet file."""
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.hex()


def arrow_column_as_array(column: Any) -> NDArray[Any]:
    """Left to itself, NumPy would make floats of integers that have a null among them."""
    is_polars = _library_of(column) == "polars"
    kind = str(column.dtype if is_polars else column.type).lower()
    nulls = column.null_count() if is_polars else column.null_count
    if _HELD_WITH_NULLS.match(kind) or (_INTEGERS.match(kind) and not nulls):
        return np.asarray(column)
    values = column.to_list() if is_polars else column.to_pylist()
    if "binary" in kind:
        values = [_text_of_bytes(each) if isinstance(each, bytes) else each for each in values]
    return np.fromiter(values, dtype=object, count=len(values))


def _flattened_polars(name: str, column: Any) -> Iterator[tuple[str, Any]]:
    if not hasattr(column.dtype, "fields"):
        yield name, column
        return
    for field in column.struct.fields:
        yield from _flattened_polars(f"{name}.{field}", column.struct.field(field))


def columns_of(frame: Any) -> list[tuple[Any, Any]]:
    """Each name with its values. As in a file, a field of a struct is the column "outer.inner"."""
    if hasattr(frame, "iloc"):
        if any(name is not None and name not in list(frame.columns) for name in frame.index.names):
            frame = frame.reset_index()  # A groupby leaves columns there.
        return [(name, frame.iloc[:, i]) for i, name in enumerate(frame.columns)]
    if _library_of(frame) == "polars":
        columns = frame.lazy().collect().get_columns()
        return [pair for column in columns for pair in _flattened_polars(column.name, column)]
    if _library_of(frame) == "pyarrow":
        while hasattr(frame, "flatten") and (flat := frame.flatten()).schema != frame.schema:
            frame = flat
        pairs = zip(frame.schema.names, frame.columns, strict=True)
        return [pair for pair in pairs if not pair[0].startswith("__index_level_")]
    return [(name, frame[name]) for name in frame.columns]
