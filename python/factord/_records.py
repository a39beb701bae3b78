"""What a model knows of its items and users: describing, reading and erasing it."""

import json
from collections.abc import Sequence
from typing import Any

from factord import v1
from factord._arrays import encode_ids
from factord._catalogue import Items, check_items, items_of
from factord._columns import as_texts
from factord._connection import Connection
from factord._dataframes import is_frame
from factord._events import warn
from factord._ids import Ids, check_lengths, tidy_ids
from factord._parts import call_in_parts
from factord._program import are_paths, run_on_file
from factord._reading import Reading
from factord.errors import InvalidArgument


class Records(Connection):
    def update_items(
        self,
        model: str,
        items: Items = (),
        *,
        columns: Sequence[Any] | None = None,
        details_from: str = "",
        request_id: str = "",
    ) -> int:
        """An item has an `id`, and any of `title`, `tags`, `attributes` and `available`.

        A table or a path is read as by `factord items`. `columns` names the id, the title, the
        tags and the availability, or the first few, with None for one that it lacks. In place of
        `items`, `details_from` names a model whose details replace these. Returns the version.
        """
        if are_paths(items):
            if details_from or request_id:
                raise InvalidArgument("a file goes without details_from and request_id")
            names = columns and ["" if name is None else name for name in columns]
            reply, _ = run_on_file(self, ["items"], [model], items, Reading(names))
            return int(json.loads(reply)["version"])
        changes = items_of(self, items, columns)

        def request_of(part: slice) -> v1.UpdateItemsRequest:
            return v1.UpdateItemsRequest(
                model=model, items=changes[part], details_from=details_from, request_id=request_id
            )

        parts = call_in_parts(self, len(changes), request_of, lambda: check_items(changes))
        replies = [reply for _, reply in parts]
        known = sum(reply.known_items for reply in replies)
        misses = [reply.near_miss for reply in replies if reply.near_miss]
        counted = all(reply.HasField("known_items") for reply in replies)
        if misses or (is_frame(items) and counted and known == 0):
            warn("; ".join([f"the model knows {known:,} of {len(changes):,} ids", *misses[:1]]))
        return int(replies[-1].version)

    def get_history(
        self, model: str, user: int | str, *, min_version: int = 0
    ) -> list[v1.HistoryEntry]:
        """Returns all that the model's history has of a user, in order of item."""
        request = v1.GetHistoryRequest(
            model=model,
            user=str(tidy_ids([user], self.exact_ids)[0]),
            page_size=1000,
            min_version=min_version,
        )
        return [entry for page in self._pages(request) for entry in page.entries]

    def forget(
        self,
        model: str,
        *,
        users: Ids | None = None,
        items: Ids | None = None,
        column: str = "",
        values: Ids | None = None,
        request_id: str = "",
    ) -> v1.ForgetResponse:
        """Erases users, or items, or with both the pairs that they make; or a column's values."""
        given = {"users": users, "items": items}
        lists = {
            name: tidy_ids(ids, self.exact_ids) for name, ids in given.items() if ids is not None
        }
        if values is not None:
            lists["values"] = as_texts(values)
        counts = {len(ids) for ids in lists.values()}

        def check() -> None:
            if len(counts) > 1:
                raise InvalidArgument("users and items together name pairs, so make them equal")
            for name in lists.keys() - {"values"}:
                check_lengths(lists[name])

        def request_of(part: slice) -> v1.ForgetRequest:
            fields: dict[str, Any] = {
                name: v1.Ids(strings=ids[part]) if name == "values" else encode_ids(ids[part])
                for name, ids in lists.items()
            }
            return v1.ForgetRequest(model=model, column=column, request_id=request_id, **fields)

        parts = call_in_parts(self, max(counts, default=0), request_of, check)
        replies = [reply for _, reply in parts]
        return v1.ForgetResponse(
            model=replies[-1].model,
            version=replies[-1].version,
            pairs=sum(reply.pairs for reply in replies),
            rows=sum(reply.rows for reply in replies),
            checkpoints=dict.fromkeys(name for reply in replies for name in reply.checkpoints),
        )
