"""Parquet gives what the same rows give as CSV, and is written back with its types."""

import csv
import datetime
import decimal
import gzip
import io
import json
import random
import subprocess
import sys
import uuid

import parts
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import PROGRAM, TIMEOUT, complaint, environment, run

HASH = bytes(range(250, 256))
UUID = uuid.UUID("123e4567-e89b-12d3-a456-426614174000")


@pytest.fixture
def saved(tmp_path):
    def save(name="rows.parquet", options=None, **columns):
        pq.write_table(pa.table(columns), tmp_path / name, **options or {})
        return tmp_path / name

    return save


def inspect(*arguments):
    result = run("inspect", "--json", *arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    ("values", "text"),
    [
        (pa.array([2**53 + 1]), "9007199254740993"),
        (pa.array([2**64 - 1], pa.uint64()), "18446744073709551615"),
        (pa.array([12_345_678_900.0]), "12345678900"),
        (pa.array([1e6], pa.float32()), "1000000"),
        (pa.array([decimal.Decimal(4200)], pa.decimal128(38, 9)), "4200"),
        (pa.array([decimal.Decimal(0)], pa.decimal128(38, 9)), "0"),
        (pa.array(["042"], pa.large_string()), "042"),
        (pa.array(["zoë"]).dictionary_encode(), "zoë"),
        (pa.array(["zoë".encode()]), "zoë"),
        (pa.array([HASH], pa.binary(6)), HASH.hex()),
        (pa.array([UUID.bytes], pa.uuid()), str(UUID)),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_an_id_of_any_type_is_what_a_person_would_write(saved, values, text):
    assert f'user "{text}", item "7"' in run("inspect", saved(user=values, item=[7])).stdout


@pytest.mark.parametrize("values", [pa.array([2.0**53 + 2]), pa.array([2.0**60], pa.float32())])
def test_a_float_that_has_lost_digits_is_no_id(saved, values):
    line = complaint(run("inspect", saved(user=values, item=[7])))
    assert "rows.parquet, row 1: the user: the id" in line


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (pa.timestamp("s"), {}),
        (pa.timestamp("ms", "America/New_York"), {}),
        (pa.timestamp("ns", "+05:30"), {}),
        (pa.timestamp("us"), {"use_deprecated_int96_timestamps": True, "store_schema": False}),
        (pa.date32(), {}),
    ],
    ids=str,
)
def test_a_time_of_any_type_is_the_same_instant(saved, kind, options):
    instant = pa.array([parts.START, None], pa.timestamp("s", "UTC")).cast(kind)
    found = inspect(saved(options=options, user=["a", "b"], item=[1, 2], timestamp=instant))
    assert (found["time_min"], found["dated_rows"]) == (parts.START, 1)


def test_three_decimals_are_no_thousands(saved):
    for kind in (pa.float64(), pa.float32(), pa.decimal128(9, 3)):
        labels = pa.array([decimal.Decimal("1.125"), decimal.Decimal(2)]).cast(kind)
        path = saved(user=["a", "a"], item=[1, 2], rating=labels)
        assert (
            inspect(path)["label_mean"] == inspect(path, "--label=rating")["label_mean"] == 1.5625
        )


def test_structs_are_columns_nulls_are_missing_and_an_unnamed_index_is_passed_over(saved):
    path = saved(
        __index_level_0__=[5, 3, 9],
        user=[{"id": 1, "home": {"town": "x"}}, None, {"id": 2, "home": None}],
        item=[1, 2, 3],
        extras=pa.array([[("a", 1)], [], None], pa.map_(pa.string(), pa.int8())),
        pause=[datetime.timedelta(seconds=1.5)] * 3,
    )
    found = inspect(path, "--columns=user.id,item,pause")
    assert (found["format"], found["user_column"], found["item_column"]) == ("parquet", 1, 3)
    assert (found["rows"], found["rows_without_user"], found["label_mean"]) == (2, 1, 1.5)


