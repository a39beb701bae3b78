"""Fitting, the jobs that do it, and measuring the result."""

import sys
from collections.abc import Mapping, Sequence
from functools import partial
from time import sleep
from typing import Any

from google.protobuf import json_format
from numpy.typing import ArrayLike
from tqdm.auto import tqdm

from factord import errors, v1
from factord._catalogue import Items, items_of
from factord._columns import Columns, add_schema, is_table
from factord._connection import Connection, new_request_id
from factord._events import latest_ratings
from factord._fit_data import Chunks, events_of, feature_chunks, pair_chunks, with_details
from factord._frames import text_of
from factord._program import absolute_paths, are_paths, run_on_file
from factord._reading import Reading
from factord._specs import model_spec

_SCORED_ROWS = 512  # So many fit one call to the widest model of a table.


class Jobs(Connection):
    def fit(
        self,
        model: str,
        data: Any = None,
        labels: ArrayLike | None = None,
        *,
        items: Items | None = None,
        items_from: str = "",
        label: Any = None,
        positive: Any = None,
        types: Mapping[Any, str] | None = None,
        columns: Sequence[Any] | None = None,
        time: Any = None,
        event: Any = None,
        times: Any = None,
        events: Any = None,
        day_first: bool | None = None,
        encoding: str | None = None,
        replace: bool = False,
        force: bool = False,
        wait: bool = True,
        progress: bool = True,
        request_id: str = "",
        **spec: Any,
    ) -> v1.Job:
        """Trains the model afresh on its history and `data`, creating it if need be.

        `data` is a table of pandas, Polars or Arrow, a path or a list of paths, a tuple of users,
        items and perhaps labels, or a SciPy matrix with a row for each user. With `labels`, that
        matrix has a row of features for each, and the model is an fm.

        `columns` names the user, the item and any label, and `encoding`
        is a file's. `time` and `event` name the columns of the events' times and types, or are
        False for none; `times` and `events` give those as arrays. `day_first` settles what
        01/02/2024 means. `force` publishes a result that is worse than the present model. The
        other keywords, such as `goal`, are those of `create_model`.

        `items` has the items' details: a path if `data` is one, and else as for `update_items`.
        `items_from` takes those of another model. A blend's towers follow as the job `next_job`.

        With `label`, `data` is a table of any columns, and a new model is a dcn that predicts that
        one. `positive` is its value that counts as 1, if it has classes of any names.
        `types` overrules the others' types, as in `{"zip": "category", "note": "ignored"}`.
        """
        header = v1.FitHeader(
            model=model,
            spec=model_spec(spec),
            replace=replace,
            force=force,
            details_from=items_from,
            request_id=request_id or new_request_id(),
        )
        reading = Reading(columns, time, event, times, events, day_first, encoding, label)
        taken = ""
        is_file = are_paths(data) and labels is None
        if items is not None and are_paths(items) != is_file:
            raise errors.InvalidArgument("give data and items both as paths, or both in memory")
        details = [] if items is None or is_file else items_of(self, items)
        if label is not None or types:
            add_schema(header.spec, label, types, None, None)
        if positive is not None:
            header.spec.schema.positive = text_of(positive)
        if is_file:
            if request_id:
                raise errors.InvalidArgument("a fit from a file chooses its own request_id")
            command = (
                ["fit", "--detach", "--spec=-"] + ["--replace"] * replace + ["--force"] * force
            )
            command += [] if positive is None else [f"--positive={text_of(positive)}"]
            if are_paths(items):
                command += [f"--items={path}" for path in absolute_paths(items)]
            command += [f"--items-from={items_from}"] * bool(items_from)
            patch = json_format.MessageToJson(header.spec)
            reply, taken = run_on_file(self, command, [model], data, reading, stdin=patch)
            job = json_format.Parse(reply, v1.Job(), ignore_unknown_fields=True)
        elif labels is None and is_table(data) and self._planned_form(header).takes_columns:
            reading.refuse_for_table()
            add_schema(header.spec, None, None, time, day_first)
            table = Columns(data)
            self._mark_categories(header, table)
            job = self._start_fit(header, with_details(table.chunks, details))
        elif header.spec.HasField("schema"):
            raise errors.InvalidArgument("label= needs a DataFrame, a dict of columns or a path")
        elif labels is not None:
            chunks = feature_chunks(data, labels, reading)
            if not header.spec.HasField("kind") and not header.spec.HasField("graph"):
                self._choose_kind_for_features(header)
            job = self._start_fit(header, with_details(chunks, details))
        elif data is not None:
            rows = events_of(self, data, reading, lambda: self._planned_form(header))
            if times is not None and self._planned_form(header).needs_labels:
                rows = latest_ratings(rows, rows.times.copy)
            job = self._start_fit(header, with_details(pair_chunks(rows), details))
            taken = rows.columns
        else:
            reading.refuse_values("a fit on the history alone")
            job = self._start_fit(header, with_details(lambda: iter(()), details))
        if taken and progress:
            print(taken, file=sys.stderr)
        return self.wait_for_job(job.id, progress=progress) if wait else job

    def evaluate(
        self,
        model: str | Sequence[str],
        data: Any,
        labels: ArrayLike | None = None,
        *,
        label: Any = None,
        columns: Sequence[Any] | None = None,
        time: Any = None,
        event: Any = None,
        times: Any = None,
        events: Any = None,
        day_first: bool | None = None,
        encoding: str | None = None,
        include_seen: bool = False,
        replay: bool = False,
    ) -> v1.EvaluateResponse:
        """Measures the model on rows that it has not learned, which are given as to `fit`.

        `include_seen` measures with repeats. `replay` goes through the rows in order of time, and
        has a copy of the model learn each once it is judged. With a list of models, the result is
        the first's, and its `others` compare the rest with it.
        """
        first, *others = [model] if isinstance(model, str) else model or [""]
        reading = Reading(columns, time, event, times, events, day_first, encoding, label)
        if are_paths(data) and labels is None:
            command = ["evaluate"] + ["--include-seen"] * include_seen + ["--replay"] * replay
            reply, _ = run_on_file(self, command, [first, *others], data, reading)
            return json_format.Parse(reply, v1.EvaluateResponse(), ignore_unknown_fields=True)

        found = self.call(v1.GetModelRequest(model=first)).model
        form: v1.RowForm = found.row_form
        form.uses_events |= replay  # The times order the replay of any model.
        for other in others:
            form.uses_events |= self.call(
                v1.GetModelRequest(model=other)
            ).model.row_form.uses_events
        chunks: Chunks
        if labels is None and is_table(data) and form.takes_columns:
            reading.refuse_for_table()
            table = Columns(data)
            if label is not None:
                table.take_label(label, found.spec.schema)
            chunks = partial(table.chunks, _SCORED_ROWS)
        elif labels is None:
            reading.refuse_label()
            chunks = pair_chunks(events_of(self, data, reading, lambda: form, to_learn=False))
        else:
            chunks = feature_chunks(data, labels, reading)
        header = v1.EvaluateHeader(
            model=first, others=others, include_seen=include_seen, replay=replay
        )
        result: v1.EvaluateResponse = self._upload(
            v1.EvaluateRequest(header=header),
            lambda: (v1.EvaluateRequest(chunk=chunk) for chunk in chunks()),
        )
        return result

    def get_job(self, job: str) -> v1.Job:
        found: v1.Job = self.call(v1.GetJobRequest(id=job)).job
        return found

    def list_jobs(self) -> list[v1.Job]:
        return [job for page in self._pages(v1.ListJobsRequest()) for job in page.jobs]

    def cancel_job(self, job: str) -> v1.Job:
        cancelled: v1.Job = self.call(v1.CancelJobRequest(id=job)).job
        return cancelled

    def wait_for_job(self, job: str, *, progress: bool = True) -> v1.Job:
        """Returns the job once it has succeeded. Ctrl-C cancels it."""
        state = self.get_job(job)
        layout = "{l_bar}{bar}| {elapsed}"
        with tqdm(total=1, desc=state.model, bar_format=layout, disable=not progress) as bar:
            try:
                while state.state in (v1.JOB_STATE_QUEUED, v1.JOB_STATE_RUNNING):
                    bar.update(state.progress.fraction - bar.n)
                    sleep(0.05)
                    state = self.get_job(job)
            except KeyboardInterrupt:
                self.cancel_job(job)
                raise
            if state.state == v1.JOB_STATE_CANCELLED:
                raise errors.Cancelled("the fit was cancelled")
            if state.state == v1.JOB_STATE_FAILED:
                raise errors.JobFailed(state.error)
            bar.update(1 - bar.n)
        return state

    def _start_fit(self, header: v1.FitHeader, chunks: Chunks) -> v1.Job:
        job: v1.Job = self._upload(
            v1.FitRequest(header=header), lambda: (v1.FitRequest(chunk=c) for c in chunks())
        ).job
        return job

    def _mark_categories(self, header: v1.FitHeader, table: Columns) -> None:
        """If the Fit chooses the columns, numbers that pandas holds as categories are such."""
        try:
            old = self.call(v1.GetModelRequest(model=header.model)).model.spec
        except errors.NotFound:
            old = v1.ModelSpec()
        schema = header.spec.schema
        own_graph = old.HasField("graph") or header.spec.HasField("graph")
        if not own_graph and (header.replace or not old.schema.columns):
            given = {schema.label or old.schema.label, *(column.name for column in schema.columns)}
            for name in sorted(set(table.categoricals) - given):
                schema.columns.add(name=name, type=v1.DATATYPE_CATEGORY)

    def _planned_form(self, header: v1.FitHeader) -> v1.RowForm:
        request = v1.PlanModelRequest(model=header.model, spec=header.spec)
        form: v1.RowForm = self.call(request).row_form
        return form

    def _choose_kind_for_features(self, header: v1.FitHeader) -> None:
        """Keeps a model that takes features, and gives any other the server's kind for them."""
        try:
            model = self.call(v1.GetModelRequest(model=header.model)).model
        except errors.NotFound:
            model = v1.Model()
        spec = model.spec
        if not model.row_form.takes_features:
            spec = self.call(v1.PlanModelRequest(features=True)).spec
        # The kind is set even if it stays, so that a repeated request_id has the same header.
        if spec.kind:
            header.spec.kind = spec.kind
