"""PyTorch modules whose tables live in factord."""

import contextlib
import math
import time
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from factord import errors, v1
from factord._arrays import Floats, as_floats
from factord._connection import new_request_id
from factord._ids import as_array, as_ids
from factord._specs import parse
from factord._tables import Pulled, Pushed
from factord.client import Client

__all__ = ["Embedding", "Optimizer", "load"]

_DEFAULT_OPTIMIZER = {"learning_rate": 0.1, "adagrad": {}}
_SUMMING_MERGERS = ("accumulate", "clip_norm")


def _open_table(
    client: Client, model: str, name: str, width: int | None, spec: Mapping[str, Any]
) -> v1.Table:
    """Creates it, unless it is there. Every worker may do so at once."""
    wanted = parse(v1.TableSpec(), spec)
    found = client.get_model(model)
    if width is not None and found.name == model and all(t.name != name for t in found.tables):
        defaults: dict[str, Any] = {"merger": "mean", "initializer": {"uniform": 0.05}}
        if not found.spec.HasField("optimizer") or found.HasField("plan"):
            defaults["optimizer"] = _DEFAULT_OPTIMIZER
        with contextlib.suppress(errors.AlreadyExists):
            client.create_table(model, name, width, **(defaults | dict(spec)))
        found = client.get_model(model)
    table = next((table for table in found.tables if table.name == name), None)
    if table is None:
        advice = "give a width to create it" if found.name == model else "an alias creates none"
        raise errors.NotFound(f"model {found.name!r} has no table {name!r}; {advice}")
    if width not in (None, table.spec.width):
        raise errors.InvalidArgument(f"table {name!r} has width {table.spec.width}, not {width}")

    overlaid = v1.TableSpec.FromString(table.spec.SerializeToString())
    if wanted.optimizer.schedule.HasField("multi_factor"):  # Or the lists would be joined.
        overlaid.optimizer.schedule.multi_factor.ClearField("milestones")
    overlaid.MergeFrom(wanted)
    if overlaid != table.spec:
        warnings.warn(
            f"table {name!r} is there already and keeps its settings; update_table changes them",
            stacklevel=3,
        )
    return table


class Embedding(torch.nn.Module):
    """Like `torch.nn.Embedding`, but for any ids, with the rows in a table of a factord model.

    The forward pass pulls the rows of its ids, and the backward pass keeps their gradients for
    `Optimizer.step`. A table that is absent is created, with the keywords as its spec; one that
    is there keeps its own.
    """

    _anchor: torch.Tensor

    def __init__(
        self,
        client: Client,
        model: str,
        table: str,
        width: int | None = None,
        *,
        frozen: bool = False,
        **spec: Any,
    ) -> None:
        super().__init__()
        self.width = _open_table(client, model, table, width, spec).spec.width
        self.client, self.model, self.table, self.frozen = client, model, table, frozen
        self._source = model  # After `load`, the model behind an alias.
        self._gradients: list[tuple[NDArray[Any], Floats, int]] = []  # With the version pulled.
        self.register_buffer("_anchor", torch.empty(0), persistent=False)  # It follows .to().

    def extra_repr(self) -> str:
        return f"{self.model}/{self.table}, {self.width}"

    def forward(self, ids: Any) -> torch.Tensor:
        """Takes a tensor, an array or lists of any shape, and adds a dimension."""
        if isinstance(ids, torch.Tensor):
            ids = ids.cpu().numpy()
        array = as_array(ids)
        distinct, positions = np.unique(as_ids(array.reshape(-1)), return_inverse=True)
        pulled = self.client.pull(self._source, {self.table: distinct})
        rows = torch.from_numpy(pulled[self.table]).to(self._anchor)
        if torch.is_grad_enabled() and not self.frozen:
            version = pulled.version

            def keep(gradient: torch.Tensor) -> None:
                self._gradients.append((distinct, as_floats(gradient).copy(), version))

            rows.requires_grad_().register_hook(keep)
        index = torch.from_numpy(positions.reshape(array.shape)).to(rows.device)
        return torch.nn.functional.embedding(index, rows)


def _embeddings_of(module: torch.nn.Module) -> list[Embedding]:
    if not isinstance(module, torch.nn.Module):
        raise errors.InvalidArgument("give the module itself, and not its parameters")
    embeddings = [part for part in module.modules() if isinstance(part, Embedding)]
    if len({(part.client.address, part.model) for part in embeddings}) != 1:
        raise errors.InvalidArgument("the module needs Embeddings, and all of one model")
    return embeddings


