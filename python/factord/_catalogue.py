"""From dicts and data frames to items' details."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from factord import v1
from factord._connection import Connection
from factord._dataframes import is_frame
from factord._events import rows_to_keep
from factord._frames import Frame, text_of
from factord._ids import check_lengths, is_null, lacks_id, tidy_ids, totals_among
from factord._specs import parse
from factord.errors import InvalidArgument

_PARTS = ("item", "title", "tags", "available")
_LISTS = (list, tuple, set, frozenset, np.ndarray)
_LONGEST_TITLE, _MOST_TAGS, _LONGEST_TAG = 1024, 64, 256
_LONGEST_ATTRIBUTE = 120

Items = Iterable[Mapping[str, Any] | v1.Item] | Any  # Or a DataFrame.


def as_tags(tags: str | Sequence[str]) -> list[str]:
    return [tags] if isinstance(tags, str) else list(tags)


def _item_of(item: Mapping[str, Any] | v1.Item, exact: bool) -> v1.Item:
    if isinstance(item, v1.Item):
        return item
    fields = {name: value for name, value in item.items() if name == "id" or not is_null(value)}
    if "id" in fields:
        fields["id"] = str(tidy_ids([fields["id"]], exact)[0])
    if "tags" in fields:
        fields["tags"] = as_tags(fields["tags"])
        fields.setdefault("remove_tags", not fields["tags"])
    if isinstance(attributes := fields.get("attributes"), Mapping):
        fields["attributes"] = [
            {"name": name, "values": _flattened(values)} for name, values in attributes.items()
        ]
    return parse(v1.Item(), fields)


def check_items(items: Sequence[v1.Item]) -> None:
    """The server's checks, for a call that is about to be split."""
    check_lengths(np.array([item.id for item in items], dtype=object))
    for item in items:
        tags_fit = all(0 < len(tag.encode()) <= _LONGEST_TAG for tag in item.tags)
        if len(item.title.encode()) > _LONGEST_TITLE or len(item.tags) > _MOST_TAGS or not tags_fit:
            raise InvalidArgument(
                f"item {item.id!r} is past the limits: a title of {_LONGEST_TITLE} bytes, and "
                f"{_MOST_TAGS} tags of 1 to {_LONGEST_TAG}"
            )


def _chosen_positions(chosen: v1.ChooseColumnsResponse) -> dict[str, int]:
    present = {field.name: value for field, value in chosen.ListFields()}
    return {"item": chosen.item} | {part: present[part] for part in _PARTS if part in present}


def _named_positions(frame: Frame, columns: Sequence[Any]) -> dict[str, int]:
    named = {part: name for part, name in zip(_PARTS, columns, strict=False) if name is not None}
    if "item" not in named or len(columns) > len(_PARTS):
        raise InvalidArgument(
            f"columns is {list(columns)}; give an id, title, tags and availability"
        )
    return dict(zip(named, frame.positions_of(list(named.values())), strict=True))


def _flattened(value: Any) -> list[str]:
    if isinstance(value, Mapping):
        raise InvalidArgument("the tags are records with keys; make them a list of names")
    if isinstance(value, _LISTS):
        return [tag for part in value for tag in _flattened(part)]
    return [text] if (text := text_of(value).strip()) else []


def _tags(frame: Frame, position: int, values: Any) -> list[list[str]]:
    listed = [isinstance(value, _LISTS) for value in values]
    texts = [value for value, is_list in zip(values, listed, strict=True) if not is_list]
    parsed = iter(frame.parse(position, texts, v1.COLUMN_TYPE_TAGS))
    return [
        _flattened(value) if is_list else next(parsed)
        for value, is_list in zip(values, listed, strict=True)
    ]


def _is_attribute_value(text: str) -> bool:
    return len(text.encode()) <= _LONGEST_ATTRIBUTE and "://" not in text


def _in_one_spelling(text: str) -> str:
    """Makes 42 of 42.0, and true of TRUE. "1.000" may be a thousand, so it stays."""
    if whole := re.fullmatch(r"(-?[0-9]+)[.,](?!000$)0+", text):
        return whole[1]
    return text.lower() if text.lower() in ("true", "false") else text


def _attribute_values(rows: Sequence[v1.Item], values: Any) -> dict[str, list[str]] | None:
    """Returns each item's values in a further column.

    Returns None for prose, links and records, and for a column in which one item's rows differ.
    """
    texts: dict[str, str] = {}
    for item, value, is_missing in zip(rows, values, lacks_id(values, exact=False), strict=True):
        try:
            text = "" if is_missing else _in_one_spelling("|".join(_flattened(value)))
        except InvalidArgument:
            return None
        known = texts.get(item.id, "")
        if not _is_attribute_value(text) or (known and text and known != text):
            return None
        texts[item.id] = known or text
    return {name: _flattened(text.split("|")) for name, text in texts.items()}


def _add_attribute(item: v1.Item, name: str, values: Iterable[str]) -> None:
    room = _MOST_TAGS - sum(len(attribute.values) for attribute in item.attributes)
    item.attributes.add(name=name, values=list(filter(_is_attribute_value, values))[:room])


def _items_of_frame(client: Connection, data: Any, columns: Sequence[Any] | None) -> list[v1.Item]:
    """An id gets its rows' first title and all their tags, and is available if any says so."""
    frame = Frame(client, data)
    if columns is None:
        chosen = frame.choose(catalogue=True)
        positions, further = _chosen_positions(chosen), sorted(chosen.attributes.items())
    else:
        positions, further = _named_positions(frame, columns), []
    ids = frame.column(positions["item"])
    exact = client.exact_ids
    no_id = lacks_id(ids, exact) if exact else lacks_id(ids, exact) | totals_among(ids)
    keep = rows_to_keep(len(ids), {"with no id": no_id})
    values = {part: frame.column(position)[keep] for part, position in positions.items()}
    merged: dict[str, v1.Item] = {}
    names = map(str, tidy_ids(values["item"], exact).tolist())
    rows = [merged.setdefault(name, v1.Item(id=name)) for name in names]

    for item, title in zip(rows, map(text_of, values.get("title", ())), strict=False):
        if title.strip() and not item.title:
            item.title = title.strip()
    if "tags" in values:
        for item, tags in zip(rows, _tags(frame, positions["tags"], values["tags"]), strict=True):
            item.tags[:] = dict.fromkeys([*item.tags, *tags])
            item.remove_tags = not item.tags
    if "available" in values:
        kind = v1.COLUMN_TYPE_AVAILABILITY
        stocks = frame.parse(positions["available"], values["available"], kind)
        for item, stock in zip(rows, stocks, strict=True):
            if not math.isnan(stock):
                item.available = item.available or stock > 0
    for position, name in further:
        if position == positions.get("tags"):
            for item in merged.values():
                _add_attribute(item, name, item.tags)
        elif found := _attribute_values(rows, frame.column(position)[keep]):
            for item in merged.values():
                _add_attribute(item, name, found[item.id])
    return list(merged.values())


def items_of(
    client: Connection, items: Items, columns: Sequence[Any] | None = None
) -> list[v1.Item]:
    if is_frame(items):
        return _items_of_frame(client, items, columns)
    return [_item_of(item, client.exact_ids) for item in items]
