"""Other programs, on loopback for the length of a test."""

import contextlib
import subprocess

from harness import TIMEOUT, tool, wait_until


@contextlib.contextmanager
def running(place, name, *flags, is_ready, env=None):
    log = place / f"{name}.log"
    with (
        log.open("w") as file,
        subprocess.Popen([tool(name), *flags], stdout=file, stderr=file, env=env) as process,
    ):

        def has_started():
            assert process.poll() is None, log.read_text()[-3000:]
            with contextlib.suppress(OSError):
                return is_ready()

        try:
            wait_until(has_started)
            yield
        finally:
            process.kill()


def output(name, *arguments, stdin=None, **options):
    command = [tool(name), *map(str, arguments)]
    result = subprocess.run(
        command, input=stdin, capture_output=True, text=True, timeout=TIMEOUT, **options
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
