"""The command line's side of times, event types and blends."""

import json
import random
import re
from datetime import datetime, timedelta, timezone

import pytest
from harness import complaint, run

START = 1704067200  # 2024-01-01.
HEADER = "user,item,time,event"


def make_log():
    """For 25 days a user views four items in a row, and buys the last. The favourites move on."""
    rng = random.Random(1)
    rows = []
    for visit in range(600):
        user, first = f"u{rng.randrange(80)}", visit // 10 + rng.randrange(8)
        steps = [(first + step, "view") for step in range(4)] + [(first + 3, "purchase")]
        for step, (item, event) in enumerate(steps):
            rows.append((user, item, START + 3600 * visit + 61 * step, event))
    return rows


LOG = make_log()
PAST, LATER = LOG[:2700], LOG[2700:]


def text_of(rows, spell=str, header=HEADER):
    lines = [f"{user},{item},{spell(time)},{event}\n" for user, item, time, event in rows]
    return header + "\n" + "".join(lines)


def written(layout, hours=0):
    zone = timezone(timedelta(hours=hours))
    return lambda time: datetime.fromtimestamp(time, zone).strftime(layout)


@pytest.fixture
def save(tmp_path):
    def write(text):
        (tmp_path / "f.csv").write_text(text)
        return tmp_path / "f.csv"

    return write


@pytest.fixture
def fit(server):
    def call(model, text, *flags):
        spec = '{"factors": 4, "epochs": 2, "refit_growth": 0}'
        path = server.data.with_name("events.csv")
        path.write_text(text)
        return server.output("fit", model, path, "--spec=-", *flags, stdin=spec)

    return call


def lists_of(server, model):
    return server.json("recommend", model, "u1", "u2", "stranger")["results"]


def test_every_spelling_of_the_dates_gives_the_same_model(server, fit):
    two_columns = "user,item,date,time,action"
    texts = [
        text_of(PAST),
        text_of(PAST, lambda time: time * 1000),
        text_of(PAST, lambda time: time * 10**9),
        text_of(PAST, lambda time: f"{25569 + time / 86400:.5f}"),
        text_of(PAST, written("%Y-%m-%dT%H:%M:%S%z", hours=-5)),
        text_of(PAST, written("%d/%m/%Y %H:%M:%S")),  # The first 250 rows could be either.
        text_of(PAST, written("%m/%d/%y,%I:%M:%S %p"), two_columns),
        text_of(PAST[::-1]),
    ]
    for number, text in enumerate(texts):
        assert "2,700 with a time" in fit(f"m{number}", text)
        assert lists_of(server, f"m{number}") == lists_of(server, "m0"), text[:80]
    fit("undated", texts[0], "--no-time")
    assert lists_of(server, "undated") != lists_of(server, "m0")


def test_a_bad_time_names_its_line_and_changes_nothing(server, fit, save):
    fit("m", text_of(PAST))
    version = server.model("m")["version"]
    path = save(text_of(LATER) + "u1,1,2024-02-30,view\n")
    for command in (["fit", "m"], ["train", "m"], ["evaluate", "m"], ["inspect"]):
        assert 'line 302: "2024-02-30" is no time' in complaint(server.run(*command, path))
    assert server.model("m")["version"] == version
    assert server.json("train", "m", path, "--skip-bad-rows")["rows"] == 300
    assert server.json("train", "m", path, "--no-time")["rows"] == 301


def test_a_flag_decides_between_day_and_month():
    text = text_of(PAST[-5:], lambda _: "01/02/2024")
    assert "give --day-first or --month-first" in complaint(run("inspect", "-", stdin=text))
    for flag, day in (("--day-first", "2024-02-01"), ("--month-first", "2024-01-02")):
        assert f"{day} 00:00 to {day} 00:00" in run("inspect", "-", flag, stdin=text).stdout


def test_inspect_shows_the_times_and_the_types():
    text = text_of(PAST[:5], header="user,item,at,what") + "u1,1,,\n"
    flags = ["inspect", "-", "--time=at", "--event=what"]
    shown = run(*flags, stdin=text).stdout
    assert "2024-01-01 00:00 to 2024-01-01 00:04 UTC, and 1 undated, in column 3 (at)" in shown
    assert '4 "view", 1 "purchase", in column 4 (what)' in shown
    found = json.loads(run(*flags, "--json", stdin=text).stdout)
    assert (found["dated_rows"], found["time_min"], found["time_max"]) == (5, START, START + 244)
    assert (found["event_column"], found["events"]) == (4, {"view": 4, "purchase": 1})
    found = json.loads(run("inspect", "-", "--no-event", "--json", stdin=text_of(PAST)).stdout)
    assert (found["time_column"], found["event_column"]) == (3, None)


def test_a_column_that_dates_no_events_is_passed_over_aloud(server):
    text = text_of(PAST[:20], lambda _: "spring")
    result = server.run("fit", "m", "-", stdin=text)
    assert (result.returncode, "with a time" in result.stdout) == (0, False)
    assert 'taking no times from "time"' in result.stderr
    assert "is no time" in complaint(server.run("fit", "m", "-", "--time=time", stdin=text))


