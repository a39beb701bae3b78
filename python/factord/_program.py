"""The factord command, which the package does not contain."""

import os
import shutil
import subprocess
from collections.abc import Sequence

from factord._connection import Connection
from factord._events import warn
from factord._reading import Reading
from factord.errors import JobFailed


def find_program() -> str:
    wanted = os.environ.get("FACTORD_PROGRAM") or "factord"
    found = shutil.which(wanted)
    if found is None:
        raise FileNotFoundError(
            f"cannot find the program {wanted!r}; build it with ./run build, and put build/bin on "
            "the PATH or the program's path into FACTORD_PROGRAM"
        )
    return found


def run_on_file(
    client: Connection,
    command: Sequence[str],
    models: Sequence[str],
    path: str | os.PathLike[str],
    reading: Reading,
    stdin: str = "",
    as_json: bool = True,
) -> tuple[str, str]:
    """Has the command read a file, so that it means the same here as there.

    Returns its output, and what it said of the columns that it took.
    """
    os.stat(path)
    client._reach()
    flags = [f"--server={client.address}", f"--retry={int(client.retry_seconds)}"]
    flags += ["--json"] * as_json
    flags += ["--exact-ids"] * client.exact_ids
    flags += reading.flags()
    result = subprocess.run(
        [find_program(), *command, *flags, "--", *models, os.path.abspath(path)],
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
