"""The status page, in headless Chromium."""

import functools
import http.server
import random
import re
import threading

import pytest
from harness import ids, tool, wait_until
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'


class Browser(webdriver.Chrome):
    def text_of(self, name):
        return self.execute_script("return document.getElementById(arguments[0]).innerText", name)

    def wait_for(self, name, text):
        wait_until(lambda: text in self.text_of(name))

    def shows(self, name):
        return self.find_element("id", name).is_displayed()

    def type_into(self, name, text):
        self.find_element("id", name).clear()
        self.find_element("id", name).send_keys(text + "\n")


@pytest.fixture
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = tool("chromium")
    # Its sandbox does not start as root. No name resolves, so it reaches nothing but loopback.
    for flag in ("headless", "no-sandbox", "disable-dev-shm-usage", "no-proxy-server"):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with Browser(service=Service(tool("chromedriver")), options=options) as started:
        yield started


def test_it_boosts_limits_and_explains(shop, browser):
    details = [{"id": str(n), "title": MARKUP, "tags": [f"club={n % 5}"]} for n in range(100)]
    shop.call("UpdateItems", model="shop", items=details)
    browser.get(f"http://{shop.http}/")
    browser.wait_for("name", "shop")
    browser.find_element("id", "user").send_keys("u1")
    browser.find_element("id", "limit").send_keys("club=1")
    browser.find_element("id", "explain").click()
    browser.type_into("boost", "club=1=2.5")
    browser.wait_for("answer", "Because of")
    rows = [line.split("\t") for line in browser.text_of("answer").splitlines()[1:]]
    assert sorted(int(row[0]) % 5 for row in rows) == list(range(5))
    assert rows[0][4].startswith("boost ")
    assert rows[0][5] == "; ".join([MARKUP] * 3)
    assert browser.find_elements("css selector", "img, b") == []
    browser.type_into("boost", "club")
    browser.wait_for("answer", "TAG=FACTOR")


def test_it_shows_a_model_and_recommends_with_users_text_as_text(shop, browser):
    shop.call("SaveCheckpoint", model="shop", name="friday")
    for item in range(3):
        shop.call("Train", model="shop", users=ids(MARKUP), items=ids(item))
    (best,) = shop.call("Recommend", model="shop", users=ids(MARKUP), k=1)["results"][0]["items"]
    shop.call("UpdateItems", model="shop", items=[{"id": best, "title": MARKUP}])

    browser.get(f"http://{shop.http}/")
    browser.wait_for("checkpoints", "friday")
    assert browser.text_of("models").splitlines()[1].split("\t")[:5] == [
        "shop",
        "",
        "ready",
        "blend, rank",
        "5",
    ]
    assert "user_weight\t151\t5" in browser.text_of("tables")
    assert "100%\tcpu" in browser.text_of("placement")
    assert "shop\tfit\tsucceeded\t1,800" in browser.text_of("jobs")
    assert re.match("Live hit rate.* the trending baseline", browser.text_of("quality"))
    curve = browser.find_element("tag name", "polyline").get_attribute("points")
    assert len(set(curve.split())) == 3

    browser.type_into("user", MARKUP)
    browser.wait_for("answer", f"{best}\t{MARKUP}")
    assert browser.find_elements("css selector", "img, b") == []
    browser.type_into("user", "")
    browser.wait_for("answer", "fallback")
    assert browser.get_log("browser") == []
    fetched = browser.execute_script(
        "return performance.getEntriesByType('resource').map(r => r.name)"
    )
    assert all(url.startswith(f"http://{shop.http}/factord.v1.") for url in fetched)


def signal_rows(browser):
    """Each row's cells, with a bar as its value."""
    return browser.execute_script(
        """return [...document.querySelectorAll("#signals tr")].slice(1).map((row) =>
             [...row.cells].map((cell) => cell.querySelector("meter")?.value ?? cell.innerText))"""
    )


