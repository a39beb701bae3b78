"""Items that have details and no events yet."""

import json

import pytest
import storefront
from blends import START
from harness import RpcError, complaint, ids
from storefront import like, list_of, scores_of

pytestmark = pytest.mark.conformance

THEMES = ["Teapot", "TENT", "чайник", "自転車", "Straße"]


@pytest.fixture(params=["blend", "two_tower"])
def themed(server, orders, request):
    """The shop of five clubs, each of whose items has the club's word in its title."""
    rows = [(item, f"{THEMES[item % 5]} no{item}") for item in range(100)]
    items = storefront.write_csv(orders.with_name("items.csv"), ["id", "title"], rows)
    spec = json.dumps(
        {"factors": 8, "epochs": 12} | ({"refit_growth": 0} if request.param == "blend" else {})
    )
    flags = ["--items", items, "--kind", request.param, "--spec=-"]
    server.output("fit", "m", orders, *flags, stdin=spec)
    return server


def describe(server, **titles):
    items = [{"id": item, "title": title} for item, title in titles.items()]
    return server.call("UpdateItems", model="m", items=items)


def test_a_title_is_enough_to_reach_those_who_like_its_words_in_any_script(themed):
    titles = ["a TEAPOT, new!", "ｔｅｎｔ", "Новый ЧАЙНИК", "新しい自転車です", "STRASSE"]  # noqa: RUF001
    new = {f"new{club}": title for club, title in enumerate(titles)}
    assert list_of(themed, "u0", candidates=ids(*new))["items"] == []
    assert describe(themed, **new)["known_items"] == "0"
    for _ in range(2):
        for club, item in enumerate(new):
            assert list_of(themed, f"u{club}", candidates=ids(*new))["items"][0] == item
            assert {int(other) % 5 for other in like(themed, item, k=5)["items"]} == {club}
            assert like(themed, club, candidates=ids(*new))["items"][0] == item
        themed.crash()


def test_its_place_in_a_list_is_that_of_its_score(themed):
    describe(themed, kettle="Teapot", bike="自転車")
    everything = [*map(str, range(100)), "kettle", "bike"]
    for user in ("u0", "u3"):
        found = list_of(themed, user, k=200, include_seen=True)
        scores = scores_of(themed, user, everything)
        assert dict(zip(found["items"], found["scores"], strict=True)) == pytest.approx(
            scores, abs=1e-4
        )
        assert found["scores"] == sorted(found["scores"], reverse=True)
        assert list_of(themed, user, k=25, include_seen=True)["items"] == found["items"][:25]


def test_it_leaves_lists_with_its_stock_its_words_or_a_forget_and_outlasts_a_fit(themed):
    new = ids("sold", "blank", "erased", "kept")
    describe(themed, **dict.fromkeys(new["strings"], "Teapot"))
    changes = [{"id": "sold", "available": False}, {"id": "blank", "title": ""}]
    themed.call("UpdateItems", model="m", items=changes)
    themed.call("Forget", model="m", items=ids("erased"))
    assert list_of(themed, "u0", candidates=new)["items"] == ["kept"]
    themed.output("fit", "m")
    assert list_of(themed, "u0", candidates=new)["items"] == ["kept"]


def test_its_events_take_over_from_its_words(themed):
    def lead_among_campers():
        scores = [scores_of(themed, user, ["odd"])["odd"] for user in ("u146", "u145")]
        return scores[0] - scores[1]

    describe(themed, odd="Teapot")
    leads = [lead_among_campers()]
    for camper in range(1, 141, 5):
        themed.call("Train", model="m", users=ids(f"u{camper}"), items=ids("odd"), times=[START])
        leads.append(lead_among_campers())
    assert leads[0] < 0 < leads[-1]
    assert leads[0] < leads[1] < leads[-1]


def tagged(server, tag):
    return sorted(list_of(server, "u0", "shop", include_seen=True, require_tags=[tag])["items"])


def test_further_columns_become_tags_but_for_prose_links_and_those_of_rows(shop):
    text = f"""id,title,Brand,colour,blurb,picture,quantity
1,Pot,Acme,red|blue,{"words " * 30},https://example.com/1,3
1,Pot,Acme,,,,4
2,Pan,Zenith,red,short,,3
"""
    assert 'tags "brand=...", "colour=..."\n' in shop.output("items", "shop", "-", stdin=text)
    found = [tagged(shop, t) for t in ("brand=Acme", "colour=red", "quantity=3", "blurb=short")]
    assert found == [["1"], ["1", "2"], [], []]
    shop.output("items", "shop", "-", stdin="id,brand\n1,Zenith\n")
    found = [tagged(shop, tag) for tag in ("brand=Acme", "brand=Zenith", "colour=blue")]
    assert found == [[], ["1", "2"], ["1"]]
    shop.output("items", "shop", "-", stdin="id,tags\n1,sale\n2,brand=Own\n")
    found = [tagged(shop, tag) for tag in ("sale", "brand=Zenith", "brand=Own", "colour=red")]
    assert found == [["1"], ["1"], ["2"], ["1", "2"]]


def test_prose_is_no_title_and_prices_and_times_are_no_tags(shop):
    text = (
        f"sku,category,description,price,updated,size\n1,tea,{'words ' * 400},9.5,2024-01-31,2.0\n"
    )
    read = 'id from "sku", tags from "category" split at "|"; tags "category=...", "size=..."\n'
    assert read in shop.output("items", "shop", "-", stdin=text)
    assert tagged(shop, "size=2") == ["1"]


def test_bad_details_change_nothing(shop, orders):
    version = shop.model("shop")["version"]
    for attribute in ({"values": ["x"]}, {"name": "n", "values": ["x" * 255]}):
        items = [{"id": "1", "title": "Pot"}, {"id": "2", "attributes": [attribute]}]
        with pytest.raises(RpcError, match=r"items\[1\].*attribute"):
            shop.call("UpdateItems", model="shop", items=items)
    failed = shop.run("fit", "shop", orders, "--items", "-", stdin=f"id,title\n1,{'x' * 2000}\n")
    assert "title" in complaint(failed)
    assert shop.model("shop")["version"] == version
