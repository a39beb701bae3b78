"""Fitting, and the jobs that do it."""

import os
import subprocess
import time
import warnings
from collections.abc import Sequence
from typing import Any

from google.protobuf import json_format
from numpy.typing import ArrayLike
from tqdm.auto import tqdm

from factord import errors, v1
from factord._connection import Connection, new_request_id
from factord._fit_data import chunks_of
from factord._program import find_program
from factord._specs import model_spec


class Jobs(Connection):
    def fit(
        self,
        model: str,
        data: Any = None,
        labels: ArrayLike | None = None,
        *,
        columns: Sequence[Any] | None = None,
        replace: bool = False,
        force: bool = False,
        wait: bool = True,
        progress: bool = True,
        request_id: str = "",
        **spec: Any,
    ) -> v1.Job:
        """Trains the model afresh on its history and `data`, creating it if need be.

        `data` is a DataFrame, a path, a tuple of users, items and perhaps labels, or a SciPy
        matrix with a row for each user. With `labels`, that matrix has a row of features for each,
        and the model is an fm. `columns` names the user, the item and any label. `force`
        publishes a result that is worse than the present model. The other keywords are those of
        `create_model`.
        """
        header = v1.FitHeader(
            model=model,
            spec=model_spec(spec),
            replace=replace,
            force=force,
            request_id=request_id or new_request_id(),
        )
        if labels is not None:
            if not hasattr(data, "tocsr"):
                raise errors.InvalidArgument("labels go with a SciPy sparse matrix of features")
            if not header.spec.HasField("kind") and not self._has_graph(model, header.spec):
                header.spec.kind = v1.KIND_FM
        if isinstance(data, str | os.PathLike):
            if request_id:
                raise errors.InvalidArgument("a fit from a file chooses its own request_id")
            job = self._send_file(header, os.path.abspath(data), columns)
        else:
            chunks = chunks_of(data, columns, labels)
            job = self._upload(
                v1.FitRequest(header=header), lambda: (v1.FitRequest(chunk=c) for c in chunks())
            ).job
        return self.wait_for_job(job.id, progress=progress) if wait else job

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
                    time.sleep(0.05)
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

    def _has_graph(self, model: str, patch: v1.ModelSpec) -> bool:
        try:
            spec = self.call(v1.GetModelRequest(model=model)).model.spec
        except errors.NotFound:
            spec = patch
        return patch.HasField("graph") or spec.HasField("graph")

    def _send_file(self, header: v1.FitHeader, path: str, columns: Sequence[Any] | None) -> v1.Job:
        """Through the command, so that a file means the same here as there."""
        os.stat(path)
        self._reach()
        command = [
            find_program(),
            "fit",
            "--detach",
            "--json",
            "--spec=-",
            f"--server={self.address}",
        ]
        command += [f"--retry={int(self.retry_seconds)}"]
        command += ["--replace"] * header.replace + ["--force"] * header.force
        if columns is not None:
            command.append(f"--columns={','.join(map(str, columns))}")
        result = subprocess.run(
            [*command, "--", header.model, path],
            input=json_format.MessageToJson(header.spec),
            env=os.environ | self._credentials.variables(),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        notices = [line.removeprefix("factord: ") for line in result.stderr.splitlines()]
        if result.returncode != 0:
            raise errors.JobFailed(notices[-1] if notices else "factord fit was killed")
        for notice in notices:
            warnings.warn(notice, stacklevel=3)
        return json_format.Parse(result.stdout, v1.Job(), ignore_unknown_fields=True)
