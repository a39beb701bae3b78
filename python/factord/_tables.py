"""The key-value store."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from factord import v1
from factord._arrays import Floats, decode_ids, decode_rows, encode_ids, encode_rows
from factord._connection import Connection
from factord._ids import Ids
from factord._specs import parse
from factord.errors import InvalidArgument

# (ids, matrix) by table; or (table, ids, matrix) in a list, where a table can come twice.
Entries = Mapping[str, tuple[Ids, ArrayLike]] | Sequence[tuple[str, Ids, ArrayLike]]


@dataclass(frozen=True)
class Rows:
    """Some rows of a table. It unpacks as `ids, values`."""

    ids: NDArray[Any]  # Of int64, or of str.
    values: Floats
    version: int
    model: str

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return iter((self.ids, self.values))


@dataclass(frozen=True)
class Pulled:
    """`pulled[table]` has a row for each id that was asked for, in that order."""

    rows: dict[str, Floats]
    missing: dict[str, NDArray[np.int64]]  # The positions of the ids that have no row yet.
    version: int
    model: str  # The one that answered, if an alias was asked.

    def __getitem__(self, table: str) -> Floats:
        return self.rows[table]


@dataclass(frozen=True)
class Pushed:
    version: int
    rejections: list[v1.Rejection]
    absent_workers: list[int]


def _encode_entries(entries: Entries) -> list[v1.Rows]:
    if not isinstance(entries, Mapping):
        return [encode_rows(table, ids, values) for table, ids, values in entries]
    if not all(isinstance(entry, tuple | list) and len(entry) == 2 for entry in entries.values()):
        raise InvalidArgument("give rows as {table: (ids, values)}")
    return [encode_rows(table, ids, values) for table, (ids, values) in entries.items()]


def _encode_keys(keys: Mapping[str, Ids]) -> list[v1.Keys]:
    if not isinstance(keys, Mapping):
        raise InvalidArgument("give ids as {table: ids}")
    return [v1.Keys(table=table, ids=encode_ids(ids)) for table, ids in keys.items()]


def _pulled(entries: Sequence[v1.Rows], version: int, model: str) -> Pulled:
    missing = {rows.table: np.array(list(rows.missing), dtype=np.int64) for rows in entries}
    return Pulled({rows.table: decode_rows(rows) for rows in entries}, missing, version, model)


def _pushed(reply: v1.PushResponse | v1.PushPullResponse) -> Pushed:
    return Pushed(reply.version, list(reply.rejections), list(reply.absent_workers))


class Tables(Connection):
    def create_table(
        self, model: str, table: str, width: int, *, request_id: str = "", **spec: Any
    ) -> int:
        """The keywords are the fields of a TableSpec, such as `optimizer="adam"`."""
        parsed = parse(v1.TableSpec(), spec | {"width": width})
        request = v1.CreateTableRequest(
            model=model, table=table, spec=parsed, request_id=request_id
        )
        return int(self.call(request).version)

    def update_table(self, model: str, table: str, *, request_id: str = "", **fields: Any) -> int:
        """Takes `optimizer`, `lr_mult`, `wd_mult`, `merger` and `expire_seconds`."""
        request = v1.UpdateTableRequest(model=model, table=table, request_id=request_id)
        return int(self.call(parse(request, fields)).version)

    def assign(self, model: str, rows: Entries, *, request_id: str = "") -> int:
        """Sets rows, and clears their optimizer state."""
        request = v1.AssignRequest(model=model, rows=_encode_entries(rows), request_id=request_id)
        return int(self.call(request).version)

    def delete_rows(self, model: str, keys: Mapping[str, Ids], *, request_id: str = "") -> int:
        request = v1.DeleteRowsRequest(model=model, keys=_encode_keys(keys), request_id=request_id)
        return int(self.call(request).version)

    def pull(self, model: str, keys: Mapping[str, Ids], *, min_version: int = 0) -> Pulled:
        """Reads rows of several tables at one version. An absent row has its initial value."""
        reply = self.call(
            v1.PullRequest(model=model, keys=_encode_keys(keys), raw=True, min_version=min_version)
        )
        return _pulled(reply.rows, reply.version, reply.model)

    def pull_all(self, model: str, table: str, *, min_version: int = 0) -> Iterator[Rows]:
        """Each row of the table once, in chunks and in no set order, as it was at one version."""
        request = v1.PullAllRequest(model=model, table=table, raw=True, min_version=min_version)
        for reply in self._download(request):
            if reply.HasField("description"):
                model = reply.description.name
            for rows in reply.rows:
                yield Rows(decode_ids(rows.ids), decode_rows(rows), reply.version, model)

    def push(
        self,
        model: str,
        gradients: Entries,
        *,
        worker: int | None = None,
        round: int | None = None,
        base_version: int | None = None,
        request_id: str = "",
    ) -> Pushed:
        """One optimizer step on the rows named. In a round, it waits for the other workers."""
        request = v1.PushRequest(
            model=model,
            gradients=_encode_entries(gradients),
            worker=worker,
            round=round,
            base_version=base_version,
            request_id=request_id,
        )
        return _pushed(self.call(request))

    def push_pull(
        self,
        model: str,
        gradients: Entries,
        keys: Mapping[str, Ids] | None = None,
        *,
        worker: int | None = None,
        round: int | None = None,
        base_version: int | None = None,
        request_id: str = "",
    ) -> tuple[Pushed, Pulled]:
        """A push and then a pull in one call, by default of the rows that were pushed."""
        entries = _encode_entries(gradients)
        request = v1.PushPullRequest(
            model=model,
            gradients=entries,
            keys=_encode_keys(keys or {}),
            raw=True,
            worker=worker,
            round=round,
            base_version=base_version,
            request_id=request_id,
        )
        if not keys and len({rows.table for rows in entries}) < len(entries):
            raise InvalidArgument("a table has several entries, so say in `keys` what to pull")
        reply = self.call(request)
        return _pushed(reply), _pulled(reply.rows, reply.rows_version, model)

    def barrier(self, model: str, worker: int, *, request_id: str = "") -> int:
        """Waits for all other workers."""
        request = v1.BarrierRequest(model=model, worker=worker, request_id=request_id)
        return int(self.call(request).version)
