"""Creating, scoring and training models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from factord import v1
from factord._arrays import Floats, Ids, as_floats, encode_ids, encode_input
from factord._connection import Connection
from factord._specs import model_spec
from factord.errors import InvalidArgument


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


def _inputs(users: Ids | None, items: Ids | None, inputs: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "users": None if users is None else encode_ids(users),
        "items": None if items is None else encode_ids(items),
        "inputs": [encode_input(name, data) for name, data in inputs.items()],
    }


class Models(Connection):
    def create_model(self, model: str, *, request_id: str = "", **spec: Any) -> v1.Model:
        """The keywords are the fields of a ModelSpec, such as `kind="mf", factors=32`."""
        request = v1.CreateModelRequest(model=model, spec=model_spec(spec), request_id=request_id)
        created: v1.Model = self.call(request).model
        return created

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
        fields = _inputs(users, items, inputs or {})
        reply = self.call(
            v1.ScoreRequest(model=model, bucket=bucket, min_version=min_version, **fields)
        )
        scores = as_floats(list(reply.scores))
        learned = np.array(list(reply.sources)) == v1.SOURCE_LEARNED
        if len(scores) > len(learned):
            scores = scores.reshape(len(learned), -1)
        return Scores(scores, np.where(learned, "learned", "fallback"), reply.version, reply.model)

    def train(
        self,
        model: str,
        users: Ids | None = None,
        items: Ids | None = None,
        labels: ArrayLike = (),
        *,
        inputs: Mapping[str, Any] | None = None,
        bucket: str = "",
        input_gradients: Sequence[str] = (),
        dry_run: bool = False,
        request_id: str = "",
    ) -> Trained:
        """Learns from a batch of events. A model that ranks needs no labels."""
        inputs = inputs or {}
        request = v1.TrainRequest(
            model=model,
            labels=as_floats(labels).reshape(-1).tolist(),
            bucket=bucket,
            input_gradients=input_gradients,
            dry_run=dry_run,
            request_id=request_id,
            **_inputs(users, items, inputs),
        )
        reply = self.call(request)
        gradients = {
            entry.name: as_floats(list(entry.matrix.values)).reshape(np.shape(inputs[entry.name]))
            for entry in reply.input_gradients
        }
        return Trained(
            reply.version, reply.loss, gradients, list(reply.rejections), reply.clamped_labels
        )
