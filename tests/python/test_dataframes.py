"""Tables of pandas, Polars and Arrow, and paths, all give the same models."""

import decimal

import numpy as np
import parts
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import factord

FORMS = {
    "arrow": lambda table, _: table,
    "arrow in chunks": lambda table, _: pa.Table.from_batches(table.to_batches(7)),
    "polars": lambda table, _: pl.from_arrow(table),
    "lazy polars": lambda table, _: pl.from_arrow(table).lazy(),
    "paths": lambda table, path: [
        pq.write_table(table.slice(first, size), name) or name
        for first, size, name in [(0, 1, f"{path}.1"), (1, None, f"{path}.2")]
    ],
}
each_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


@each_form
def test_events_and_items(client, tmp_path, form):
    table = parts.orders()
    large = [None, *(2**60 + item for item in table["item_id"].to_pylist()[1:])]
    table = table.set_column(1, "item_id", pa.array(large))
    table = table.set_column(0, "user_id", table["user_id"].dictionary_encode())
    pq.write_table(table, tmp_path / "all.parquet")
    for model, data in (("file", tmp_path / "all.parquet"), ("form", form(table, tmp_path / "a"))):
        with pytest.warns(UserWarning, match="1 with no item"):
            client.fit(model, data, progress=False, factors=4)
        client.train(model, form(table.slice(1, 20), tmp_path / "b"))
    lists = [client.recommend(model, "u1") for model in ("file", "form")]
    assert lists[0].items == lists[1].items
    assert np.array_equal(lists[0].scores, lists[1].scores)
    assert not np.isnan(client.predict("form", form(table.slice(1, 5), tmp_path / "c"))).any()

    items = pa.table(
        {"id": [2**60 + 1, 2**60], "title": ["Tea", None], "tags": [["a", "b"], ["c"]]}
    )
    client.update_items("form", form(items, tmp_path / "d"))
    for tag, item, title in (("b", 2**60 + 1, "Tea"), ("c", 2**60, "")):
        found = client.recommend("form", require_tags=tag, with_titles=True)
        assert (found.items, found.titles) == ([str(item)], [title])


@each_form
def test_a_table_of_any_columns(client, tmp_path, form):
    rows = range(600)
    table = pa.table(
        {
            "page": [{"site": f"s{n % 7}", "depth": n % 3} for n in rows],
            "price": [decimal.Decimal(n % 41) / 8 for n in rows],
            "visits": [None if n % 11 == 0 else n % 5 for n in rows],
            "topics": [[f"t{n % 2}", f"t{n % 13}"] for n in rows],
            "clicked": [n % 7 < 2 for n in rows],
        }
    )
    pq.write_table(table, tmp_path / "all.parquet")
    client.fit("file", tmp_path / "all.parquet", label="clicked", progress=False)
    data = form(table, tmp_path / "a")
    client.fit("form", data, label="clicked", progress=False)
    expected = client.predict("file", tmp_path / "all.parquet")
    assert client.predict("file", data) == pytest.approx(expected, rel=1e-4)
    assert client.predict("form", data) == pytest.approx(expected, rel=1e-4)


def test_a_file_goes_without_the_keywords_of_one_call(client, orders):
    client.fit("shop", orders, progress=False, factors=2)
    with pytest.raises(factord.InvalidArgument, match="a file goes only with"):
        client.train("shop", orders, dry_run=True)


def test_bytes_are_the_ids_that_a_file_gives_and_a_tuple_may_hold_paths(client, tmp_path):
    table = pa.table({"user": [b"ann", b"\xff\x01"], "item": [1, 2]})
    for n in range(2):
        pq.write_table(table.slice(n, 1), tmp_path / str(n))
    client.fit("file", (tmp_path / "0", str(tmp_path / "1")), progress=False)
    client.fit("table", pl.from_arrow(table), progress=False)
    for model in ("file", "table"):
        assert [client.get_history(model, user)[0].item for user in ("ann", "ff01")] == ["1", "2"]
