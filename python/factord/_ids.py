"""Ids, as the command line reads them: tests/python/test_frames.py holds the two together."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
from numpy.typing import ArrayLike, NDArray

from factord._dataframes import arrow_column_as_array, is_arrow_column
from factord.errors import InvalidArgument

Ids = ArrayLike | Sequence[int | str]

MISSING_WORDS = {"null", "none", "nil", "nan", "-nan", "na", "n/a", "<na>", "#na", "#n/a"}
MISSING_WORDS |= {"\\n", "?", "undefined", "unknown", "missing"}
MISSING_WORDS |= {"(null)", "(none)", "(blank)", "(not set)", "[null]"}
MISSING_WORDS |= {"#ref!", "#value!", "#div/0!", "#name?", "#num!", "#null!"}
TOTAL_WORDS = {"total", "totals", "subtotal", "grandtotal", "sum"}
TOTAL_WORDS |= {"totale", "totaal", "summe", "gesamt", "gesamtergebnis"}

_INT64 = np.iinfo(np.int64)
_WRITTEN_AS_FLOAT = re.compile(r"(-?(?:0|[1-9]\d*))(?:[.,](\d+))?(?:([eE])\+(\d+))?", re.ASCII)
_DIGITS_OF_A_DOUBLE = 15
_LONGEST_ID = 256
_SPACES = " \t"


def as_array(data: Any) -> NDArray[Any]:
    """Left to itself, NumPy would make floats of some ids, and trim some strings."""
    if is_arrow_column(data):
        return arrow_column_as_array(data)
    if hasattr(getattr(data, "dtype", None), "construct_array_type"):  # One of pandas's own types.
        data = data.astype(object)
    return np.asarray(data) if hasattr(data, "__array__") else np.array(data, dtype=object)


def is_null(value: Any) -> bool:
    """None, NaN, and pandas's NA and NaT."""
    if isinstance(value, float | np.floating):
        return bool(np.isnan(value))
    if isinstance(value, Decimal):
        return value.is_nan()
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def lacks_id(ids: NDArray[Any], exact: bool) -> NDArray[np.bool_]:
    """Which are null or empty or, unless `exact`, blank or a word for "missing"."""
    if ids.dtype.kind == "f":
        return np.asarray(np.isnan(ids))
    if ids.dtype.kind in "iub":
        return np.zeros(len(ids), dtype=bool)

    def lacks(value: Any) -> bool:
        if not isinstance(value, str):
            return is_null(value)
        if exact:
            return not value
        word = value.strip(_SPACES)
        return word.lower() in MISSING_WORDS or word == "NaT" or not word.strip("-")

    return np.fromiter(map(lacks, ids.tolist()), dtype=bool, count=len(ids))


def totals_among(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Which say that their row sums the others."""
    texts = {v for v in values.tolist() if isinstance(v, str)} if values.dtype == object else set()
    totals = {text for text in texts if re.sub(r"[\W_]", "", text.lower()) in TOTAL_WORDS}
    if not totals:
        return np.zeros(len(values), dtype=bool)
    return np.array([isinstance(value, str) and value in totals for value in values], dtype=bool)


def check_lengths(ids: NDArray[Any]) -> None:
    """The server's check, for a call that is about to be split."""
    for text in ids.tolist() if ids.dtype == object else ():
        if not 0 < len(text.encode()) <= _LONGEST_ID:
            raise InvalidArgument(f"the id {text[:80]!r} must have 1 to {_LONGEST_ID} bytes")


def _whole_numbers(floats: NDArray[Any]) -> NDArray[np.int64]:
    """pandas makes floats of integers that have a gap among them."""
    if np.isnan(floats).any():
        raise InvalidArgument("an id is missing")
    if len(wrong := floats[floats != np.floor(floats)]):
        raise InvalidArgument(f"an id is {wrong[0]}; ids are integers or strings")
    if len(wrong := floats[np.abs(floats) >= 2.0 ** (np.finfo(floats.dtype).nmant + 1)]):
        raise InvalidArgument(
            f"the id {wrong[0]} is a float that has lost digits; read its column with dtype=str"
        )
    return floats.astype("<i8")


def _integer_or_text(value: Any, floats: bool) -> int | str:
    if isinstance(value, str):
        return value
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return int(value)
    if is_null(value):
        raise InvalidArgument("an id is missing")
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, Decimal) and value.is_finite() and value == int(value):
        return int(value)
    if floats and isinstance(value, float | np.floating):
        return int(_whole_numbers(np.array([value]))[0])
    raise InvalidArgument(f"an id is {value!r}; ids are integers or strings")


def _undo_float(text: str) -> str:
    """Makes 42 of 42.0 and of 4.2e+01."""
    match = _WRITTEN_AS_FLOAT.fullmatch(text)
    if not match:
        return text
    whole, fraction, letter, power = match.groups("")
    if not letter:
        return whole if not fraction.strip("0") and len(fraction) != 3 else text  # Not "1.000".
    exponent = int(power[:20])
    if len(whole.lstrip("-")) > 1 or fraction[exponent:].strip("0"):
        return text
    is_round = letter == "e" and not fraction  # R writes 100000 as 1e+05.
    if exponent >= _DIGITS_OF_A_DOUBLE or (exponent > len(fraction) and not is_round):
        raise InvalidArgument(
            f"the id {text!r} is a number that a spreadsheet has rounded; export its column as "
            "text, or give the Client exact_ids=True if it is meant so"
        )
    digits = whole + fraction[:exponent].ljust(exponent, "0")
    return digits if digits == str(int(digits)) else text


def as_ids(ids: Ids, *, floats: bool = False) -> NDArray[Any]:
    """A vector of int64, or one of str if any id is no int64."""
    array = as_array(ids)
    if array.ndim > 1:
        raise InvalidArgument(f"the ids have the shape {array.shape}; give a vector")
    array = array.reshape(-1)
    if array.dtype.kind == "i" or array.size == 0:
        return array.astype("<i8", copy=False)
    if floats and array.dtype.kind == "f":
        return _whole_numbers(array)
    values = [_integer_or_text(value, floats) for value in array.tolist()]
    if all(isinstance(value, int) and _INT64.min <= value <= _INT64.max for value in values):
        return np.array(values, dtype="<i8")
    return np.array([str(value) for value in values], dtype=object)


def tidy_ids(ids: Ids, exact: bool) -> NDArray[Any]:
    """Of users or items. The float 42.0 is 42 and, unless `exact`, so is the text " 42.0"."""
    array = as_ids(ids, floats=True)
    if exact or array.dtype != object:
        return array
    return np.array([_undo_float(text.strip(_SPACES)) for text in array.tolist()], dtype=object)
