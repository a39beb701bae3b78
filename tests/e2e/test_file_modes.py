"""Models hold personal data, so their files are for their owner alone."""

import os
import subprocess

import pytest
from harness import PROGRAM, ROOT, Server, environment


@pytest.fixture(autouse=True)
def generous_umask():
    before = os.umask(0)
    yield
    os.umask(before)


def tree(root):
    return [root, *root.rglob("*")]


def open_to_others(root):
    return [path for path in tree(root) if path.stat().st_mode & 0o077]


def open_up(root):
    for path in tree(root):
        path.chmod(0o755 if path.is_dir() else 0o644)


def test_a_new_data_directory_is_private(ps):
    ps.output("checkpoint", "save", "ps", "c")
    assert open_to_others(ps.data) == []


def test_a_data_directory_that_others_can_read_becomes_private(ps):
    ps.push("ps", "w", 1, [10, 0])
    ps.output("checkpoint", "save", "ps", "c")
    ps.stop()
    open_up(ps.data)
    ps.start()
    assert open_to_others(ps.data) == []
    assert ps.pull("ps", "w", 1) == [-1, 0]


def test_a_directory_with_other_uses_keeps_its_mode_and_those_of_its_other_files(tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    (home / "notes").touch()
    open_up(home)
    Server(home).stop()
    assert open_to_others(home) == [home, home / "notes"]


@pytest.mark.parametrize("name", ["copy.ckpt", "copy.safetensors"])
def test_an_export_is_private_also_in_place_of_an_earlier_file(ps, tmp_path, name):
    (tmp_path / name).touch()
    ps.output("export", "ps", tmp_path / name)
    assert (tmp_path / name).stat().st_mode & 0o777 == 0o600


def test_the_backup_script_makes_private_directories(ps, tmp_path):
    path = f"{os.path.dirname(PROGRAM)}:{os.environ['PATH']}"
    command = [ROOT / "helm/factord/files/backup.sh", tmp_path / "backups", "1"]
    subprocess.run(command, env=environment(FACTORD_SERVER=ps.grpc, PATH=path), check=True)
    assert len(tree(tmp_path / "backups")) == 3
    assert open_to_others(tmp_path / "backups") == []
