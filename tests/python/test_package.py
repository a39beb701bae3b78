"""The client as a stranger installs it, and the docs' examples. tests/wheel has the server too."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import PROGRAM, ROOT, TIMEOUT, environment
from manual import example


def promised(script):
    """What its comments say that it prints."""
    lines = re.findall(r"^ *print\(.*\)  # (.*)", script, re.M)
    assert lines
    return lines


def run(*command, cwd, **variables):
    search = f"{Path(PROGRAM).parent}:{environment()['PATH']}"
    variables = environment(PATH=search, **variables)
    return subprocess.check_output(command, cwd=cwd, env=variables, text=True, timeout=2 * TIMEOUT)


@pytest.fixture
def repository(tmp_path):
    """A repository of the files as they are now, committed or not."""
    copy = tmp_path / "repository"
    copy.mkdir()
    for name in ("pyproject.toml", "CMakeLists.txt", ".gitignore", "docs", "proto", "python"):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, copy / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "All"]):
        run("git", *command, cwd=copy)
    shutil.rmtree(copy / "python")
    run("git", "checkout", "-q", ".", cwd=copy)  # Without what git ignores.
    return copy


def test_the_client_alone_installs_and_runs_the_readme(repository, tmp_path):
    run(sys.executable, "-m", "venv", "clean", cwd=tmp_path)
    install = example("docs/install.md#the-client-alone").replace("URL", f"file://{repository}")
    run("bash", "-ec", f". clean/bin/activate; {install}", cwd=tmp_path)
    shutil.rmtree(repository)

    (site,) = tmp_path.glob("clean/lib/*/site-packages")
    for typed in ("py.typed", "v1/__init__.pyi", "v1/model_pb2.pyi"):
        assert (site / "factord" / typed).exists()
    (wheel,) = site.glob("factord-*.dist-info/WHEEL")
    assert "Tag: py3-none-any" in wheel.read_text()
    assert not (tmp_path / "clean/bin/factord").exists()

    script = example("README.md#from-python")
    printed = run(tmp_path / "clean/bin/python", "-c", script, cwd=tmp_path)
    assert printed.splitlines() == promised(script)


def test_the_examples_of_the_manual(server, tmp_path, ratings):
    names = [
        "docs/python.md#connecting",
        "docs/python.md#models",
        "docs/python.md#data-frames",
        "docs/python.md#times-and-event-types",
        "docs/python.md#tables-of-any-columns",
        "docs/python.md#recommending",
        "docs/python.md#tables",
        "docs/python.md#pytorch",
        "docs/python.md#bringing-a-model",
    ]
    script = "\n".join(map(example, names))
    printed = run(sys.executable, "-c", script, cwd=tmp_path, FACTORD_SERVER=server.grpc)
    assert printed.splitlines() == promised(script)