def _table_of(parameter: str) -> str:
    return parameter.replace(".", "_")


def _keys_of(parameters: Mapping[str, torch.nn.Parameter]) -> dict[str, NDArray[np.int64]]:
    return {table: np.arange(math.prod(each.shape[:-1])) for table, each in parameters.items()}


def _copy_into(parameters: Mapping[str, torch.nn.Parameter], pulled: Pulled) -> None:
    with torch.no_grad():
        for table, parameter in parameters.items():
            parameter.copy_(torch.from_numpy(pulled[table]).reshape(parameter.shape))


def load(module: torch.nn.Module) -> Pulled:
    """For serving: reads the parameters that an `Optimizer` with `dense` keeps, and writes nothing.

    If the `Embedding`s name an alias, they stay with its present model until the next `load`. So
    the module never mixes two models. The result has that model's name and version.
    """
    embeddings = _embeddings_of(module)
    client = embeddings[0].client
    found = client.get_model(embeddings[0].model)
    widths = {table.name: table.spec.width for table in found.tables}
    parameters = {_table_of(name): each for name, each in module.named_parameters()}
    # One that was frozen in training has no table.
    kept = [t for t, p in parameters.items() if not p.requires_grad and t not in widths]
    parameters = {t: p for t, p in parameters.items() if t not in kept}
    needed = {table: each.shape[-1] if each.ndim else 1 for table, each in parameters.items()}
    for table, width in (needed | {part.table: part.width for part in embeddings}).items():
        if widths.get(table) != width:
            raise errors.NotFound(f"model {found.name!r} has no table {table!r} of width {width}")
    pulled = client.pull(found.name, _keys_of(parameters), min_version=found.version)
    if empty := [table for table, rows in pulled.missing.items() if len(rows) > 0]:
        raise errors.FailedPrecondition(f"model {found.name!r} lacks rows of {empty}")
    if kept:
        warnings.warn(
            f"model {found.name!r} has no tables {kept}, so those parameters keep their values",
            stacklevel=2,
        )
    _copy_into(parameters, pulled)
    for embedding in embeddings:
        embedding._source = found.name
    return pulled