@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "zstd", "lz4", "brotli"])
def test_every_codec_and_many_row_groups(tmp_path, codec):
    pq.write_table(parts.orders(6000), tmp_path / "f", compression=codec, row_group_size=700)
    assert [inspect(tmp_path / "f")[key] for key in ("rows", "users", "items")] == [6000, 150, 100]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_it_may_come_through_a_pipe(saved, pack):
    content = pack(saved(user=["a", "b"], item=[1, 2]).read_bytes())
    command = [PROGRAM, "inspect", "-", "--json"]
    piped = subprocess.check_output(command, input=content, env=environment(), timeout=TIMEOUT)
    assert json.loads(piped)["rows"] == 2


def test_damage_is_an_error_and_never_a_crash_or_other_rows(tmp_path):
    path, draw = tmp_path / "f", random.Random(1)
    pq.write_table(parts.orders(3000), path, row_group_size=500, write_page_checksum=True)
    whole, footer = path.read_bytes(), pq.read_metadata(path).serialized_size
    expected = inspect(path)
    path.write_bytes(whole[:-1])
    assert "cannot be read as Parquet" in complaint(run("inspect", path, "--skip-bad-rows"))
    refused = 0
    for _ in range(12):
        content = bytearray(whole)
        content[draw.randrange(5, len(whole) - footer)] ^= 0x10
        path.write_bytes(content)
        result = run("inspect", path, "--json")
        refused += result.returncode
        assert (
            json.loads(result.stdout) == expected if result.returncode == 0 else complaint(result)
        )
    assert refused > 6


def test_items_have_lists_of_tags_and_a_null_changes_nothing(shop, saved):
    shop.output("items", "shop", "-", stdin="id,title,tags\n1,Old,old\n2,Kept,kept\n")
    tags = pa.array([["a b", None, "c"], None], pa.large_list(pa.string()))
    shop.output("items", "shop", saved(id=[1, 2], title=["Tea", None], tags=tags))

    def titles(tag):
        listed = shop.call("Recommend", model="shop", require_tags=[tag], with_titles=True)
        return listed["results"][0]["titles"]

    assert [titles(tag) for tag in ("a b", "c", "old", "kept")] == [["Tea"], ["Tea"], [], ["Kept"]]
    records = saved(id=[1], tags=[[{"name": "a"}]])
    assert "records" in complaint(shop.run("items", "shop", records))


def test_predict_keeps_the_columns_with_their_types(shop, tmp_path):
    table = parts.orders(9000).append_column("price", pa.array([None, 1.25, 3.0] * 3000))
    table = table.set_column(1, "item_id", pa.array([None, *table["item_id"].to_pylist()[1:]]))
    pq.write_table(table, tmp_path / "in.parquet")
    shop.output("predict", "shop", tmp_path / "in.parquet", "-o", tmp_path / "out.parquet")
    scored = pq.read_table(tmp_path / "out.parquet")
    assert scored.drop_columns("score") == pq.read_table(tmp_path / "in.parquet")
    _, *lines = shop.output("predict", "shop", tmp_path / "in.parquet").splitlines()
    as_text = pa.array([line.rpartition(",")[2] or None for line in lines])
    assert scored["score"].combine_chunks() == as_text.cast(pa.float32())
    assert scored["score"].null_count == 1


def nested_columns(count):
    def column(values, kind=None):
        return pa.array([values[n % len(values)] for n in range(count)], kind)

    return {
        "note": column(["", None, "a"], pa.large_string()),
        "tags": column([["a|b", None, ""], [], None]),
        "hash": column([b"\xff\0", b"ff00"]),
        "dwell": column([1, 10**17 + 1], pa.duration("ns")),
        "vector": column([[0.1, 2], [3, 4]], pa.list_(pa.float32(), 2)),
        "uuid": column([bytes(range(16)), None], pa.uuid()),
        "extra": column([[("k", 1)], None], pa.map_(pa.string(), pa.int64())),
        "lines": column([[{"sku": 'é"\n', "sizes": [1.5, None]}, None], []]),
    }