def test_it_draws_a_blends_signals_with_event_types_as_text(server, browser):
    # Each hour has five items of its own, and nobody comes back to an item.
    draw = random.Random(1)
    pairs = dict.fromkeys(
        (draw.randrange(300), n // 60 * 5 + draw.randrange(5)) for n in range(3000)
    )
    users, items = zip(*pairs, strict=True)
    server.call("CreateModel", model="news", spec={"kind": "KIND_BLEND", "refit_growth": 0})
    server.call(
        "Train",
        model="news",
        users=ids(*users),
        items=ids(*items),
        times=[1.7e9 + 60 * n for n in range(len(users))],
        events=ids(*(draw.choice(["view", MARKUP]) for _ in users)),
    )
    server.output("fit", "news", "--factors=4", "--epochs=2")
    signals = server.call("GetModel", model="news")["model"]["signals"]

    browser.get(f"http://{server.http}/")
    browser.wait_for("signals", MARKUP)
    rows = {name: cells for name, *cells in signal_rows(browser)}
    assert {name: bar for name, (_, bar, _, _) in rows.items()} == pytest.approx(
        {signal["name"]: signal["weight"] for signal in signals}, abs=1e-5
    )
    assert rows["repeat"] == ["off", 0, "", ""]
    (trending,) = (signal for signal in signals if signal["name"] == "trending")
    share, _, half_life, types = rows["trending"]
    assert share == f"{trending['weight']:.1%}"
    visits, number, unit = re.fullmatch(r"(\S+) visits, about (\S+) (\w+?)s?", half_life).groups()
    seconds = float(number) * {"minute": 60, "hour": 3600, "day": 86400}[unit]
    assert (float(visits.replace(",", "")), seconds) == pytest.approx(
        (trending["half_life_visits"], trending["half_life_seconds"]), rel=0.05
    )
    weights = trending["event_weights"]
    assert set(types.splitlines()) == {f"{name} {weights[name]:.2f}" for name in ("view", MARKUP)}
    assert types.splitlines()[0].endswith(" 1.00")
    assert browser.find_elements("css selector", "img, b") == []
    assert browser.get_log("browser") == []


def test_an_mf_has_no_signals_and_another_baseline(shop, orders, browser):
    shop.output("fit", "taste", orders, "--kind=mf", "--factors=5")
    shop.call("Train", model="taste", users=ids("u0", "u0", "u0"), items=ids(1, 2, 3))
    browser.get(f"http://{shop.http}/")
    browser.wait_for("signals", "trending")
    assert browser.shows("signal-card")
    browser.find_element("link text", "taste").click()
    browser.wait_for("quality", "the popularity baseline")
    assert not browser.shows("signal-card")


def test_it_follows_models_as_they_come_and_go_and_the_server_too(server, browser):
    browser.get(f"http://{server.http}/")
    browser.wait_for("models", "None yet")
    server.call("CreateModel", model="plain")
    server.call("CreateModel", model="deep", spec={"kind": "KIND_NEURAL_MF"})
    browser.wait_for("models", "plain")
    browser.wait_for("name", "deep")
    browser.find_element("link text", "plain").click()
    browser.wait_for("name", "plain")
    assert not browser.shows("try")
    server.call("DeleteModel", model="plain")
    browser.wait_for("name", "deep")
    assert browser.shows("try")
    server.stop()
    browser.wait_for("health", "does not answer")
    server.start()
    browser.wait_for("health", "Ready")


def test_it_asks_for_a_token_and_shows_nothing_without(guarded, browser):
    guarded.call("CreateModel", model="private")
    browser.get(f"http://{guarded.http}/")
    browser.wait_for("health", "Sign in")
    browser.type_into("token", "wrong")
    browser.wait_for("health", "not one of the server's")
    assert "private" not in browser.page_source
    browser.type_into("token", guarded.tokens["read"])
    browser.wait_for("models", "private")
    assert not browser.shows("sign-in")
    assert guarded.tokens["read"] not in browser.current_url


def test_a_page_of_another_origin_can_neither_write_nor_read(server, browser, tmp_path):
    (tmp_path / "site").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        browser.get(f"http://127.0.0.1:{site.server_port}/")
        outcomes = browser.execute_async_script(
            """
            const [server, done] = arguments;
            const create = `${server}/factord.v1.ModelService/CreateModel`;
            const post = {method: "POST", body: '{"model": "planted"}'};
            Promise.allSettled([
              fetch(create, {...post, headers: {"Content-Type": "application/json"}}),
              fetch(create, {...post, mode: "no-cors"}),
              fetch(`${server}/metrics`),
            ]).then((results) => done(results.map((result) => result.status)));
            """,
            f"http://{server.http}",
        )
        site.shutdown()
    assert outcomes == ["rejected"] * 3
    assert server.call("ListModels")["models"] == []
    assert server.metric("factord_refusals_total", reason="foreign_origin") == 3
