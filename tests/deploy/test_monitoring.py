"""The dashboard and the alerts, in a real Prometheus that scrapes a busy server."""

import contextlib
import json
import re
import threading
import urllib.error
import urllib.parse
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from harness import ROOT, RpcError, free_ports, ids, wait_until
from manual import example
from services import output, running

FILES = ROOT / "helm/factord/files"
DASHBOARD = json.loads((FILES / "dashboard.json").read_text())
RULES = yaml.safe_load((FILES / "alerts.yaml").read_text())["groups"][0]["rules"]
FOR_ALL_KINDS = ["Loss", "Answers by source", "Time since the last Fit"]
PANELS_OF_KINDS = {
    "shop": [*FOR_ALL_KINDS, "Live hit rate", "Held-out nDCG", "Towards a refit"],  # A blend.
    "next": [*FOR_ALL_KINDS, "Live hit rate"],  # A two_tower.
    "ads": [*FOR_ALL_KINDS, "Live error", "Held-out error"],  # A dcn.
}
SELECTOR = r"\b(\w+)\{.*?\}"


class Prometheus:
    def __init__(self):
        self.address = f"127.0.0.1:{free_ports(1)[0]}"

    def get(self, path, **parameters):
        url = f"http://{self.address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
            return json.load(response)["data"]

    def query(self, expression, model=".+"):
        for name, value in (("$instance", ".+"), ("$model", model), ("$__rate_interval", "1m")):
            expression = expression.replace(name, value)
        try:
            return self.get("query", query=expression)["result"]
        except urllib.error.HTTPError as error:
            pytest.fail(f"{expression}: {error.read()}")


@contextlib.contextmanager
def scraping(place, config):
    (place / "prometheus.yaml").write_text(yaml.dump(config))
    started = Prometheus()
    with running(
        place,
        "prometheus",
        f"--config.file={place / 'prometheus.yaml'}",
        f"--storage.tsdb.path={place / 'series'}",
        f"--web.listen-address={started.address}",
        is_ready=lambda: started.get("targets"),
    ):
        yield started


