"""Creating, scoring and training models."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from factord import v1
from factord._arrays import (
    Floats,
    as_floats,
    count_examples,
    encode_ids,
    encode_input,
    some_examples,
)
from factord._columns import Columns, is_table
from factord._connection import Connection
from factord._dataframes import is_frame
from factord._events import events_of_arrays, events_of_frame
from factord._ids import Ids, check_lengths, tidy_ids
from factord._parts import call_in_parts
from factord._program import are_paths, run_on_file
from factord._reading import Reading
from factord._specs import model_spec
from factord.errors import InvalidArgument, ResourceExhausted

_LARGEST_LABEL = 1e15


@dataclass(frozen=True)
class Scores:
    scores: Floats  # One for each example, or a row if the graph's output is wider.
    sources: NDArray[np.str_]  # "learned", or "fallback" where an id is unknown.
    version: int
    model: str


@dataclass(frozen=True)
class Trained:
    version: int
    loss: float  # Before the step.
    input_gradients: dict[str, Floats]
    rejections: list[v1.Rejection]
    clamped_labels: int = 0  # The outliers, which count as the highest or lowest label so far.


def _trained(parts: Sequence[tuple[int, Any]], gradients: dict[str, Floats]) -> Trained:
    count = sum(size for size, _ in parts)
    return Trained(
        parts[-1][1].version,
        sum(reply.loss * (size / count) for size, reply in parts),
        gradients,
        [rejection for _, reply in parts for rejection in reply.rejections],
        sum(reply.clamped_labels for _, reply in parts),
    )


class _Examples:
    """The inputs of a Score or a Train."""

    def __init__(self, ids: Mapping[str, NDArray[Any]], inputs: Mapping[str, Any]) -> None:
        self._ids, self._inputs = ids, inputs
        self._counts = {count_examples(data) for data in (*ids.values(), *inputs.values())}
        self.count = max(self._counts, default=0)

    def fields(self, part: slice) -> dict[str, Any]:
        inputs = [
            encode_input(name, some_examples(data, part)) for name, data in self._inputs.items()
        ]
        ids = {name: encode_ids(some_examples(ids, part)) for name, ids in self._ids.items()}
        return ids | {"inputs": inputs}

    def check(self, shared: bool) -> None:
        """With `shared`, an input may have one entry for all."""
        if len(self._counts - ({1} if shared else set())) > 1:
            raise InvalidArgument(
                f"the inputs have {sorted(self._counts)} entries; make them equal"
            )
        for ids in self._ids.values():
            check_lengths(ids)


class Models(Connection):
    def _examples(
        self, users: Ids | None, items: Ids | None, inputs: Mapping[str, Any] | None
    ) -> _Examples:
        given = {"users": users, "items": items}
        ids = {
            name: tidy_ids(ids, self.exact_ids) for name, ids in given.items() if ids is not None
        }
        return _Examples(ids, inputs or {})

    def create_model(self, model: str, *, request_id: str = "", **spec: Any) -> v1.Model:
        """The keywords are the fields of a ModelSpec, such as `kind="mf", factors=32`.

        `goal="purchase"` is short for `blend={"goal": "purchase"}`, and `tower_steps` likewise.
        """
        request = v1.CreateModelRequest(model=model, spec=model_spec(spec), request_id=request_id)
        created: v1.Model = self.call(request).model
        return created

    def plan_model(
        self, model: str = "", *, features: bool = False, **spec: Any
    ) -> v1.PlanModelResponse:
        """Returns the spec that `fit` would give the model, and the rows that it would take.

        It changes nothing, and the model need not exist. `features` says that the rows are bags
        of features. The other keywords are those of `create_model`.
        """
        request = v1.PlanModelRequest(model=model, spec=model_spec(spec), features=features)
        plan: v1.PlanModelResponse = self.call(request)
        return plan

    def get_model(self, model: str, *, min_version: int = 0) -> v1.Model:
        found: v1.Model = self.call(v1.GetModelRequest(model=model, min_version=min_version)).model
        return found

    def list_models(self) -> list[v1.Model]:
        return [model for page in self._pages(v1.ListModelsRequest()) for model in page.models]

    def update_model(self, model: str, *, request_id: str = "", **spec: Any) -> int:
        """Changes the fields given, and returns the new version."""
        if "placement" not in spec and spec.keys() & {"replicas", "workloads"}:
            raise InvalidArgument("a placement is replaced whole, so give `placement` too")
        request = v1.UpdateModelRequest(model=model, spec=model_spec(spec), request_id=request_id)
        return int(self.call(request).version)

    def delete_model(self, model: str, *, purge: bool = False, request_id: str = "") -> None:
        """`purge` removes its named checkpoints too."""
        self.call(v1.DeleteModelRequest(model=model, purge=purge, request_id=request_id))

    def set_alias(self, alias: str, model: str | None, *, request_id: str = "") -> int:
        """With no model, removes the alias."""
        request = v1.SetAliasRequest(alias=alias, model=model, request_id=request_id)
        return int(self.call(request).version)

    def score(
        self,
        model: str,
        users: Ids | None = None,
        items: Ids | None = None,
        *,
        inputs: Mapping[str, Any] | None = None,
        bucket: str = "",
        min_version: int = 0,
    ) -> Scores:
        """One user goes with many items, or lists of one length pair up."""
        examples = self._examples(users, items, inputs)

        def request_of(part: slice) -> v1.ScoreRequest:
            fields = examples.fields(part)
            return v1.ScoreRequest(model=model, bucket=bucket, min_version=min_version, **fields)

        parts = call_in_parts(self, examples.count, request_of, lambda: examples.check(shared=True))
        scores = as_floats([score for _, reply in parts for score in reply.scores])
        learned = np.array([s for _, reply in parts for s in reply.sources]) == v1.SOURCE_LEARNED
        if len(scores) > len(learned):
            scores = scores.reshape(len(learned), -1)
        first = parts[0][1]
        return Scores(scores, np.where(learned, "learned", "fallback"), first.version, first.model)

    def train(
        self,
        model: str,
        users: Any = None,
        items: Ids | None = None,
        labels: ArrayLike = (),
        *,
        label: Any = None,
        columns: Sequence[Any] | None = None,
        time: Any = None,
        event: Any = None,
        times: Any = None,
        events: Any = None,
        day_first: bool | None = None,
        inputs: Mapping[str, Any] | None = None,
        bucket: str = "",
        input_gradients: Sequence[str] = (),
        dry_run: bool = False,
        request_id: str = "",
    ) -> Trained:
        """Learns from a batch of events. A model that ranks needs no labels.

        In place of `users`, `items` and `labels` it takes a table or a path, as `fit` does. The
        keywords for times and types are those of `fit` too. Events are learned in order of time.
        For a model of a table, `label` names the label's column if the Fit knew it by another name.
        """
        inputs = inputs or {}
        targets = as_floats(labels).reshape(-1)
        reading = Reading(columns, time, event, times, events, day_first, label=label)
        if items is None and not inputs and are_paths(users):
            if len(targets) or bucket or input_gradients or dry_run or request_id:
                raise InvalidArgument("a file goes only with the keywords that say how to read it")
            reply = json.loads(run_on_file(self, ["train"], [model], users, reading)[0])
            return Trained(int(reply["version"]), reply["loss"], {}, [])
        rows = None
        found = self.get_model(model) if is_table(users) and items is None else None
        if found is not None and (inputs or len(targets)):
            raise InvalidArgument("a DataFrame goes without labels and inputs; give columns=")
        if found is not None and found.row_form.takes_columns:
            reading.refuse_for_table()
            request = v1.TrainRequest(
                model=model, bucket=bucket, dry_run=dry_run, request_id=request_id
            )
            if input_gradients:
                raise InvalidArgument("input_gradients go with inputs=, and not with a table")
            return self._train_on_table(request, Columns(users), label, found.spec.schema)
        reading.refuse_label()
        if found is not None and is_frame(users):
            rows = events_of_frame(self, users, reading, lambda: found.row_form)
        elif not (users is None or items is None or inputs) and len(targets) <= count_examples(
            users
        ):
            rows = events_of_arrays(self, reading, users, items, targets)
        else:
            reading.refuse_values("inputs, or with several labels for each event")
        if rows is not None:
            rows = rows.by_time()
            users, items, targets = rows.users, rows.items, rows.labels
        examples = self._examples(users, items, inputs)

        def check() -> None:
            examples.check(shared=False)
            if input_gradients:
                raise ResourceExhausted("the batch is too large for one step's input_gradients")
            if len(targets) % examples.count or not (np.abs(targets) <= _LARGEST_LABEL).all():
                raise InvalidArgument(f"give each event its labels, within ±{_LARGEST_LABEL:g}")

        def request_of(part: slice) -> v1.TrainRequest:
            own = targets if part == slice(None) else targets.reshape(examples.count, -1)[part]
            return v1.TrainRequest(
                model=model,
                labels=own.reshape(-1).tolist(),
                bucket=bucket,
                input_gradients=input_gradients,
                dry_run=dry_run,
                request_id=request_id,
                **examples.fields(part),
                **({} if rows is None else rows.fields(part)),
            )

        parts = call_in_parts(self, examples.count, request_of, check)
        gradients = {
            entry.name: as_floats(list(entry.matrix.values)).reshape(np.shape(inputs[entry.name]))
            for entry in parts[-1][1].input_gradients
        }
        return _trained(parts, gradients)

    def _train_on_table(
        self, header: v1.TrainRequest, table: Columns, label: Any, schema: v1.Schema
    ) -> Trained:
        if label is not None:
            table.take_label(label, schema)

        def request_of(part: slice, dry_run: bool = False) -> v1.TrainRequest:
            request = v1.TrainRequest(inputs=table.inputs(part), dry_run=dry_run)
            request.MergeFrom(header)
            return request

        def check() -> None:
            """Only the server can tell a bad value."""
            call_in_parts(self, table.count, lambda part: request_of(part, dry_run=True))

        return _trained(call_in_parts(self, table.count, request_of, check), {})
