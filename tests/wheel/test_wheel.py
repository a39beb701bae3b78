"""The wheel that ./run wheel has left in dist/, and the git URL, as a stranger installs them."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import parts
import pytest
from harness import ROOT, TIMEOUT, environment, skip
from manual import example

BUILD_TIME = 3600

# What manylinux lets a wheel expect of the system.
SYSTEM = re.compile(r"(lib(c|m|dl|rt|pthread|resolv|z|gcc_s|stdc\+\+)|ld-linux.*)\.so")

SCRIPT = """
import factord

with factord.local() as client:
    client.fit("shop", "orders", progress=False)
    print(*client.recommend("shop", "u1", k=3).items)
"""


@pytest.fixture
def wheel():
    (path,) = ROOT.glob("dist/factord-*.whl")
    return path


@pytest.fixture
def repository(tmp_path):
    """The URL of a repository of the files as they are now, committed or not."""
    copy = tmp_path / "repository"
    listed = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listed, cwd=ROOT, text=True).splitlines():
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "All"]):
        subprocess.run(["git", *command], cwd=copy, check=True)
    return f"file://{copy}"


@pytest.fixture
def shell(tmp_path):
    """Runs a script in an empty folder, with a fresh virtual environment active."""
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    (tmp_path / "empty").mkdir()

    def run(script, check=True, **variables):
        variables = environment(**variables)
        variables.pop("PYTHONPATH", None)
        command = ["bash", "-ec", f". ../venv/bin/activate; {script}"]
        result = subprocess.run(
            command,
            cwd=tmp_path / "empty",
            env=variables,
            capture_output=True,
            text=True,
            timeout=BUILD_TIME,
        )
        assert (result.returncode == 0) == check, result.stdout + result.stderr
        return result.stdout if check else result.stderr

    run("command -v factord", check=False)
    return run


def are_of_the_club_of_u1(items):
    return [int(item) % 5 for item in items] == [1] * 3


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_fits_a_folder_of_parquet_and_recommends(shell, tmp_path, wheel, request, source):
    if source == "wheel":
        shell(example("README.md#install").splitlines()[-1].replace("dist/", f"{wheel.parent}/"))
    else:
        url = request.getfixturevalue("repository")
        shell(example("docs/install.md#from-git").replace("URL", url))
    parts.write_like_spark(tmp_path / "empty/orders", parts.orders())
    assert json.loads(shell("factord inspect orders --json"))["rows"] == 1800
    (tmp_path / "script.py").write_text(SCRIPT)
    assert are_of_the_club_of_u1(shell("PATH=/nowhere ../venv/bin/python ../script.py").split())


def test_a_build_names_the_packages_that_it_lacks(shell, repository):
    hidden = "-DCMAKE_DISABLE_FIND_PACKAGE_hwy=ON -DCMAKE_DISABLE_FIND_PACKAGE_TBB=ON"
    said = " ".join(shell(f"pip install git+{repository}", False, CMAKE_ARGS=hidden).split())
    assert "by their names in Debian: libhwy-dev libtbb-dev In a checkout" in said
    assert "FACTORD_CLIENT_ONLY=1" in said


def test_the_wheel_has_the_cuda_module_and_none_of_nvidias_libraries(wheel):
    if not shutil.which("nvcc"):
        skip("the CUDA toolkit is not installed", "cuda")
    names = zipfile.ZipFile(wheel).namelist()
    assert "factord/lib/libfactord_cuda.so" in names
    assert [name for name in names if re.search(r"/lib(cu|nv)", name)] == []


def test_the_wheel_has_the_licences_of_its_libraries(wheel):
    archive = zipfile.ZipFile(wheel)
    terms = {Path(name).name for name in archive.namelist() if ".dist-info/licenses/" in name}
    assert {"Apache-2.0", "libcli11-dev"} <= terms
    for library in ("libgrpc", "libprotobuf", "libopenblas", "libssl", "libhiredis"):
        assert any(name.startswith(library) for name in terms), library
    assert "factord/share/doc/factord/arrow/LICENSE.txt" in archive.namelist()


def test_it_runs_in_a_root_that_has_only_the_c_and_cpp_libraries(wheel, tmp_path):
    if os.geteuid() != 0:
        skip("chroot needs root", "root")
    root = tmp_path / "root"
    zipfile.ZipFile(wheel).extractall(root)
    (root / "factord/bin/factord").chmod(0o755)
    needed = subprocess.check_output(
        ["ldd", root / "factord/bin/factord", *root.glob("factord/lib/*parquet.so")], text=True
    )
    for path in set(re.findall(r"(/\S+) \(0x", needed)):
        if SYSTEM.match(Path(path).name):
            (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, root / path[1:])
    (root / "proc").mkdir()
    parts.write_like_spark(root / "orders", parts.orders())

    enter = 'mount -t proc proc "$0/proc" && exec chroot "$0" /factord/bin/factord "$@"'
    program = ["unshare", "--mount", "sh", "-c", enter, root]
    serve = [*program, "serve", "--listen=127.0.0.1:0", "--http=127.0.0.1:0"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True, env=environment()) as server:
        try:
            address = re.search(r"gRPC on (\S+),", server.stdout.readline())[1]
            for command in (
                ["fit", "shop", "orders"],
                ["recommend", "shop", "u1", "-k3", "--json"],
            ):
                printed = subprocess.check_output(
                    [*program, *command], env=environment(FACTORD_SERVER=address), timeout=TIMEOUT
                )
        finally:
            server.kill()
    assert are_of_the_club_of_u1(json.loads(printed)["results"][0]["items"])
