"""Between arrays and the bulk data of messages."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from factord import v1
from factord._ids import Ids, as_array, as_ids
from factord.errors import InvalidArgument

Floats = NDArray[np.float32]


class Bags(NamedTuple):
    """A list of weighted ids for each example: all ids in a row, and how many each has."""

    ids: Ids
    sizes: ArrayLike
    weights: ArrayLike | None = None


def as_floats(values: ArrayLike) -> Floats:
    if hasattr(values, "detach"):  # A tensor of PyTorch.
        values = values.detach().cpu().float()
    try:
        with np.errstate(over="ignore"):  # The server names what is not finite.
            return np.asarray(values, dtype="<f4")
    except (TypeError, ValueError) as failure:
        raise InvalidArgument(f"the values are no array of numbers: {failure}") from None


def encode_ids(ids: Ids) -> v1.Ids:
    array = as_ids(ids)
    if array.dtype == object:
        return v1.Ids(strings=array.tolist())
    # On the wire this is field 1, a varint of its length, and the array's own bytes.
    length = bytearray()
    size = array.nbytes
    while size >= 0x80:
        length.append(size & 0x7F | 0x80)
        size >>= 7
    return v1.Ids.FromString(b"\x0a" + length + bytes([size]) + array.tobytes())


def decode_ids(ids: v1.Ids) -> NDArray[Any]:
    if ids.strings:
        return np.array(list(ids.strings), dtype=object)
    return np.array(list(ids.ints), dtype=np.int64)


def encode_rows(table: str, ids: Ids, values: ArrayLike) -> v1.Rows:
    matrix = as_floats(values)
    width = matrix.shape[-1] if matrix.ndim > 1 else 0
    return v1.Rows(table=table, ids=encode_ids(ids), width=width, raw=matrix.tobytes())


def decode_rows(rows: v1.Rows) -> Floats:
    return np.frombuffer(bytearray(rows.raw), dtype="<f4").reshape(-1, rows.width)


def bags_of(matrix: Any) -> Bags:
    """The rows of a SciPy matrix, whose column numbers are the ids."""
    rows = matrix.tocsr()
    return Bags(rows.indices, np.diff(rows.indptr), rows.data)


def count_examples(data: Any) -> int:
    """Of any input."""
    if isinstance(data, Bags):
        return len(np.asarray(data.sizes))
    shape = data.shape if hasattr(data, "shape") else as_array(data).shape
    return int(shape[0]) if shape else 1


def some_examples(data: Any, part: slice) -> Any:
    """Of any input. One that has a single entry goes with every part."""
    if part == slice(None) or count_examples(data) == 1:
        return data
    if not isinstance(data, Bags):
        return data.tocsr()[part] if hasattr(data, "tocsr") else as_array(data)[part]
    sizes = np.asarray(data.sizes)
    entries = slice(sizes[: part.start].sum(), sizes[: part.stop].sum())
    weights = None if data.weights is None else as_floats(data.weights)[entries]
    return Bags(as_array(data.ids)[entries], sizes[part], weights)


def encode_input(name: str, data: Any) -> v1.Input:
    """Bags or a SciPy matrix are bags, floats or two dimensions a matrix, and all else ids."""
    if hasattr(data, "tocsr"):
        data = bags_of(data)
    if isinstance(data, Bags):
        weights = [] if data.weights is None else as_floats(data.weights).tolist()
        sizes = np.asarray(data.sizes).tolist()
        return v1.Input(
            name=name, bags=v1.Bags(ids=encode_ids(data.ids), sizes=sizes, weights=weights)
        )
    array = as_array(data)
    if array.ndim > 1 or any(isinstance(first, float | np.floating) for first in array.flat[:1]):
        return v1.Input(name=name, matrix=v1.Matrix(raw=as_floats(data).tobytes()))
    return v1.Input(name=name, ids=encode_ids(data))
