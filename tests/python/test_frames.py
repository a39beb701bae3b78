"""A data frame means what its file does, and an id the same in every call."""

import io
import pickle
import re
import warnings
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from harness import ROOT, run

import factord
from factord import _ids

pytestmark = pytest.mark.filterwarnings("ignore:.*(taking|left out)")

EXPORT = """InvoiceNo,StockCode,Quantity,InvoiceDate,UnitPrice,CustomerID,Weight
1,10,2,1/2/2024 8:00,2.5,7.0,500
1,A1,1,1/2/2024 8:00,1.5,7.0,100
2,10,4,1/3/2024 9:00,2.5,,500
3,A1,3,1/13/2024 9:00,1.5,8.0,100
3,12,1,1/13/2024 9:00,1.5,8.0,100
C4,12,-1,1/14/2024 9:00,1.5,8.0,100
5,N/A,1,1/15/2024 9:00,1.5,9.0,100
5,13,0,1/15/2024 9:00,1.5,9.0,100
5,10,1,1/15/2024 9:00,2.5,9.0,500
Total,,12,,,,
"""


def rows_of(client, model):
    return {
        (table, str(row_id)): row.tolist()
        for table in ("user_weight", "item_weight")
        for ids, rows in client.pull_all(model, table)
        for row_id, row in zip(ids, rows, strict=True)
    }


@pytest.mark.parametrize(
    "how",
    [
        pd.read_csv,
        lambda file: pd.read_csv(file, dtype=str, keep_default_na=False),
        lambda file: pd.read_csv(file).convert_dtypes(),
        lambda file: pd.read_csv(file, dtype={"CustomerID": "category", "StockCode": "string"}),
        lambda file: pd.read_csv(file, parse_dates=["InvoiceDate"], index_col="InvoiceNo"),
    ],
)
def test_an_export_gives_one_model_as_a_file_and_as_a_frame(client, tmp_path, how):
    (tmp_path / "export.csv").write_text(EXPORT)
    client.fit("file", tmp_path / "export.csv", factors=2, progress=False)
    with pytest.warns(UserWarning, match="taking|left out") as caught:
        client.fit("frame", how(tmp_path / "export.csv"), factors=2, progress=False)
    assert [str(warning.message) for warning in caught] == [
        "taking user 'CustomerID', item 'StockCode' and label 'Quantity'; columns= chooses others",
        "left out 3 of 10 rows: 1 of totals, 1 with no user, 1 with no item",
    ]
    assert {warning.filename for warning in caught} == {__file__}
    assert client.get_model("frame").history_pairs == 4
    assert rows_of(client, "frame") == rows_of(client, "file")


def test_a_real_export_gives_one_model_by_both_routes(client, data):
    path = data / "online-retail" / "export.csv.gz"
    for model, source in (("file", path), ("frame", pd.read_csv(path))):
        client.fit(model, source, factors=4, epochs=1, progress=False)
    assert rows_of(client, "frame") == rows_of(client, "file")
    assert client.recommend("frame", 17733.0).source == "learned"


def test_a_fit_says_which_columns_it_took(client, tmp_path, capsys):
    frame = pd.DataFrame({"user": ["a", "b"], "item": [1, 2]})
    frame.to_csv(tmp_path / "f.csv", index=False)
    for source in (frame, tmp_path / "f.csv"):
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            client.fit("m", source)
        assert re.search("took user .user., item .item. and no label", capsys.readouterr().err)


def test_the_rules_can_be_asked_for(client):
    frame = pd.DataFrame({"sku": ["a"], "when": ["2 Jan 1970"], "buyer": [1]})
    chosen = client.choose_columns(frame)
    assert (chosen.user, chosen.item, chosen.time, chosen.HasField("label")) == (2, 0, [1], False)
    assert client.parse_column(frame.when, factord.v1.COLUMN_TYPE_TIME) == [86400]


