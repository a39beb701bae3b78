"""The real Dockerfiles, built and run by buildah, so that no engine and no registry is needed."""

import contextlib
import json
import os
import re
import secrets
import shutil
import signal
import subprocess
from pathlib import Path

import parts
import pytest
from harness import ROOT, TIMEOUT, skip, tool, wait_until


class Buildah:
    def __init__(self, place):
        self.command = [tool("buildah"), "--storage-driver=vfs"]
        self.command += [f"--root={place / 'images'}", f"--runroot={place / 'run'}"]

    def __call__(self, *arguments):
        return subprocess.check_output([*self.command, *map(str, arguments)], text=True).strip()

    def image_of(self, name, directory, inside="/"):
        container = self("from", "scratch")
        self("add", "--quiet", container, directory, inside)
        self("commit", "--quiet", "--rm", container, name)

    def build(self, file, name, **arguments):
        options = [f"--build-arg={key}={value}" for key, value in arguments.items()]
        # The other format has no place for a health check.
        options += ["--isolation=chroot", "--format=docker", "--pull-never"]
        subprocess.run(
            [*self.command, "bud", *options, "-f", file, "-t", name, "."], cwd=ROOT, check=True
        )

    def run_command(self, container, *command, options=()):
        return [
            *self.command,
            "run",
            "--isolation=chroot",
            *options,
            container,
            "--",
            *map(str, command),
        ]

    def run(self, container, *command, options=(), stdin=None):
        line = self.run_command(container, *command, options=options)
        return subprocess.run(line, input=stdin, capture_output=True, text=True, timeout=TIMEOUT)


@pytest.fixture(scope="module")
def buildah(tmp_path_factory):
    """With the images "base", which is Debian 12 with this machine's apt sources, and "factord"."""
    if os.geteuid() != 0:
        skip("debootstrap needs root")
    place = tmp_path_factory.mktemp("buildah")
    targets = [
        "apt-get",
        "indextargets",
        "--format=$(REPO_URI)",
        "Codename: bookworm",
        "Label: Debian",
    ]
    mirror = subprocess.check_output(targets, text=True).split()[0]
    root = place / "debian"
    subprocess.run([tool("debootstrap"), "--variant=minbase", "bookworm", root, mirror], check=True)
    for cached in (*root.glob("var/cache/apt/archives/*.deb"), *root.glob("var/lib/apt/lists/*_*")):
        cached.unlink()
    # A proxy in front of PyPI may have an authority of its own.
    shutil.copytree("/usr/local/share/ca-certificates", root / "usr/local/share/ca-certificates")
    started = Buildah(place)
    started.image_of("base", root)
    started.build("docker/Dockerfile", "factord", BASE_IMAGE="localhost/base")
    yield started
    shutil.rmtree(place)


@contextlib.contextmanager
def serving(buildah, container, command, options):
    """Gives the variables of its clients. The container shares this machine's loopback."""
    shell = [
        "sh",
        "-c",
        'echo $$; exec "$@" --listen=127.0.0.1:0 --http=127.0.0.1:0',
        "sh",
        *command,
    ]
    with subprocess.Popen(
        buildah.run_command(container, *shell, options=options), stdout=subprocess.PIPE, text=True
    ) as process:
        server = int(process.stdout.readline())
        try:
            grpc, http = re.findall(r"127\.0\.0\.1:\d+", process.stdout.readline())
            yield [f"--env=FACTORD_SERVER={grpc}", f"--env=FACTORD_HTTP={http}"]
        finally:
            os.kill(server, signal.SIGTERM)
        assert process.wait(TIMEOUT) == 0


def test_a_client_fits_recommends_and_checkpoints_against_the_image(buildah, tmp_path):
    config = json.loads(buildah("inspect", "--type=image", "factord"))["Docker"]["config"]
    command, health = config["Entrypoint"] + config["Cmd"], config["Healthcheck"]["Test"][1:]
    container, token = buildah("from", "factord"), secrets.token_hex(32)
    assert buildah.run(container, "id", "-u").stdout == "10001\n"
    assert buildah.run(container, "sh", "-c", "command -v g++").returncode != 0
    assert "give --tokens DIR" in buildah.run(container, *command).stderr

    (tmp_path / "admin").write_text(token)
    buildah("add", "--chmod=644", container, tmp_path / "admin", "/tokens/")
    buildah("add", container, parts.write_like_spark(tmp_path / "parts", parts.orders()), "/orders")
    (tmp_path / "data").mkdir()
    os.chown(tmp_path / "data", 10001, 10001)
    options = [f"--volume={tmp_path / 'data'}:/data", "--env=FACTORD_TOKENS=/tokens"]

    def client(*arguments):
        result = buildah.run(
            container, "factord", *arguments, options=[*place, f"--env=FACTORD_TOKEN={token}"]
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    with serving(buildah, container, command, options) as place:
        wait_until(lambda: buildah.run(container, *health, options=place).returncode == 0)
        client("fit", "shop", "/orders")
        recommended = client("recommend", "shop", "u1")
        assert recommended.count("learned") == 10
        client("checkpoint", "save", "shop", "friday")
    assert buildah.run(container, *health, options=place).returncode != 0
    with serving(buildah, container, command, options) as place:
        client("checkpoint", "restore", "shop", "friday")
        assert client("recommend", "shop", "u1") == recommended


def test_the_cuda_image_has_a_module_that_loads(buildah):
    toolkit = (
        Path(shutil.which("nvcc") or skip("the CUDA toolkit is not installed", "cuda"))
        .resolve()
        .parents[1]
    )
    buildah.image_of("toolkit", toolkit, "/usr/local/cuda")
    images = {"BASE_IMAGE": "base", "CUDA_IMAGE": "toolkit", "FACTORD_IMAGE": "factord"}
    buildah.build(
        "docker/Dockerfile.cuda",
        "cuda",
        **{key: f"localhost/{name}" for key, name in images.items()},
    )
    container = buildah("from", "cuda")
    libraries = buildah.run(container, "ldd", "/usr/lib/libfactord_cuda.so").stdout
    assert "libcublas" in libraries
    assert "not found" not in libraries
    options = ["--env=FACTORD_CUDA_MODULE=/usr/lib/libfactord_cuda.so"]
    report = buildah.run(container, "factord", "doctor", "--devices", options=options)
    assert report.returncode == 0
    assert "does not load" not in report.stdout