class Optimizer:
    """Sends the gradients of all of a module's `Embedding`s in one Push.

    In a model with `sync`, give each process its `worker` number. A step then waits for the
    others, and applies the mean of their gradients.

    With `dense`, the module's own parameters live in factord too, each in a table with that spec.
    Tables that are there give them their values, and new ones take worker 0's. Each step brings
    back the new values. Without it, they are left to an optimizer of PyTorch.
    """

    def __init__(
        self,
        module: torch.nn.Module,
        *,
        worker: int | None = None,
        dense: Mapping[str, Any] | None = None,
    ) -> None:
        self._embeddings = _embeddings_of(module)
        if dense is not None and not isinstance(dense, Mapping):
            raise errors.InvalidArgument("dense is a table's spec; give {} for the defaults")
        self._client, self._model = self._embeddings[0].client, self._embeddings[0].model
        self._worker = worker
        self._dense: dict[str, torch.nn.Parameter] = {}
        self._dense_versions: list[int] = []  # That of their values, if there are any.
        self._unanswered: dict[str, Any] | None = None  # The arguments of a push.

        found = self._client.get_model(self._model)
        if found.name != self._model:
            raise errors.InvalidArgument(
                f"{self._model!r} is an alias; train {found.name!r}, "
                "or serve with factord.torch.load"
            )
        self._workers = found.spec.sync.workers
        if self._workers and worker not in range(self._workers):
            raise errors.InvalidArgument(
                f"worker is {worker}; the model has rounds, so give 0 to {self._workers - 1}, "
                "or serve with factord.torch.load"
            )
        if dense is not None:
            self._add_dense(module, dense)
            found = self._client.get_model(self._model)
        self._specs = {table.name: table.spec for table in found.tables}
        #: The round that the next step is for. A worker that has restarted goes on from here.
        self.round = found.round
        if (
            self._workers > 1
            and dense is None
            and any(p.requires_grad for p in module.parameters())
        ):
            warnings.warn(
                "the module's own parameters are not averaged over the workers; give dense=, or "
                "wrap them in DistributedDataParallel",
                stacklevel=2,
            )
        self._share_dense(found.spec.sync.timeout_seconds or 60)

    def zero_grad(self) -> None:
        """Drops the gradients since the last step. A step does so by itself."""
        self._unanswered = None
        for embedding in self._embeddings:
            embedding._gradients.clear()
        for parameter in self._dense.values():
            parameter.grad = None

    def assign_dense(self) -> None:
        """Overwrites the dense parameters in factord with the module's, as after loading those."""
        self._assign(list(self._dense))

    def step(self) -> Pushed | None:
        """Returns None if the round had gone ahead without this worker, which then catches up.

        After DeadlineExceeded or Unavailable, the next step first sends the same push again.
        """
        if self._unanswered is not None:
            pushed = self._send(self._unanswered)
            if pushed is None or not self._gather():
                return pushed
        gradients = self._gather()
        if not gradients and not self._workers:
            return Pushed(self._client.get_model(self._model).version, [], [])
        versions = [version for part in self._embeddings for *_, version in part._gradients]
        self.zero_grad()
        return self._send(
            {
                "gradients": gradients,
                "worker": self._worker,
                "round": self.round if self._workers else None,
                "base_version": min(versions + self._dense_versions, default=None),
                "request_id": new_request_id(),
            }
        )

    def _send(self, push: dict[str, Any]) -> Pushed | None:
        self._unanswered = None
        try:
            if self._dense:
                pushed, pulled = self._client.push_pull(
                    self._model, keys=_keys_of(self._dense), **push
                )
                self._load(pulled)
            else:
                pushed = self._client.push(self._model, **push)
        except (errors.DeadlineExceeded, errors.Unavailable):
            self._unanswered = push
            raise
        except errors.Aborted as refusal:
            self.zero_grad()
            self._load(self._client.pull(self._model, _keys_of(self._dense)))
            if not isinstance(refusal, errors.WrongRound):
                raise
            warnings.warn(f"a step was dropped: {refusal}", stacklevel=3)
            self.round = refusal.current_round
            return None
        self.round += 1
        return pushed

    def _gather(self) -> dict[str, tuple[Any, Floats]]:
        """One entry a table, since a merger would take several for several senders."""
        parts: dict[str, list[tuple[NDArray[Any], Floats]]] = {}
        for embedding in self._embeddings:
            for ids, values, _ in embedding._gradients:
                parts.setdefault(embedding.table, []).append((ids, values))
        for table, ids in _keys_of(self._dense).items():
            gradient = self._dense[table].grad
            if gradient is not None:
                dense = gradient.to_dense() if gradient.is_sparse else gradient
                parts[table] = [(ids, as_floats(dense).reshape(len(ids), -1))]

        gradients = {}
        for table, pieces in parts.items():
            if not self._specs[table].HasField("optimizer"):  # It may have been given one since.
                self._specs[table] = _open_table(self._client, self._model, table, None, {}).spec
            spec = self._specs[table]
            if not spec.HasField("optimizer"):
                raise errors.FailedPrecondition(
                    f"table {table!r} has no optimizer, so it would store the gradient as its "
                    "value; give it one, or set frozen=True"
                )
            ids, values = (np.concatenate(column) for column in zip(*pieces, strict=True))
            summed = spec.merger.name in _SUMMING_MERGERS and self._workers > 0
            gradients[table] = (ids, values / np.float32(self._workers) if summed else values)
        return gradients

    def _add_dense(self, module: torch.nn.Module, spec: Mapping[str, Any]) -> None:
        for name, parameter in module.named_parameters():
            table = _table_of(name)
            if table in self._dense or any(table == part.table for part in self._embeddings):
                raise errors.InvalidArgument(
                    f"the parameter {name} needs table {table!r} to itself"
                )
            if parameter.requires_grad:
                width = parameter.shape[-1] if parameter.ndim else 1
                _open_table(self._client, self._model, table, width, spec)
                self._dense[table] = parameter

    def _share_dense(self, timeout: float) -> None:
        """No barrier here, since a worker that rejoins would wait at it alone."""
        keys = _keys_of(self._dense)
        give_up = time.monotonic() + timeout
        while True:
            pulled = self._client.pull(self._model, keys)
            empty = [table for table in keys if len(pulled.missing[table]) > 0]
            if not empty:
                return self._load(pulled)
            if not self._worker:
                self._assign(empty)
            elif time.monotonic() > give_up:
                raise errors.DeadlineExceeded(f"worker 0 has not yet given {empty} their values")
            else:
                time.sleep(0.05)

    def _assign(self, tables: list[str]) -> None:
        keys = _keys_of(self._dense)
        rows = {table: (keys[table], as_floats(self._dense[table]).reshape(-1)) for table in tables}
        self._dense_versions = [self._client.assign(self._model, rows)]

    def _load(self, pulled: Pulled) -> None:
        self._dense_versions = [pulled.version] if self._dense else []
        _copy_into(self._dense, pulled)