def test_names_are_matched_whole_and_guesses_are_checked(client):
    client.fit("m", pd.DataFrame({"user": ["a", "b"], "candidate": [1, 2], "playtime": [30, 50]}))
    assert client.get_model("m").labels.mean == 40
    count = np.arange(2000)
    for frame, cause in [
        (pd.DataFrame({0: count // 1000, 1: count % 7, 2: count}), "only the values"),
        (pd.DataFrame({"n": count, "item": count % 7, "rating": 3}), "counts the rows"),
        (pd.DataFrame({0: count * 77 % 2000, 1: count % 7, 2: count}), "counts the rows"),
        (pd.DataFrame({"user": [1, 2], "item": [[1, 2], [3]]}), "holds lists"),
        (pd.DataFrame(np.eye(4, 5), index=pd.Index(list("abcd"), name="user")), "for each item"),
    ]:
        with pytest.raises(factord.InvalidArgument, match=f"{cause}.*; give columns="):
            client.fit("bad", frame)


@pytest.mark.parametrize(
    "times",
    [
        {"timestamp": [20, 10, 15]},
        {"date": ["13/02/2024", "01/02/2024", "12/02/2024"]},
        {"rated": pd.to_datetime(["2024-03-01", None, "2024-02-01"])},
        {"rated": pd.to_datetime(["2024-03-01", "2024-01-01", "2024-02-01"], utc=True)},
        {"date": ["2024-03-01"] * 3, "time": ["10:00", "9:00", "9:30"]},
    ],
)
def test_the_later_of_two_ratings_wins(client, times):
    frame = pd.DataFrame({"user": "a", "item": 1, "rating": ["1,5", "5", "4"]} | times)
    client.fit("m", frame, task="rate", progress=False)
    assert client.get_model("m").labels.max == 1.5
    client.train("m", frame.assign(user="b"))
    assert client.get_model("m").labels.max == 1.5


def test_a_fit_to_ratings_names_the_time(client, capsys):
    client.fit("m", pd.DataFrame({"user": [1], "item": 1, "rating": 3, "ts": 5}), task="rate")
    assert "with times from 'ts'" in capsys.readouterr().err


def test_spaces_around_an_id_are_dropped_unless_ids_are_exact():
    ids = np.array([" tea", "42.0 ", " ", " NULL", "NaT", "Nat", "#REF!"], dtype=object)
    assert _ids.tidy_ids(ids[:2], exact=False).tolist() == ["tea", "42"]
    assert _ids.tidy_ids(ids[:2], exact=True).tolist() == [" tea", "42.0 "]
    assert ids[~_ids.lacks_id(ids, exact=False)].tolist() == [" tea", "42.0 ", "Nat"]
    assert not _ids.lacks_id(ids, exact=True).any()


def test_a_databases_ids_and_a_brand_called_total_are_kept(client):
    user = UUID(int=7)
    items = [Decimal("42.0"), Decimal(43), Decimal("NaN")]
    frame = pd.DataFrame({"brand": ["Total", "x", "x"], "user_id": user, "item_id": items})
    client.fit("m", frame, progress=False)
    assert list(client.score("m", str(user), [42, 43]).sources) == ["learned"] * 2


def test_lists_of_tags_are_flattened_and_hold_no_records(client):
    client.fit("m", (["a", "a"], [1, 2]), progress=False)
    client.update_items("m", pd.DataFrame({"id": [1], "tags": [[["Books", "adult"]]]}))
    assert client.recommend("m", exclude_tags="adult").items == ["2"]
    with pytest.raises(factord.InvalidArgument, match="records"):
        client.update_items("m", pd.DataFrame({"id": [1], "tags": [[{"name": "adult"}]]}))


def test_an_id_is_the_same_in_every_call(client):
    client.fit("m", ([7.0, 8.0, np.nan, 8.0], ["1.0", 1, 1, 2.0]), progress=False)
    for user in (7, 7.0, "7.0", np.float32(7)):
        assert client.recommend("m", user, candidates=[2.0]).items == ["2"]
        assert client.score("m", user, "1.0").sources == ["learned"]
    assert client.similar_items("m", 1.0, exclude=["3.0"]).source == "learned"
    client.train("m", ["NULL", "9.0", None], [1, 1, 1])
    assert client.get_model("m").history_pairs == 4

    exact = pickle.loads(pickle.dumps(factord.Client(client.address, exact_ids=True)))
    exact.train("m", ["NULL", "9.0", ""], [1, 1, 1])
    assert client.get_model("m").history_pairs == 6
    assert client.forget("m", users=["9.0", 8.0]).pairs == 3
    assert exact.forget("m", users=["9.0", "NULL"]).pairs == 2
    for wrong in (1.5, 2.0**53, np.array([2**24], dtype=np.float32), np.nan, True):
        with pytest.raises(factord.InvalidArgument, match=r"an id is|lost digits"):
            client.recommend("m", wrong)


@pytest.mark.parametrize(
    "text",
    re.split(
        " ",
        "42.0 42,00 -7.0 -0.0 042.0 1.000 4.5 42. .0 4.2e+01 1e+05 1E+05 1e5 1.5e+00 1.23457E+15 "
        "1.234567e+06 1.2345678e+06 1.20e+01 0e+03 12e+01 -4.2e+01 "
        "1e+20 99999999999999999999.0 ٤.0",
    ),
)
def test_an_id_is_tidied_as_the_command_line_does(text):
    result = run("inspect", "-", "--separator=tab", "--columns=1,2", stdin=f"{text}\tx\n")
    if result.returncode != 0:
        with pytest.raises(factord.InvalidArgument, match="rounded"):
            _ids.tidy_ids([text], exact=False)
    else:
        assert f'user "{_ids.tidy_ids([text], exact=False)[0]}",' in result.stdout


def test_the_words_are_those_of_the_command_line():
    source = (ROOT / "tabular" / "words.cc").read_text()
    missing = re.search(r"kWords = .*?\((.*?)\);", source, re.DOTALL)[1]
    assert set(re.findall('"(.*?)"', missing.replace("\\\\", "\\"))) == _ids.MISSING_WORDS
    assert set(re.search('"(total .*?)"', source)[1].split()) == _ids.TOTAL_WORDS


def test_a_catalogue_is_merged_and_its_tags_may_be_listed_in_any_way(client):
    client.fit("m", (["a"] * 4, ["01", 2, 3, 4]), progress=False)
    frame = pd.DataFrame(
        {
            "Product ID": [2.0, 2.0, 3.0, np.nan, 4.0, 4.0],
            "Name": [None, "Two", "Three", "x", "Four", "Vier"],
            "Tags": ["a, b", ["c"], "['a', 'c']", "a", np.array(["a", "c"]), np.nan],
            "Stock": [0, 5, np.nan, 1, 0, 0],
        }
    )
    client.update_items("m", frame)
    listed = client.recommend("m", require_tags=["a", "c"], with_titles=True)
    assert (listed.items, listed.titles) == (["2", "3"], ["Two", "Three"])
    client.update_items(
        "m", pd.DataFrame({"n": [3], "left": ["no"]}), columns=["n", None, None, "left"]
    )
    assert client.recommend("m", require_tags="c").items == ["2"]
    with pytest.warns(UserWarning, match="knows 0 of 1 ids; leading zeros differ"):
        client.update_items("m", pd.read_csv(io.StringIO("id,title\n01,One\n")))


@pytest.mark.parametrize("task", ["rank", "rate"])
def test_evaluate_gives_the_same_for_a_frame_and_its_file(client, ratings, tmp_path, task):
    frame = pd.read_csv(ratings)
    test = frame.sample(80, random_state=0)
    client.fit("m", frame.drop(test.index), task=task, factors=4, progress=False)
    test.to_csv(tmp_path / "test.csv", index=False, encoding="utf-16-le")
    result = client.evaluate("m", test.astype({"item": float}))
    assert result == client.evaluate("m", tmp_path / "test.csv", encoding="utf-16le")
    assert result.judged_rows == 80
    if task == "rank":  # Only the held-out items are left to list.
        assert result.ndcg == pytest.approx(1)
    else:
        assert result.rmse < result.baseline_rmse / 2


def test_calls_past_a_limit_are_split(client):
    client.create_model("m", kind="mf", factors=256, refit_growth=0, keep_history=False)
    count = np.arange(5000)
    with pytest.raises(factord.InvalidArgument, match="256"):
        client.train("m", ["a"] * 2**20 + ["x" * 300], np.ones(2**20 + 1, dtype=int))
    with pytest.raises(factord.InvalidArgument, match="labels"):
        client.train("m", count, count, np.where(count < 4999, 1, 1e20))
    assert client.get_model("m").version == 1

    client.create_model("n", kind="mf", factors=2, refit_growth=0)
    many = np.arange(70_000)
    for _ in range(2):
        frame = pd.DataFrame({"user": many % 5000, "item": many // 5000})
        assert client.train("n", frame, request_id="once").version == 3
    assert client.get_model("n").history_pairs == 70_000
    lists = client.recommend("n", np.r_[count, -1], k=1, include_seen=True)
    assert [one.source for one in lists] == ["learned"] * 5000 + ["fallback"]
    assert len(client.similar_items("n", count, k=1)) == 5000
    scored = client.score("n", 0, np.arange(2**20 + 1) % 15)
    assert (len(scored.scores), scored.scores[-1]) == (2**20 + 1, scored.scores[2**20 % 15])

    catalogue = pd.DataFrame({"id": many[::-1], "title": "x"})
    with pytest.raises(factord.InvalidArgument, match="past the limits"):
        client.update_items("n", catalogue.assign(title=np.where(many < 69_999, "x", "y" * 2000)))
    assert client.update_items("n", catalogue) == 5
    assert client.recommend("n", k=1, with_titles=True).titles == ["x"]
    assert client.forget("n", users=count).pairs == 70_000


def test_the_version_is_the_programs():
    assert run("--version").stdout.split() == ["factord", factord.__version__]
