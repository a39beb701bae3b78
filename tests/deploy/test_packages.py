"""The Debian package, the Compose file and the workflow. tests/image has the container images."""

import json
import re
from pathlib import Path

import pytest
from harness import PROGRAM, ROOT, Server, skip, tool
from services import output

BUILD = Path(PROGRAM).parents[1]


@pytest.fixture
def _debians_libraries():
    if "gRPC_DIR:PATH=/usr/" not in (BUILD / "CMakeCache.txt").read_text():
        skip("the Debian package needs a build with apt's libraries")


@pytest.mark.usefixtures("_debians_libraries")
def test_the_package_holds_what_is_installed_and_works_outside_the_checkout(
    tmp_path, orders, monkeypatch
):
    output("cpack", "-B", tmp_path, cwd=BUILD)
    assert {path.name.split("_")[0] for path in tmp_path.glob("*.deb")} <= {
        "factord",
        "factord-cuda",
    }
    (package,) = tmp_path.glob("factord_*.deb")
    assert "libgrpc++" in output("dpkg-deb", "--field", package, "Depends")
    root, prefix = tmp_path / "root", tmp_path / "prefix"
    output("dpkg-deb", "--extract", package, root)
    output("cmake", "--install", BUILD, "--component", "server", "--prefix", prefix)
    files = {str(path.relative_to(prefix)) for path in prefix.rglob("*")}
    assert files == {str(path.relative_to(root / "usr")) for path in (root / "usr").rglob("*")}
    assert {"bin/factord", "include/factord/merger.h", "lib/systemd/system/factord.service"} < files

    program = root / "usr/bin/factord"
    assert str(ROOT) not in output("ldd", program)
    monkeypatch.chdir(tmp_path)
    server = Server(tmp_path / "data", program=program)
    try:
        server.output("fit", "shop", orders)
        assert len(server.json("recommend", "shop", "u1")["results"][0]["items"]) == 10
        server.output("checkpoint", "save", "shop", "friday")
        assert "<title>factord</title>" in server.request("GET", "/")[1]
    finally:
        server.stop()


def test_systemd_finds_no_fault_in_the_unit(tmp_path):
    tool("systemd-analyze")
    unit = (ROOT / "packaging/factord.service").read_text()
    (tmp_path / "factord.service").write_text(
        unit.replace("ExecStart=factord", f"ExecStart={PROGRAM}")
    )
    # It only warns of a key that it does not know.
    assert (
        output("sh", "-c", f"systemd-analyze verify --man=no {tmp_path}/factord.service 2>&1") == ""
    )


def test_the_compose_file_is_valid_and_mounts_files_that_exist():
    described = output(
        "docker-compose", "-f", ROOT / "docker/compose.yaml", "config", "--format=json"
    )
    services = json.loads(described)["services"].values()
    mounted = [
        v["source"] for service in services for v in service["volumes"] if v["type"] == "bind"
    ]
    assert len(mounted) == 4
    assert all(Path(source).exists() for source in mounted)
    assert {port["host_ip"] for service in services for port in service["ports"]} == {"127.0.0.1"}


def test_the_workflow_is_valid_and_runs_ci():
    workflow = ROOT / ".github/workflows/ci.yaml"
    assert output("actionlint", workflow) == ""
    assert re.search(r"run: \.ci/run$", workflow.read_text(), re.M)


@pytest.mark.usefixtures("_debians_libraries")
def test_a_build_without_cuda_keeps_the_servers_component(tmp_path):
    """Without it the package would lack its dependencies, and the CPU image its libraries."""
    system = {"PATH": "/usr/bin:/bin"}  # Or CMake takes libraries from beside the tests' tools.
    output("cmake", "-GNinja", "-S", ROOT, "-B", tmp_path, "-DFACTORD_CUDA=OFF", env=system)
    assert 'set(CPACK_COMPONENTS_ALL "server")' in (tmp_path / "CPackConfig.cmake").read_text()
