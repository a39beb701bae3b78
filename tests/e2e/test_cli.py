import signal
import socket
import subprocess

import pytest
from harness import PROGRAM, TIMEOUT, complaint, environment, ids, run, wait_until


def start(server, *arguments):
    return subprocess.Popen(
        [PROGRAM, *map(str, arguments)],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=environment(FACTORD_SERVER=server.grpc),
    )


def test_fit_shows_progress_and_the_error_beside_the_baseline(server, ratings):
    result = server.run("fit", "m", ratings, "--task=rate")
    assert "[########################] 100%" in result.stderr
    assert "400, from 20 users and 20 items" in result.stdout
    assert "held-out RMSE" in result.stdout
    assert "mean baseline" in result.stdout
    ranked = server.output("fit", "m", "--task=rank", "--force")
    assert all(text in ranked for text in ("nDCG@10", "popularity baseline", "the best of"))


def test_a_refit_changes_only_what_its_flags_say(server, ratings):
    server.output("fit", "m", ratings, "--factors", 8, "--seed", 2**64 - 1, "--epochs", 2)
    server.output("fit", "m", "--epochs", 3)
    spec = server.json("models", "m")["model"]["spec"]
    assert (spec["factors"], spec["seed"], spec["epochs"]) == (8, str(2**64 - 1), 3)
    replaced = server.json("fit", "m", "-", "--replace", "--force", stdin="a,b,1\n")
    assert replaced["progress"]["rows"] == "1"


def test_evaluate_clips_scores_and_counts_unknown_ids(server):
    server.call(
        "CreateModel",
        model="m",
        spec={"kind": "KIND_MF", "task": "TASK_RATE", "optimizer": {"learning_rate": 0}},
    )
    server.output("train", "m", "-", stdin="ann,a,1\nann,b,5\n")
    server.call("Assign", model="m", rows=[{"table": "item_bias", "ids": ids("a"), "values": [9]}])
    # The scores are 12, clipped to 5, and the mean, 3.
    result = server.json("evaluate", "m", "-", stdin="ann,a,2\nbo,c,4\n")
    assert result.pop("margins")["mae"] == pytest.approx(1.96)  # The errors are 3 and 1.
    assert result == pytest.approx(
        {
            "rows": 2,
            "judged_rows": 2,
            "fallback_rows": 1,
            "rmse": 5**0.5,
            "mae": 2,
            "baseline_rmse": 1,
            "baseline_mae": 1,
        }
    )


def test_train_takes_a_step_for_each_batch(server, ratings):
    server.call("CreateModel", model="m", spec={"kind": "KIND_MF"})
    result = server.json("train", "m", ratings, "--batch-size", 150)
    assert (result["rows"], result["steps"], result["version"]) == (400, 3, "4")


def test_train_sends_a_row_from_a_pipe_without_waiting_for_more(server):
    server.call("CreateModel", model="m", spec={"kind": "KIND_MF"})
    with start(server, "train", "m", "-") as process:
        process.stdin.write("ann,a,5\r\n")
        process.stdin.flush()
        wait_until(lambda: server.call("GetModel", model="m")["version"] == "2")
        errors = process.communicate("ann,b,1\nann,c,x\n", TIMEOUT)[1]
    assert "stopped after 2 rows were learned: standard input, line 3" in errors


def test_ctrl_c_cancels_the_fit(server, ratings):
    server.call("CreateModel", model="m", spec={"kind": "KIND_MF", "batch_size": 1})
    with start(server, "fit", "m", ratings, "--epochs", 10000) as process:
        assert "%" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert "cancelled" in process.communicate(timeout=TIMEOUT)[1]
    assert server.call("ListJobs")["jobs"][0]["state"] == "JOB_STATE_CANCELLED"


def test_the_server_flag_beats_the_variable(server):
    result = run("models", "--server", server.grpc, FACTORD_SERVER=server.http)
    assert result.stdout.startswith("MODEL")


@pytest.mark.parametrize(
    ("header", "notice"),
    [
        ("ann,book,five", 'user "ann", item "book" and label "five"'),
        ("user,item,value,rating", '"rating"'),
    ],
)
def test_a_guess_at_the_columns_is_mentioned(server, header, notice):
    row = ",".join("1" for _ in header.split(","))
    assert notice in server.run("fit", "m", "-", stdin=f"{header}\n{row}\n").stderr


def test_ids_stay_text_in_a_table(server):
    server.call("CreateModel", model="m", spec={"kind": "KIND_MF"})
    assert r"a\x1b[2J\x0ab  0.0000  fallback" in server.output("score", "m", -7, "a\x1b[2J\nb")


@pytest.mark.parametrize("command", ["fit", "train", "evaluate"])
def test_a_missing_file_and_a_malformed_row_get_one_line_and_change_nothing(
    server, ratings, command
):
    server.output("fit", "m", ratings)
    assert "nothing.csv: No such file" in complaint(server.run(command, "m", "nothing.csv"))
    ratings.write_text("a,b,1\n" * 70_000 + "a,b,many\n")
    assert 'ratings.csv, line 70001: the label "many"' in complaint(
        server.run(command, "m", ratings)
    )
    assert server.call("GetModel", model="m")["version"] == "1"
    assert len(server.call("ListJobs")["jobs"]) == 1


def test_an_unreachable_server_gets_one_line(ratings):
    with socket.socket() as closed:  # Bound and not listening.
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        for command in (["models"], ["fit", "m", ratings], ["train", "m", ratings]):
            assert f"cannot reach a server at {address}" in complaint(
                run(*command, "--server", address)
            )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["frobnicate", "m"], 'there is no command "frobnicate"'),
        (["score", "m", "ann"], "ITEM is required"),
        (["fit", "m", "f", "--kind", "svm"], "neural_mf"),
        (["fit", "m", "f", "--place", "dense"], "GROUP=DEVICE"),
        (["fit", "m", "f", "--seed", "-1"], "--seed"),
        (["fit", "m", ""], "the path is empty"),
        (["inspect", "f", "--columns", "a"], "USER,ITEM"),
        (["call", "Fit"], "CreateModel"),
    ],
)
def test_wrong_usage_exits_with_2(server, arguments, cause):
    assert cause in complaint(server.run(*arguments), status=2)
