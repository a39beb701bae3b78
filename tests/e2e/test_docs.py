"""The demo, the docs' examples and the project's own checks."""

import contextlib
import functools
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import (
    PROGRAM,
    ROOT,
    TIMEOUT,
    RpcError,
    Server,
    environment,
    free_ports,
    ids,
    tool,
    wait_until,
)
from manual import PAGES, example, examples, sections

# The examples that no test runs, with the words in which their sections say so.
NOT_RUN = {
    "docs/operations.md#docker-compose": "need a Docker engine, and have not been run",
    "docs/operations.md#docker-compose:2": "need a Docker engine, and have not been run",
    "docs/operations.md#docker-compose:3": "need a Docker engine, and have not been run",
    "docs/operations.md#debian-and-systemd": "with systemd has not been run",
}
# It builds the program and starts these tests. The demo's own script is tested below.
RUNS_THE_TESTS = "README.md#factord"


def test_a_test_names_each_example_or_the_docs_say_that_it_has_not_been_run():
    tests = "".join(path.read_text() for path in ROOT.glob("tests/**/test_*.py"))
    names = [name for page in PAGES for name in examples(page)]
    assert [name for name in names if f'"{name}"' not in tests] == []
    assert {*NOT_RUN, RUNS_THE_TESTS} < set(names)
    for name, words in NOT_RUN.items():
        page, anchor, *_ = re.split("[#:]", name)
        assert words in " ".join(sections(page)[anchor].split())


def test_each_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)(\S+?)\)", (ROOT / page).read_text()):
            file, _, anchor = link.partition("#")
            target = (ROOT / page).parent / file if file else ROOT / page
            if not target.exists() or (anchor and anchor not in sections(target)):
                broken.append((page, link))
    assert broken == []


def run_example(server, name, other=""):
    """Runs its commands against the test's server, and returns their output."""
    script = example(name).replace("127.0.0.1:7070", server.grpc)
    script = script.replace("127.0.0.1:7071", server.http).replace("127.0.0.1:7080", other)
    return run_script(server, ["bash", "-euc", script])


def run_script(server, command):
    variables = environment(FACTORD_SERVER=server.grpc, no_proxy="127.0.0.1")
    variables["PATH"] = f"{Path(PROGRAM).parent}:{variables['PATH']}"
    return subprocess.check_output(
        command, env=variables, cwd=server.data.parent, text=True, timeout=TIMEOUT
    )


@contextlib.contextmanager
def serving(place, line):
    """The server that a line of an example starts in that directory, but on free ports."""
    program, command, *words = shlex.split(line)
    assert (program, command) == ("factord", "serve")
    flags = dict(zip(words[::2], words[1::2], strict=True))
    data = place / flags.get("--data", "factord-data")
    own = [f"{f}={v}" for f, v in flags.items() if f not in ("--listen", "--http", "--data")]
    with contextlib.chdir(place):
        server = Server(data, *own)
    try:
        yield server
    finally:
        server.stop()


def prepare(place, name):
    """Runs all of an example but its last line, which starts a server, and returns that."""
    *lines, last = example(name).splitlines()
    subprocess.run(["bash", "-euc", "\n".join(lines)], cwd=place, check=True, timeout=TIMEOUT)
    return last


def replies(output):
    documents = []
    while output := output.lstrip():
        document, end = json.JSONDecoder().raw_decode(output)
        documents.append(document)
        output = output[end:]
    return documents


@pytest.mark.parametrize(
    ("client", "name"),
    [("curl", "docs/api.md#with-curl"), ("grpcurl", "docs/api.md#with-grpcurl")],
    ids=["curl", "grpcurl"],
)
def test_an_example_creates_trains_and_scores(server, client, name):
    tool(client)
    created, trained, scored = replies(run_example(server, name))
    assert (created["version"], trained["version"], scored["version"]) == ("1", "2", "2")
    assert scored["sources"] == ["SOURCE_LEARNED", "SOURCE_FALLBACK"]
    assert scored["scores"][0] > scored["scores"][1] > 2.5


