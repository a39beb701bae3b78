import pandas as pd
import pytest

import factord

CATALOGUE = pd.DataFrame(
    {
        "sku": ["0", "5", "5", "new", "1"],
        "title": ["Red teapot", "Teapot", "Teapot", "Blue teapot", "Tent"],
        "Brand": ["Acme", "Acme", None, "Zenith | Acme", "Zenith"],
        "genres": ["tea|gift", "tea", "tea", "tea", "camp"],
        "size": [1.0, 2.0, 2.0, None, 2.0],
        "organic": [True, False, False, False, False],
        "quantity": [1, 2, 3, 4, 5],
        "picture": ["https://example.com/0", "", "", "", ""],
    }
)
TAGS = {
    "brand=Acme": ["0", "5", "new"],
    "gift": ["0"],
    "genres=gift": ["0"],
    "size=2": ["1", "5"],
    "organic=true": ["0"],
    "quantity=1": [],
    "picture=https://example.com/0": [],
}


def test_details_mean_the_same_in_a_frame_a_file_and_another_model(client, orders, tmp_path):
    CATALOGUE.to_csv(file := tmp_path / "items.csv", index=False)
    frame, spec = pd.read_csv(orders), {"factors": 5, "tower_steps": 0, "progress": False}
    client.fit("frame", frame, items=CATALOGUE, **spec)
    client.fit("file", orders, items=file, **spec)
    client.fit("copy", orders, items_from="frame", **spec)
    client.fit("later", frame, **spec)
    client.update_items("later", details_from="file")
    for model in ("frame", "file", "copy", "later"):
        lists = {t: client.recommend(model, require_tags=t).items for t in TAGS}
        assert {tag: sorted(items) for tag, items in lists.items()} == TAGS, model
    scores = [client.recommend(m, "u0").scores.tolist() for m in ("frame", "file", "copy")]
    assert scores == [scores[0]] * 3
    with pytest.raises(factord.InvalidArgument, match="both as paths"):
        client.fit("mixed", frame, items=file)


def test_all_lists_come_as_a_frame_and_take_the_same_rules(shop, client):
    client.update_items("shop", [{"id": n, "attributes": {"club": n % 5}} for n in range(100)])
    rules = {"k": 4, "boosts": {"club=1": 3}, "max_per_tag": {"club=": 2}, "exclude": [6]}
    lists = client.recommend_all("shop", progress=False, **rules)
    assert list(lists.columns) == ["user", "rank", "item", "score", "title"]
    assert lists.groupby("user")["rank"].apply(list).tolist() == [[1, 2, 3, 4]] * 150
    one = client.recommend("shop", "u1", explain=True, **rules)
    assert lists[lists.user == "u1"]["item"].tolist() == one.items
    assert [int(item) % 5 == 1 for item in one.items] == [True, True, False, False]
    assert one.explanations[0].parts[0].signal == "boost"
    assert len(client.similar_items("shop", 1, max_per_tag={"": 1}).items) == 5


@pytest.mark.parametrize("as_file", [False, True])
def test_a_list_of_models_is_compared(shop, client, orders, as_file):
    client.fit("small", orders, factors=1, progress=False)
    rows = orders if as_file else pd.read_csv(orders)
    result = client.evaluate(["shop", "small"], rows, include_seen=True)
    (other,) = result.others
    assert other.model == "small"
    assert result.ndcg - other.result.ndcg > other.difference_margins["ndcg"] > 0


def test_a_restore_brings_back_old_details_only_if_asked(shop, client):
    client.save_checkpoint("shop", "friday")
    client.update_items("shop", [{"id": 1, "available": False}])
    for with_details, listed in ((False, []), (True, ["1"])):
        client.restore_checkpoint("shop", "friday", with_details=with_details)
        assert client.recommend("shop", candidates=[1]).items == listed