def test_predict_gives_back_every_value_of_parquet(shop, tmp_path):
    table = pa.table(parts.orders(9000).to_pydict() | nested_columns(9000))
    (tmp_path / "in").mkdir()
    pq.write_table(table[:5001], tmp_path / "in/1.parquet")
    pq.write_table(table[5001:], tmp_path / "in/2.parquet")
    pq.write_table(table[:3].drop_columns(["extra", "lines"]), tmp_path / "in/3.parquet")
    for source in (tmp_path / "in/1.parquet", tmp_path / "in"):
        shop.output("predict", "shop", source, "-o", tmp_path / "out.parquet")
        assert pq.read_table(tmp_path / "out.parquet").drop_columns("score") == pq.read_table(
            source
        )


def test_predict_writes_records_as_json_where_it_writes_text(shop, tmp_path):
    lines = [*nested_columns(1)["lines"].to_pylist(), [{"sku": "a", "sizes": []}]]
    columns = {"user": ["u1", "u2"], "item": [1, 2], "lines": lines}
    rows = pa.table(columns).to_pylist()
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    (tmp_path / "b.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))

    def lines_of(*files):
        text = shop.output("predict", "shop", *(tmp_path / file for file in files))
        return [json.loads(row["lines"]) for row in csv.DictReader(io.StringIO(text))]

    assert lines_of("a.parquet") == lines_of("b.jsonl") == lines
    assert lines_of("a.parquet", "b.jsonl") == 2 * lines


@pytest.mark.parametrize(
    ("first", "second", "key", "expected"),
    [
        (pa.array([""]), pa.array([None], pa.large_string()), "a", ["", None]),
        (pa.array([1], pa.int8()), pa.array([2**40]), "a", [1, 2**40]),
        (pa.nulls(1), pa.array([["a|b"]]), "a", [None, ["a|b"]]),
        (pa.array([[1, 2]], pa.list_(pa.int8(), 2)), None, "a", [[1, 2], None]),
        (pa.array([[1, 2]], pa.list_(pa.int8(), 2)), pa.nulls(1), "a", [[1, 2], None]),
        (pa.array([2**60 + 1]), pa.array([0.5]), "a", [str(2**60 + 1), "0.5"]),
        (pa.array([[1, 2]], pa.list_view(pa.int8())), pa.array(["x"]), "a", ["1|2", "x"]),
        (pa.nulls(1), None, "c", ["0", "1"]),
        (pa.array([7]), None, "c", [7, 1]),
    ],
)
def test_predict_joins_the_types_of_parts(shop, tmp_path, first, second, key, expected):
    for n, values in enumerate([first, second]):
        (folder := tmp_path / f"in/{key}={n}").mkdir(parents=True)
        columns = {"user": ["u1"], "item": [1]} | ({} if values is None else {"c": values})
        pq.write_table(pa.table(columns), folder / "part.parquet")
    shop.output("predict", "shop", tmp_path / "in", "-o", tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["c"].to_pylist() == expected


@pytest.mark.unsanitized
@pytest.mark.parametrize("user", [None, "1.5E+15"], ids=["unsent", "bad"])
def test_predict_does_not_hold_on_to_rows_that_it_does_not_score(shop, tmp_path, user):
    rows = 300_000
    users = ["u1" if n % 1000 == 0 and n > rows / 2 else user for n in range(rows)]
    notes = pa.array(["x" * 2000]).dictionary_encode().take([0] * rows)
    pq.write_table(pa.table({"user": users, "item": [1] * rows, "note": notes}), tmp_path / "in")
    command = [PROGRAM, "predict", "shop", tmp_path / "in", "--skip-bad-rows", "--columns=1,2"]
    command += ["-o", tmp_path / "out.parquet", f"--server={shop.grpc}"]
    # A child of this large process would inherit its peak.
    measure = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    measure += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss << 10)"
    peak = subprocess.check_output([sys.executable, "-c", measure, *command], env=environment())
    assert int(peak) < rows * 2000 / 2
    scores = pq.read_table(tmp_path / "out.parquet", columns=["score"])["score"]
    assert (scores.type, len(scores.drop_null())) == (pa.float32(), users.count("u1"))
    assert len(scores) == (users.count("u1") if user else rows)


def test_predict_names_old_scores_apart_and_scores_only_from_the_least_label(shop):
    rows = "user,item,rating,score_in_file,score\nu1,1,5,a,b\nu1,2,1,c,d\n"
    header, high, low = shop.output(
        "predict", "shop", "-", "--min-label=5", stdin=rows
    ).splitlines()
    assert header == "user,item,rating,score_in_file,score_in_file_2,score"
    assert (high, low) == (
        shop.output("predict", "shop", "-", stdin=rows).split()[1],
        "u1,2,1,c,d,",
    )


def test_predict_keeps_odd_records_of_json_lines_and_names_late_keys(shop):
    values = ["[1,{}]", '[{"a":1}],"v":5', *["null"] * 300, '1,"late":2']
    rows = "".join(f'{{"user":"u1","item":1,"v":{value}}}\n' for value in values)
    result = shop.run("predict", "shop", "-", stdin=rows)
    assert [row["v"] for row in csv.DictReader(io.StringIO(result.stdout))][:2] == ["[1,{}]", "5"]
    assert 'the output lacks "late"' in result.stderr


def piped_parquet(server, *arguments, stdin=None):
    command = [PROGRAM, *arguments, "--format=parquet", f"--server={server.grpc}"]
    return subprocess.run(
        command, input=stdin, capture_output=True, env=environment(), timeout=TIMEOUT
    )


def test_predict_leaves_nothing_that_looks_whole_after_a_bad_row(shop, tmp_path):
    rows = "user,item\n" + "u1,1\n" * 20_000 + "u1,2,3\n"
    result = piped_parquet(shop, "predict", "shop", "-", stdin=rows.encode())
    assert (result.returncode, result.stdout[:4]) == (1, b"PAR1")
    with pytest.raises(pa.ArrowInvalid):
        pq.read_table(io.BytesIO(result.stdout))
    assert (
        shop.run("predict", "shop", "-", "-o", tmp_path / "o.parquet", stdin=rows).returncode == 1
    )
    assert list(tmp_path.glob("o.parquet*")) == []


def test_all_lists_are_those_of_the_csv_file_but_unescaped(shop):
    shop.output(
        "items", "shop", "-", stdin="id,title\n" + "".join(f"{n},=1+1\n" for n in range(100))
    )
    lists = pq.read_table(io.BytesIO(piped_parquet(shop, "recommend", "shop", "--all").stdout))
    assert lists.schema.types == [pa.string(), pa.int32(), pa.string(), pa.float32(), pa.string()]
    header, *lines = (
        line.split(",") for line in shop.output("recommend", "shop", "--all").splitlines()
    )
    assert lists.column_names == header
    for column, texts in zip(lists.columns[:4], zip(*lines, strict=True), strict=False):
        assert column.combine_chunks() == pa.array(texts).cast(column.type)
    assert set(lists["title"].to_pylist()) == {"=1+1"}


def test_what_pandas_keeps_in_metadata(tmp_path):
    index = {"kind": "range", "name": "user", "start": 7, "stop": 607, "step": 2}
    table = pa.table(
        {"item": [1] * 300}, metadata={"pandas": json.dumps({"index_columns": [index]})}
    )
    pq.write_table(table, tmp_path / "f")
    assert inspect(tmp_path / "f")["users"] == 300
    assert 'user "7", item "1"' in run("inspect", tmp_path / "f").stdout
    period = pa.field("date", pa.int64(), metadata={"ARROW:extension:name": "pandas.period"})
    pq.write_table(table.append_column(period, [[19_753] * 300]), tmp_path / "f")
    assert "dt.to_timestamp()" in complaint(run("inspect", tmp_path / "f"))
