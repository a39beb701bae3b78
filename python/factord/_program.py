"""The factord command, which reads files for the client."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeGuard

from factord._connection import Connection
from factord._events import warn
from factord._reading import Reading
from factord.errors import JobFailed

_OWN_PROGRAM = Path(__file__).with_name("bin") / "factord"  # A client alone has none.

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def find_program() -> str:
    usual = str(_OWN_PROGRAM) if _OWN_PROGRAM.exists() else "factord"
    wanted = os.environ.get("FACTORD_PROGRAM") or usual
    found = shutil.which(wanted)
    if found is None:
        raise FileNotFoundError(
            f"cannot find the program {wanted!r}; install the package with its server, or put "
            "the program on the PATH or its path into FACTORD_PROGRAM"
        )
    return found


def are_paths(data: Any) -> TypeGuard[Paths]:
    """A path, or a list or a tuple of them."""
    paths = data if isinstance(data, list | tuple) and data else [data]
    return all(isinstance(path, str | os.PathLike) for path in paths)


def absolute_paths(paths: Paths) -> list[str]:
    """Raises for one that is not there."""
    absolute = [
        os.path.abspath(path)
        for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)
    ]
    for path in absolute:
        os.stat(path)
    return absolute


def run_on_file(
    client: Connection,
    command: Sequence[str],
    models: Sequence[str],
    paths: Paths,
    reading: Reading,
    stdin: str = "",
    as_json: bool = True,
) -> tuple[str, str]:
    """Has the command read files or folders, so that they mean the same here as there.

    Returns its output, and what it said of the columns that it took.
    """
    files = absolute_paths(paths)
    client._reach()
    flags = [f"--server={client.address}", f"--retry={int(client.retry_seconds)}"]
    flags += ["--json"] * as_json
    flags += ["--exact-ids"] * client.exact_ids
    flags += reading.flags()
    result = subprocess.run(
        [find_program(), *command, *flags, "--", *models, *files],
        input=stdin,
        env=os.environ | client._credentials.variables(),
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    notices = [line.removeprefix("factord: ") for line in result.stderr.splitlines()]
    if result.returncode != 0:
        raise JobFailed(notices[-1] if notices else f"factord {command[0]} was killed")
    taken = next((notice for notice in notices if notice.startswith("took ")), "")
    for notice in notices:
        if notice != taken:
            warn(notice)
    return result.stdout, taken
