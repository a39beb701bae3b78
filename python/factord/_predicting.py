"""A score for each row of a table."""

import csv
import io
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from factord import v1
from factord._arrays import Floats, as_floats
from factord._columns import Columns, is_table
from factord._dataframes import is_frame
from factord._frames import Frame, text_of
from factord._ids import lacks_id
from factord._models import Models
from factord._parts import call_in_parts
from factord._program import Paths, are_paths, run_on_file
from factord._reading import Reading
from factord.errors import InvalidArgument


class Predicting(Models):
    def predict(self, model: str, data: Any, *, min_version: int = 0) -> Floats:
        """Returns each row's score, in order. `data` is a DataFrame, a dict of columns or a path.

        In a dict, a single value goes with all rows. For a model of users and items, a row that
        lacks either gets NaN.
        """
        if are_paths(data):
            return self._predict_file(model, data, min_version)
        if not is_table(data):
            raise InvalidArgument(
                f"cannot predict on a {type(data).__name__}; give a DataFrame, a dict or a path"
            )
        found = self.get_model(model, min_version=min_version)
        if found.row_form.takes_columns:
            return self._predict_columns(found.name, Columns(data), min_version)
        if not is_frame(data):
            raise InvalidArgument("the model takes users and items; give a DataFrame, or use score")
        frame = Frame(self, data)
        if found.row_form.takes_features and (
            found.row_form.pairs_as_features or found.spec.HasField("feature_columns")
        ):
            return self._predict_features(found.name, frame, min_version)
        chosen = frame.choose()
        users, items = frame.column(chosen.user), frame.column(chosen.item)
        whole = ~(lacks_id(users, self.exact_ids) | lacks_id(items, self.exact_ids))
        scores = np.full(len(users), np.nan, dtype=np.float32)
        scored = self.score(found.name, users[whole], items[whole], min_version=min_version)
        scores[whole] = scored.scores
        return scores

    def _predict_columns(self, model: str, columns: Columns, min_version: int) -> Floats:
        def request_of(part: slice) -> v1.ScoreRequest:
            inputs = columns.inputs(part, shared=True)
            return v1.ScoreRequest(model=model, inputs=inputs, min_version=min_version)

        parts = call_in_parts(self, columns.count, request_of)
        scores = as_floats([score for _, reply in parts for score in reply.scores])
        return scores.reshape(columns.count, -1) if len(scores) > columns.count else scores

    def _predict_features(self, model: str, frame: Frame, min_version: int) -> Floats:
        """Only the command line knows how it made features of a table's columns."""
        columns = [map(text_of, frame.column(i)) for i in range(len(frame.names))]
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "rows.csv"
            with path.open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows([frame.names, *zip(*columns, strict=True)])
            return self._predict_file(model, path, min_version)

    def _predict_file(self, model: str, paths: Paths, min_version: int) -> Floats:
        command = ["predict", f"--min-version={min_version}"]
        text, _ = run_on_file(self, command, [model], paths, Reading(), as_json=False)
        _, *rows = csv.reader(io.StringIO(text))
        scores = as_floats([(row[-1] or "nan").split("|") for row in rows])
        return scores[:, 0] if scores.shape[1] == 1 else scores