def test_the_readmes_storefront(server, orders):
    orders.write_text(orders.read_text() + "17733,1\n17733,6\nu1,22697\n")
    titles = "".join(f"{item},Product {item}\n" for item in range(100))
    orders.with_name("products.csv").write_text(f"id,title\n{titles}22697,Teacup\n")
    output = run_example(server, "README.md#a-storefronts-lists")
    assert len(re.findall(r"learned +(Product|Teacup)", output)) == 20
    assert "22697" in server.output("history", "shop", 17733)


@pytest.mark.unsanitized
def test_the_walk_through_a_shop(server, data):
    def titles(output):
        return re.findall(r"^\w+ +-?[\d.]+ +(?:learned|folded_in|fallback) +(\S.*)", output, re.M)

    place, step = server.data.parent, functools.partial(run_example, server)
    shutil.copy(data / "online-retail/export.csv.gz", place)

    assert "1,902 users and 2,767 items" in step("docs/recommending.md#fit-the-orders")
    home = step("docs/recommending.md#the-home-page")
    assert len(titles(home)) == 10 + 10
    assert (home.count(" learned "), home.count(" fallback ")) == (10, 10)
    assert len(json.loads(home[home.index("{") :])["results"][0]["titles"]) == 10

    product = titles(step("docs/recommending.md#a-product-page"))
    assert len(product) == 6
    assert all("REGENCY" in title for title in product)
    assert titles(step("docs/recommending.md#the-basket"))[0] == "PINK REGENCY TEACUP AND SAUCER"

    launch = titles(step("docs/recommending.md#a-new-product"))
    assert all("REGENCY TEACUP" in title for title in launch[:3])
    assert launch[3:] == ["BLUE REGENCY TEACUP AND SAUCER"]
    shaped = titles(step("docs/recommending.md#promote-vary-and-explain"))
    assert "boost" in shaped[0]
    assert (len(shaped), sum(title.startswith("BLUE REGENCY") for title in shaped)) == (5, 1)

    assert "REGENCY" in titles(step("docs/recommending.md#learn-from-each-click"))[0]
    step("docs/recommending.md#the-nightly-email")
    assert len((place / "tonight.csv").read_text().splitlines()) == 1 + 5 * 1903
    assert 'measure="hit_rate"' in step("docs/recommending.md#watch-it")
    assert "SMALL GLASS HEART" in step("docs/recommending.md#a-customers-history")
    assert "checkpoint friday" in step("docs/recommending.md#forget")


def test_the_examples_of_the_key_value_store(server, ratings):
    def last_reply(name):
        return replies(run_example(server, name))[-1]

    assert last_reply("docs/kvstore.md#tables")["rows"][0]["values"] == pytest.approx(
        [0.6, -1.96, 0, 0]
    )
    assert last_reply("docs/kvstore.md#attaching-a-graph")["scores"] == [5]
    assert last_reply("docs/kvstore.md#rounds")["rows"][0]["values"] == [3]
    assert "of copy" in run_example(server, "docs/kvstore.md#bringing-and-taking-a-model")


def test_the_examples_of_promotion_and_backup(server, ratings):
    assert '"model": "films-b"' in run_example(server, "docs/durability.md#promoting-a-model")
    assert "of copy" in run_example(server, "docs/durability.md#backup")