def test_numbered_types_are_labels_only_for_a_model_that_needs_some(server):
    text = "user,item,action\nann,tea,1\nbo,tea,3\n"
    ranked = server.output("fit", "m", "-", stdin=text)
    assert 'no label, with event types from "action"' in ranked
    server.output("fit", "n", "-", "--task=rate", stdin=text)
    assert server.model("n")["labels"]["mean"] == 2


def test_train_sorts_a_file_by_time_and_streams_a_pipe(server, fit, save):
    shuffled = text_of(random.Random(2).sample(LATER, len(LATER)))
    for model in ("sorted", "file", "pipe"):
        fit(model, text_of(PAST))
    server.output("train", "sorted", save(text_of(LATER)), "--batch-size=64")
    assert server.json("train", "file", save(shuffled), "--batch-size=64")["steps"] == 5
    server.output("train", "pipe", "-", "--batch-size=64", stdin=shuffled)
    assert lists_of(server, "file") == lists_of(server, "sorted") != lists_of(server, "pipe")


def test_fit_reports_the_lists_the_signals_and_what_to_expect(server, fit):
    shown = fit("m", text_of([*PAST, ("u1", 1, 4102444800, "view")]), "--kind=blend", "--epochs=0")
    validation = server.model("m")["validation"]
    assert 'with times from "time", and event types from "event"' in shown
    assert re.search(r"^undated +1 row whose time is more than a day in the future", shown, re.M)
    assert re.search(r"^held-out period +2024-01-\d\d \S+ to 2024-01-23 11:04 UTC", shown, re.M)
    assert len(validation["lists"]) == 7
    for one in validation["lists"]:
        measures = ("ndcg", "hit_rate", "ndcg_with_repeats")
        figures = " +".join(f"{one[name]:.4f}" for name in measures)
        assert re.search(f"^{one['name']}( alone)? +{figures}$", shown, re.M)
    assert re.search(f"as it comes +{validation['ndcg']:.4f} .* evaluate --replay$", shown, re.M)
    assert re.search(f"no more events +{validation['frozen_ndcg']:.4f} .* evaluate$", shown, re.M)
    signal = re.search(r"^trending +0\.\d\d +[\d.]+ (hour|day)s? +.*view [01]\.\d\d.*", shown, re.M)
    assert signal[0] in server.output("models", "m")


def test_models_names_the_baseline_and_the_time_of_the_refit(server, save):
    spec = '{"factors": 4, "epochs": 2, "refit_growth": 5}'
    server.output("fit", "m", save(text_of(PAST)), "--spec=-", stdin=spec)
    server.output("train", "m", save(text_of(LATER[:120])), "--batch-size=5")
    shown = server.output("models", "m")
    due = written("%Y-%m-%d %H:%M")(int(server.model("m")["refits"]["due_time"]))
    assert f"or else at {due} UTC" in shown
    assert "beside the trending baseline's" in shown


def test_with_a_goal_only_its_events_are_judged(server, fit, save):
    fit("m", text_of(PAST), "--goal=purchase")
    assert re.search("^goal +purchase$", server.output("models", "m"), re.M)
    later = save(text_of(LATER))
    assert "240 of other types than the goal" in server.output("evaluate", "m", later)
    refused = server.run("fit", "n", later, "--goal=buy")
    assert refused.returncode == 1
    assert 'types are "purchase", "view"' in refused.stderr


def test_evaluate_replays_and_counts_repeats(server, fit, save):
    fit("m", text_of(PAST))
    later = save(text_of(LATER))
    frozen = server.json("evaluate", "m", later)
    assert frozen["seen_rows"] > server.json("evaluate", "m", later, "--include-seen")["seen_rows"]
    replayed = server.json("evaluate", "m", later, "--replay")
    assert replayed["lists"] > replayed["users"]
    assert replayed["hit_rate"] > replayed["baseline_hit_rate"]
    shown = server.output("evaluate", "m", later, "--replay")
    assert re.search(f"^trend baseline .* {replayed['trend_hit_rate']:.4f} ", shown, re.M)
    assert f"judged {replayed['lists']} lists of {replayed['users']} users" in shown


def test_trending_and_together_reach_the_server(server, fit):
    fit("m", text_of(PAST))
    trending = server.json("recommend", "m", "u1", "--trending")["results"][0]["items"]
    wanted = server.call("Recommend", model="m", users={"strings": ["u1"]}, trending=True)
    assert trending == wanted["results"][0]["items"] != lists_of(server, "m")[0]["items"]
    together = server.json("similar", "m", 20, "--together")["results"][0]["scores"]
    assert together == server.json("recommend", "m", "--recent=20")["results"][0]["scores"]


@pytest.mark.parametrize(
    "hint",
    [
        {},
        {"task": "TASK_RATE"},
        {"solver": "SOLVER_GRADIENT"},
        {"kind": "KIND_MF"},
        {"kind": "KIND_BLEND"},
    ],
)
def test_a_blends_weights_are_imported_as_an_mf_whatever_the_hint(server, fit, tmp_path, hint):
    fit("m", text_of(PAST), "--goal=purchase")
    server.output("export", "m", tmp_path / "m.safetensors")
    server.output("import", "n", tmp_path / "m.safetensors", "--spec=-", stdin=json.dumps(hint))
    imported = server.model("n")
    assert imported["spec"]["kind"] == "KIND_MF"
    assert server.pull("n", "item_weight", 20) == server.pull("m", "item_weight", 20)
