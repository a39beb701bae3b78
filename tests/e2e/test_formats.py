"""What earlier builds have written opens whole. Never write tests/formats anew to pass these."""

import contextlib
import json
import shutil

import pytest
from formats import answers, answers_of_others
from harness import ROOT, Server, run, wait_until
from valkey import Valkey


@pytest.fixture(params=["1"])
def kept(request):
    return ROOT / "tests/formats" / request.param


def check(server, model, kept, name):
    expected, found = json.loads((kept / "answers.json").read_text())[name], answers(server, model)
    for numbers in ("scores", "rows"):  # Instruction sets round differently.
        assert found.pop(numbers) == pytest.approx(expected.pop(numbers), rel=1e-2, abs=1e-5)
    assert found == expected


def check_all(server, kept):
    assert server.model("live")["name"] == "shop"
    check(server, "shop", kept, "shop")
    server.call("RestoreCheckpoint", model="shop", name="saved", into="fork", with_details=True)
    check(server, "fork", kept, "saved")


def test_a_data_directory_that_a_crash_left(kept, tmp_path):
    shutil.copytree(kept / "data", tmp_path / "data")
    assert run("doctor", tmp_path / "data").returncode == 0
    with contextlib.ExitStack() as running:
        server = Server(tmp_path / "data")
        running.callback(server.stop)
        check_all(server, kept)
        expected = json.loads((kept / "answers.json").read_text())["others"]
        assert answers_of_others(server) == {
            name: pytest.approx(numbers, rel=1e-3, abs=1e-6) for name, numbers in expected.items()
        }


@pytest.mark.conformance
def test_a_checkpoint(server, kept):
    server.output("import", "copy", kept / "shop.ckpt")
    check(server, "copy", kept, "shop")


def test_the_keys_in_valkey(kept, tmp_path):
    (tmp_path / "dump").mkdir()
    shutil.copy(kept / "dump.rdb", tmp_path / "dump")
    with contextlib.ExitStack() as running:
        valkey = Valkey(tmp_path / "valkey", "--dir", tmp_path / "dump", "--appendonly", "no")
        running.callback(valkey.kill)
        valkey.ask("CONFIG", "SET", "appendonly", "yes")  # At the start, it would skip the dump.
        wait_until(lambda: "aof_rewrite_in_progress:0" in valkey.ask("INFO", "persistence"))
        node = Server(tmp_path / "node", f"--store=valkey://{valkey.address}")
        running.callback(node.stop)
        check_all(node, kept)
        # The model has been written, so earlier releases must refuse it. Field 1 is the format.
        state = valkey.ask("HGET", "factord:default:model:{shop}:head", "state")
        assert state.startswith("\x08\x02")