def test_the_example_of_a_merger(tmp_path):
    for folder in ("include", "examples"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    with serving(tmp_path, prepare(tmp_path, "docs/kvstore.md#your-own-merger")) as server:
        merger = {"name": "guarded_mean", "config": "10"}
        spec = {"width": 1, "optimizer": {"learning_rate": 1}, "merger": merger}
        server.call("CreateModel", model="ps")
        server.call("CreateTable", model="ps", table="w", spec=spec)
        gradients = [{"table": "w", "ids": ids(1), "values": [value]} for value in (-2, -4, -90)]
        assert len(server.call("Push", model="ps", gradients=gradients)["rejections"]) == 1
        assert server.pull("ps", "w", 1) == [3]


def test_the_examples_of_a_cluster(tmp_path, ratings):
    tool("valkey-server")
    port = str(*free_ports(1))
    store, *lines = example("docs/cluster.md#start-one").replace("6379", port).splitlines()
    ping = [tool("valkey-cli"), "-p", port, "PING"]
    with contextlib.ExitStack() as stack:
        command = ["bash", "-euc", store.replace("valkey-server", "exec valkey-server")]
        valkey = stack.enter_context(subprocess.Popen(command, cwd=tmp_path))
        stack.callback(valkey.kill)

        def has_started():
            assert valkey.poll() is None
            return subprocess.run(ping, capture_output=True).stdout == b"PONG\n"

        wait_until(has_started)
        first, second = (stack.enter_context(serving(tmp_path, line)) for line in lines)
        output = run_example(first, "docs/cluster.md#use-it", second.grpc)
        assert "version 2" in output
        assert len(re.findall(r" learned$", output, re.M)) == 10
        assert "min_version is 99" in second.run("score", "films", 1, 31, "--min-version=99").stderr


def test_the_examples_of_tokens_and_tls(tmp_path):
    with serving(tmp_path, prepare(tmp_path, "docs/operations.md#tokens")) as server:
        assert "factord_ready 1" in run_example(server, "docs/operations.md#tokens:2")
        assert "token" in server.run("models", "--ca", tmp_path / "server.crt").stderr


@pytest.mark.flags("--log-format=json")
def test_the_example_of_a_line_of_the_log(guarded):
    def form(line):
        return re.sub(r"[\d.]+", "0", line.strip())

    guarded.call("CreateModel", model="shop")
    guarded.call("DeleteModel", model="shop")
    shown = form(example("docs/operations.md#watch-it").replace("admin-ann", "admin"))
    assert shown in map(form, guarded.log.read_text().splitlines())


def test_the_example_of_a_backup_script(shop):
    (shop.data.parent / "helm").symlink_to(ROOT / "helm")
    assert "of shop" in run_example(shop, "docs/operations.md#backup")


def test_the_examples_of_graphs(placed):
    server, _ = placed
    scored = replies(run_example(server, "docs/graphs.md#your-own-graph"))[-1]
    assert 1 > scored["scores"][0] > scored["scores"][1] > 0

    north, south = run_example(server, "docs/graphs.md#from-a-table").splitlines()[-2:]
    assert float(north.split(",")[-1]) > float(south.split(",")[-1])

    dry = replies(run_example(server, "docs/graphs.md#gradients-of-inputs"))[-1]
    assert [(g["name"], g["matrix"]["values"]) for g in dry["input_gradients"]] == [
        ("a", [2]),
        ("b", [1]),
    ]
    assert dry["version"] == server.model("sum")["version"] == "1"

    created, before, _, after = replies(run_example(server, "docs/graphs.md#buckets"))
    assert after["scores"] != before["scores"]
    assert (
        list(created["model"]["bucket_plans"]),
        list(server.model("chain")["bucket_plans"]),
    ) == ([], ["2"])
    graph = server.model("chain")["spec"]["graph"]
    server.call("UpdateModel", model="chain", spec={"buckets": {"2": {}, "1": graph}})
    with pytest.raises(RpcError, match='no bucket "2"; the model has "1"'):
        server.call("Score", model="chain", bucket="2")


def test_the_example_of_placement(server, ratings):
    assert "replica 1, with 75% of each batch" in run_example(server, "docs/placement.md#placement")


@pytest.mark.unsanitized
def test_the_examples_of_clicks(server):
    output = run_example(server, "docs/clicks.md#from-a-file-to-a-served-model")
    assert re.findall(r"^(hat|fan) +[\d.]+ +learned", output, re.M) == ["hat", "fan"]
    assert len((server.data.parent / "scored.csv").read_text().splitlines()) == 5001
    (server.data.parent / "scored.csv").unlink()
    assert "AUC" in run_example(server, "README.md#clicks-from-any-table")
    assert ",clicked,score\n" in (server.data.parent / "scored.csv").read_text()


def test_the_example_of_features(server):
    assert "LOG LOSS" in run_example(server, "docs/models.md#factorization-machines")


@pytest.mark.unsanitized
def test_the_example_of_two_replicas_on_movielens(placed, data):
    server, devices = placed
    arguments = [data / "movielens-small/ratings.csv", *devices]
    if devices[0] == "gpu:0":  # The example's default. The double is slow, so it gets fewer rows.
        lines = arguments[0].read_text().splitlines(keepends=True)
        arguments = [server.data.with_name("part.csv")]
        arguments[0].write_text("".join(lines[:20_000]))
    output = run_script(server, [ROOT / "examples/two_replicas.sh", *arguments])
    rmse, baseline = map(float, re.findall(r"(?:held-out RMSE|mean baseline) +([\d.]+)", output))
    assert rmse < 0.9 * baseline
    assert re.findall(r"score +dot +1 +(\S+)", output) == devices


def demo(tmp_path, *file):
    program = tmp_path / "bin/factord"
    program.parent.mkdir()
    shutil.copy(PROGRAM, program)
    command = [ROOT / "scripts/demo.sh", program, *file]
    output = subprocess.check_output(command, env=environment(), text=True, timeout=TIMEOUT)
    rmse, baseline = map(float, re.findall(r"(?:held-out RMSE|mean baseline) +([\d.]+)", output))
    assert rmse < 0.9 * baseline
    ndcg, popular = re.findall(r"(?m)^(?:held-out nDCG@10|popularity baseline) +([\d.]+)", output)
    assert float(ndcg) > 1.2 * float(popular)
    fitted, pushed, restored = map(float, re.findall(r"([\d.]+) +learned", output)[:3])
    assert fitted == restored < pushed
    assert (
        re.findall(r"[\d.]+ +(learned|fallback)", output)[-10:]
        == ["fallback"] * 5 + ["learned"] * 5
    )
    assert "Try next" in output
    return output


def lists_around_the_click(output):
    """The demo's user clicks on the last item of the first."""
    section = re.search(r"(?s)== A user clicks.*?\n==", output)[0]
    items = re.findall(r"(?m)^(\S+) +-?[\d.]+ +learned", section)
    before, after = items[:5], items[5:]
    assert f'"items": {{"strings": ["{before[-1]}"]}}' in section
    assert len(after) == 5
    assert before[-1] not in after
    return before, after


def test_the_demo_on_a_generated_sample(tmp_path):
    output = demo(tmp_path)
    assert "generated sample" in output
    before, after = lists_around_the_click(output)
    # The user may have had the next item already, so any close one will do.
    clicked = int(before[-1].removeprefix("item"))
    assert {f"item{clicked + step}" for step in (-1, 1, 2)} & (set(after) - set(before))


def test_the_demo_on_movielens(tmp_path, data):
    output = demo(tmp_path, data / "movielens-small/ratings.csv")
    assert "100,836" in output
    lists_around_the_click(output)


def test_without_apt_or_conda_run_lists_what_is_needed(tmp_path):
    for name in ("bash", "cat", "dirname"):
        (tmp_path / name).symlink_to(shutil.which(name))
    variables = environment(PATH=str(tmp_path), XDG_CACHE_HOME=str(tmp_path))
    result = subprocess.run([ROOT / "run", "build"], env=variables, capture_output=True, text=True)
    assert result.returncode == 1
    assert "Put micromamba, mamba or conda on the PATH" in result.stderr
    assert " libgrpc " in result.stderr


@pytest.mark.parametrize(
    ("source", "header", "fault"),
    [
        ("kvstore/base/a.h", "engine/model/model.h", "kvstore/base lies below engine/model"),
        ("engine/model/a.h", "engine/fit/jobs.h", "engine/model lies below engine/fit"),
        ("engine/a.h", "engine/math/blas.h", "in none of its library's folders"),
        ("engine/model/a.cc", "engine/kinds/als/fit.h", "belongs to one kind"),
        ("engine/model/a.cc", "v1::KIND_MF", "names KIND_MF"),
        ("engine/model/a.cc", "grpcpp/grpcpp.h", "engine may not use gRPC"),
        ("engine/model/a.cc", "factord/v1/model_service.grpc.pb.h", "engine may not use gRPC"),
        ("cli/client/a.cc", "engine/model/model.h", "may use only the API"),
    ],
)
def test_the_layering_check_catches(tmp_path, source, header, fault):
    (tmp_path / source).parent.mkdir(parents=True)
    (tmp_path / source).write_text(f'#include "{header}"\n')
    command = [sys.executable, ROOT / "scripts/check_layers.py", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert fault in result.stderr