@pytest.fixture
def prometheus(guarded, nodes, tmp_path):
    """With the configuration that the Compose file gives it, and TLS. It scrapes a node too."""
    (node,) = nodes(1, *guarded.flags)
    node.token, node.tls = guarded.token, guarded.tls
    node.call("CreateModel", model="shared")
    config = yaml.safe_load((ROOT / "docker/prometheus.yaml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(FILES / name) for name in config["rule_files"]]
    (job,) = config["scrape_configs"]
    job["static_configs"][0]["targets"] = [guarded.http, node.http]
    job["authorization"]["credentials_file"] = str(tmp_path / "tokens/read")
    job |= {"scheme": "https", "tls_config": {"ca_file": str(guarded.authority.certificate)}}
    with scraping(tmp_path, config) as started:
        yield started


@contextlib.contextmanager
def load(server, orders):
    """Work of every kind that a panel shows."""
    server.output("fit", "shop", orders, "--factors=4")
    server.output("fit", "deep", orders, "--kind=neural_mf", "--epochs=1", "--place=dense=cpu:1")
    server.output("fit", "next", orders, "--kind=two_tower", "--epochs=1")
    clicks = "ad,clicked\n" + "hat,1\nfan,0\nhat,0\n" * 100
    server.output("fit", "ads", "-", "--label=clicked", stdin=clicks)
    shown = [{"name": "ad", "values": {"texts": ["hat"]}}]
    server.call("CreateModel", model="stars", spec={"kind": "KIND_MF", "task": "TASK_RATE"})
    server.call("Train", model="stars", users=ids(1), items=ids(1), labels=[4])
    server.call("CreateModel", model="ps", spec={"sync": {"workers": 1}})
    server.call("CreateTable", model="ps", table="w", spec={"width": 1})
    stop = threading.Event()

    def work():
        rounds = 0
        while not stop.wait(0.01):
            for model in ("shop", "deep", "next"):
                server.call("Train", model=model, users=ids("u1"), items=ids(rounds % 100))
                server.call("Recommend", model=model, users=ids("u1", "stranger"))
            server.call("Score", model="shop", users=ids("u1"), items=ids(1))
            server.call("Train", model="ads", inputs=shown, labels=[rounds % 2])
            server.call("Score", model="ads", inputs=shown)
            server.push("ps", "w", 1, [1], worker=0, round=rounds)
            rounds += 1
            with contextlib.suppress(RpcError):
                server.call("Score", model="shop")

    with ThreadPoolExecutor() as pool:
        working = pool.submit(work)
        try:
            yield
        finally:
            stop.set()
        working.result()


@pytest.mark.flags(tls=True)
def test_every_panel_has_data_and_every_rule_runs_on_series_that_exist(guarded, prometheus, orders):
    panels = [
        target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])
    ]
    variables = [
        each["query"] for each in DASHBOARD["templating"]["list"] if each["type"] == "query"
    ]
    rules = [rule["expr"] for rule in RULES]
    flat = "".join(f"{user},{item},3\n" for user in range(20) for item in range(20))
    guarded.output("fit", "flat", "-", "--task=rate", stdin=flat)  # The mean cannot be beaten.
    with load(guarded, orders):
        wait_until(lambda: prometheus.query("changes(factord_model_rounds_total[1m]) > 2"))
        assert [query for query in panels if not prometheus.query(query)] == []
        for model, titles in PANELS_OF_KINDS.items():
            shown = [
                panel["title"]
                for panel in DASHBOARD["panels"]
                if all(prometheus.query(each["expr"], model) for each in panel.get("targets", []))
            ]
            assert [t for t in titles if not any(s.startswith(t) for s in shown)] == [], model
        for query in variables:
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", query).groups()
            assert prometheus.query(series)[0]["metric"][label]
        # Prometheus takes a series that does not exist for one with no data.
        selectors = {found[0] for query in panels + rules for found in re.finditer(SELECTOR, query)}
        missing = [selector for selector in selectors if not prometheus.query(selector)]
        assert [re.match(SELECTOR, selector)[1] for selector in missing] == [
            "grpc_server_handled_total"
        ]
        assert "Internal" in missing[0]  # There has been no such error.

    def loaded():
        return prometheus.get("rules")["groups"][0]["rules"]

    wait_until(lambda: all(rule["health"] != "unknown" for rule in loaded()))
    assert [(rule["name"], rule["health"]) for rule in loaded()] == [
        (rule["alert"], "ok") for rule in RULES
    ]

    alerts = 'ALERTS{alertname="FactordFitNoBetterThanBaseline", model=~"flat|shop"}'
    wait_until(lambda: prometheus.query(alerts))
    assert [alert["metric"]["model"] for alert in prometheus.query(alerts)] == ["flat"]

    failed = 'ALERTS{alertname="FactordFitFailed"}'
    assert not prometheus.query(failed)
    assert guarded.run("fit", "shop", "-", "--replace", stdin="u1,1\n").returncode == 1
    wait_until(lambda: prometheus.query(failed))

    guarded.call("DeleteModel", model="ps")
    wait_until(lambda: not prometheus.query('{model="ps"}'))
    (orders.parent / "tokens/root").touch()
    wait_until(lambda: prometheus.query('ALERTS{alertname="FactordReloadFailing"}'))
    guarded.stop()
    wait_until(lambda: prometheus.query('ALERTS{alertname="FactordDown", instance!=""}'))


def test_the_example_of_a_scrape_job(guarded, tmp_path):
    config = yaml.safe_load(example("docs/metrics.md#metrics").replace("HOST:7071", guarded.http))
    with scraping(tmp_path, config | {"global": {"scrape_interval": "1s"}}) as started:
        wait_until(lambda: started.query("up"))
        assert started.query('factord_ready{job="factord"}')[0]["value"][1] == "1"


def test_promtool_finds_no_fault_in_the_metrics(shop):
    assert output("promtool", "check", "metrics", stdin=shop.request("GET", "/metrics")[1]) == ""


def test_the_docs_say_what_to_do_about_each_alert():
    documented = re.findall(r"`(Factord\w+)`", (ROOT / "docs/metrics.md").read_text())
    assert sorted(documented) == sorted(rule["alert"] for rule in RULES)
