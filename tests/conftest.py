import contextlib
import functools
import os
import signal
from pathlib import Path

import pytest
import secured
import valkey
from harness import LOOPBACK, ROOT, Server, cuda_double, skip


def pytest_addoption(parser):
    parser.addoption("--kills", type=int, default=24, help="how often the soak kills the server")
    parser.addoption("--faults", type=int, default=8, help="how often a cluster's network fails")
    parser.addoption("--seed", type=int, default=1, help="chooses the faults of both")
    parser.addoption(
        "--mxnet-recording", default="tests/mxnet/recording.json", help="what MXNet did"
    )


def pytest_generate_tests(metafunc):
    marks = {mark.name for mark in metafunc.definition.iter_markers()}
    if "conformance" in marks and "embedded" not in marks and "store" in metafunc.fixturenames:
        metafunc.parametrize("store", ["embedded", "valkey"], indirect=True)


@pytest.fixture(scope="session")
def valkey_cluster(tmp_path_factory):
    """A Valkey cluster for all tests. One that harms it must leave it whole."""
    running = valkey.Cluster(tmp_path_factory.mktemp("valkey") / "cluster")
    yield running
    running.kill()


@pytest.fixture
def alone(tmp_path):
    """One Valkey server."""
    with valkey.replicated(tmp_path, replicas=0) as (primary,):
        yield primary


@pytest.fixture
def pair(tmp_path):
    """A Valkey primary and its replica, in no cluster."""
    with valkey.replicated(tmp_path, replicas=1) as servers:
        yield servers


@pytest.fixture
def store(request):
    """The flags that choose the server's store. A conformance test runs with each."""
    if getattr(request, "param", "embedded") == "embedded":
        return []
    return [f"--store={request.getfixturevalue('valkey_cluster').url()}"]


@pytest.fixture
def server(tmp_path, request, store):
    """A server of the test's own, with those of its `flags` mark. It must end cleanly."""
    mark = request.node.get_closest_marker("flags")
    running = Server(tmp_path / "data", *store, *(mark.args if mark else ()))
    yield running
    running.stop()


@pytest.fixture
def guarded(tmp_path, request):
    """The same with tokens. The mark's keywords `tls` and `mutual` add those."""
    mark = request.node.get_closest_marker("flags") or pytest.mark.flags.mark
    running = secured.start(tmp_path, *mark.args, **mark.kwargs)
    yield running
    running.stop()


@pytest.fixture(params=["cpu", "CUDA test double"])
def placed(server, request):
    """The server, and two of its devices."""
    if request.param == "cpu":
        return server, ["cpu:1", "cpu:2"]
    server.restart(**cuda_double())
    return server, ["gpu:0", "gpu:1"]


@pytest.fixture
def other(tmp_path):
    """A second server."""
    running = Server(tmp_path / "other")
    yield running
    running.stop()


@pytest.fixture
def ps(server):
    """The server, with a model "ps" whose table "w" is 2 wide and takes SGD steps of 0.1."""
    server.call("CreateModel", model="ps")
    spec = {"width": 2, "optimizer": {"learning_rate": 0.1, "sgd": {}}}
    server.call("CreateTable", model="ps", table="w", spec=spec)
    return server


@pytest.fixture
def ratings(tmp_path):
    """400 ratings, in which a user likes the items of its own parity."""
    path = tmp_path / "ratings.csv"
    rows = [f"u{u},{i},{5 - 4 * ((u + i) % 2)}\n" for u in range(20) for i in range(20)]
    path.write_text("user,item,rating\n" + "".join(rows))
    return path


@pytest.fixture
def orders(tmp_path):
    """150 users and 100 items in five clubs, by remainder. A user has 12 of its club's 20."""
    path = tmp_path / "orders.csv"
    rows = [
        f"u{u},{(u // 5 * 2 + u // 50 + n * 7) % 20 * 5 + u % 5}\n"
        for n in range(12)
        for u in range(150)
    ]
    path.write_text("user,item\n" + "".join(rows))
    return path


@pytest.fixture
def shop(server, orders):
    """The server, with a model "shop" that is fitted on the orders and never refits itself."""
    spec = '{"factors": 5, "refit_growth": 0}'
    server.output("fit", "shop", orders, "--spec=-", stdin=spec)
    return server


@pytest.fixture
def data():
    folder = ROOT / Path(os.environ.get("FACTORD_DATASETS", "../shared/data"))
    if not (folder / "movielens-small").is_dir():
        skip(f"the public data sets are not in {folder}; set FACTORD_DATASETS", "data")
    return folder


@pytest.fixture
def nodes(tmp_path, request):
    """Starts the nodes of one deployment, by default on the shared cluster. Those that still run
    at the end must stop cleanly."""
    started = []
    url = functools.cache(lambda: request.getfixturevalue("valkey_cluster").url())

    def start(count, *flags, store=None, host=LOOPBACK):
        for _ in range(count):
            data = tmp_path / f"node{len(started)}"
            started.append(Server(data, f"--store={store or url()}", *flags, host=host))
        return started[-count:]

    yield start
    with contextlib.ExitStack() as stopping:
        for node in started:
            if node.process.returncode is None:
                stopping.callback(node.stop)
                node.process.send_signal(signal.SIGCONT)
