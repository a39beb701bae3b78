"""Checkpoints, and moving whole models."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from factord import v1
from factord._arrays import as_floats, encode_rows
from factord._connection import Connection, new_request_id
from factord._ids import Ids, as_ids
from factord._specs import Placement, model_spec, placement_of
from factord.errors import InvalidArgument

_MAGIC = b"factord\n"
_CHUNK_BYTES = 1 << 20
_CHUNK_ROWS = 1 << 14


def _open_privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _table_of(name: str, data: ArrayLike | tuple[Ids, ArrayLike]) -> tuple[Any, Any]:
    values = as_floats(data[1] if isinstance(data, tuple) else data)
    matrix = values.reshape(-1, 1) if values.ndim < 2 else values
    ids = as_ids(data[0]) if isinstance(data, tuple) else np.arange(len(matrix))
    if matrix.ndim > 2 or len(ids) != len(matrix):
        raise InvalidArgument(f"table {name!r} has {len(ids)} ids for the shape {values.shape}")
    return ids, matrix


class Checkpoints(Connection):
    def save_checkpoint(self, model: str, name: str, *, request_id: str = "") -> v1.Checkpoint:
        request = v1.SaveCheckpointRequest(model=model, name=name, request_id=request_id)
        saved: v1.Checkpoint = self.call(request).checkpoint
        return saved

    def list_checkpoints(self, model: str) -> list[v1.Checkpoint]:
        pages = self._pages(v1.ListCheckpointsRequest(model=model))
        return [checkpoint for page in pages for checkpoint in page.checkpoints]

    def restore_checkpoint(
        self,
        model: str,
        name: str,
        *,
        into: str = "",
        in_place: bool = False,
        with_forgotten: bool = False,
        with_details: bool = False,
        placement: Placement | None = None,
        request_id: str = "",
    ) -> int:
        """Rolls the model back, or forks a new one `into`, less what it has forgotten since.

        Today's titles, tags and availability stay, unless `with_details` asks for the old ones.
        """
        request = v1.RestoreCheckpointRequest(
            model=model,
            name=name,
            into=into,
            in_place=in_place,
            with_forgotten=with_forgotten,
            with_details=with_details,
            placement=placement_of(placement),
            request_id=request_id,
        )
        return int(self.call(request).version)

    def delete_checkpoint(self, model: str, name: str, *, request_id: str = "") -> None:
        self.call(v1.DeleteCheckpointRequest(model=model, name=name, request_id=request_id))

    def download_checkpoint(
        self, model: str, path: str | os.PathLike[str], *, name: str = ""
    ) -> v1.Checkpoint:
        """Writes the live model, or a saved checkpoint, to a file that appears only when whole.

        The file is for its owner alone.
        """
        if os.fspath(path).endswith(".safetensors"):
            raise InvalidArgument("this writes a checkpoint; for safetensors, use `factord export`")
        draft = Path(f"{os.fspath(path)}.{new_request_id()}.part")
        try:
            with open(draft, "xb", opener=_open_privately) as file:
                replies = self._download(v1.DownloadCheckpointRequest(model=model, name=name))
                header: v1.Checkpoint = next(replies).header
                file.writelines(reply.chunk for reply in replies)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        return header

    def upload_checkpoint(
        self,
        model: str,
        path: str | os.PathLike[str],
        *,
        with_forgotten: bool = False,
        with_details: bool = False,
        placement: Placement | None = None,
        request_id: str = "",
    ) -> int:
        """Creates or replaces the model from such a file."""
        header = v1.UploadHeader(
            model=model,
            with_forgotten=with_forgotten,
            with_details=with_details,
            placement=placement_of(placement),
            request_id=request_id or new_request_id(),
        )
        with open(path, "rb") as file:
            if file.read(len(_MAGIC)) != _MAGIC:
                raise InvalidArgument(
                    f"{path} is no checkpoint; for safetensors and .params, use `factord import`"
                )

            def chunks() -> Iterator[v1.UploadCheckpointRequest]:
                offset = 0
                while chunk := os.pread(file.fileno(), _CHUNK_BYTES, offset):
                    offset += len(chunk)
                    yield v1.UploadCheckpointRequest(chunk=chunk)

            return int(self._upload(v1.UploadCheckpointRequest(header=header), chunks).version)

    def import_tables(
        self,
        model: str,
        tables: Mapping[str, Any],
        *,
        request_id: str = "",
        **spec: Any,
    ) -> int:
        """Creates or replaces the model, in one step, from rows that were learned elsewhere.

        A table is (ids, matrix), or a matrix whose row numbers are its ids. The keywords are
        those of `create_model`.
        """
        data = {name: _table_of(name, table) for name, table in tables.items()}
        description = v1.Model(spec=model_spec(spec))
        for name, (_, matrix) in data.items():
            description.tables.add(name=name, spec=v1.TableSpec(width=matrix.shape[1]))
        header = v1.UploadHeader(
            model=model, description=description, request_id=request_id or new_request_id()
        )

        def chunks() -> Iterator[v1.UploadCheckpointRequest]:
            for name, (ids, matrix) in data.items():
                step = min(_CHUNK_ROWS, 1 + _CHUNK_BYTES // max(1, 4 * matrix.shape[1]))
                for first in range(0, len(ids), step):
                    part = slice(first, first + step)
                    yield v1.UploadCheckpointRequest(
                        rows=encode_rows(name, ids[part], matrix[part])
                    )

        return int(self._upload(v1.UploadCheckpointRequest(header=header), chunks).version)
