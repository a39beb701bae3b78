"""Reads the public data sets, and fits and judges models on them with the command line."""

import csv
import gzip
import json
import os
import shlex
import subprocess
import time
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, NamedTuple

from bench import processes
from factord import v1

FOLDER = processes.ROOT / os.environ.get("FACTORD_DATASETS", "../shared/data")
MISSING = "" if (FOLDER / "movielens-small").is_dir() else "FACTORD_DATASETS lacks the data sets"


class Event(NamedTuple):
    user: str
    item: str
    time: float  # In Unix seconds.
    type: str


def _seconds(text: str) -> float:
    if text.isdigit():
        return float(text)
    return datetime.fromisoformat(text).replace(tzinfo=timezone.utc).timestamp()


def read_events(file: Path) -> list[Event]:
    """In order of time. Those of one time keep the file's order."""
    with gzip.open(file, "rt", newline="") as text:
        events = [
            Event(row["user"], row["item"], _seconds(row["time"]), row.get("event", ""))
            for row in csv.DictReader(text)
        ]
    return sorted(events, key=lambda event: event.time)


def read_details(file: Path) -> dict[str, str]:
    """Each item's title and tags, as one text."""
    with gzip.open(file, "rt", newline="") as text:
        return {row.pop("id"): " ".join(row.values()) for row in csv.DictReader(text)}


def _command(address: str, *arguments: str | Path) -> Any:
    command = [processes.PROGRAMS / "factord", *arguments, "--json", f"--server={address}"]
    return json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))


def fit(address: str, file: Path, flags: str) -> float:
    """Gives the seconds until the model serves. A blend's towers may then be on their way."""
    if processes.client(address).list_models():
        processes.client(address).delete_model(processes.MODEL)
    start = time.perf_counter()
    _command(address, "fit", processes.MODEL, file, *shlex.split(flags))
    return time.perf_counter() - start


def wait_for_towers(address: str) -> float:
    """Gives the seconds until every job has ended."""
    client, start = processes.client(address), time.perf_counter()
    for job in client.list_jobs():
        if job.state in (v1.JOB_STATE_QUEUED, v1.JOB_STATE_RUNNING):
            client.wait_for_job(job.id, progress=False)
    return time.perf_counter() - start


def evaluate(address: str, name: str) -> Any:
    return _command(address, "evaluate", processes.MODEL, FOLDER / name / "test.tsv")
