"""Several files, and folders of parts, give what one clean file gives."""

import gzip
import json

import parts
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from harness import complaint, run


def as_csv(table, header=True, separator=","):
    sink = pa.BufferOutputStream()
    options = pyarrow.csv.WriteOptions(include_header=header, delimiter=separator)
    pyarrow.csv.write_csv(table, sink, options)
    return sink.getvalue().to_pybytes()


def as_json_lines(table):
    return "".join(json.dumps(row, default=str) + "\n" for row in table.to_pylist()).encode()


def in_any_form(table, path):
    """The three days have their columns in another order and case, and differ in format."""
    day = int(path.parent.name[-2:]) % 3
    table = table.select([(column + day) % 3 for column in range(3)])
    if day == 0:
        return pq.write_table(table, path)
    table = table.rename_columns([name.upper() for name in table.column_names])
    path.write_bytes(as_csv(table, separator=";") if day == 1 else as_json_lines(table))


WRITERS = {
    "parquet": pq.write_table,
    "csv.zst": lambda table, path: path.write_bytes(pa.compress(as_csv(table), "zstd", True)),
    "csv": lambda table, path: path.write_bytes(as_csv(table, header=False)),
    "json.gz": lambda table, path: path.write_bytes(gzip.compress(as_json_lines(table))),
    "mixed": in_any_form,
}


@pytest.fixture
def folder(tmp_path):
    """Writes files below one folder, and returns it."""

    def write(files):
        for name, text in files.items():
            (tmp_path / "rows" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "rows" / name).write_text(text)
        return tmp_path / "rows"

    return write


def inspect(*arguments):
    result = run("inspect", "--json", *arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize("ending", WRITERS)
def test_a_folder_fits_the_model_that_one_file_does(server, tmp_path, ending):
    (tmp_path / "all.csv").write_bytes(as_csv(parts.orders()))
    written = parts.write_like_spark(tmp_path / "parts", parts.orders(), WRITERS[ending], ending)
    summaries, lists = [], []
    for model, path in (("one", tmp_path / "all.csv"), ("many", written)):
        summaries.append([inspect(path)[key] for key in ("rows", "items", "time_min", "time_max")])
        server.output("fit", model, path, "--kind=mf", "--factors=4")
        lists.append(server.json("recommend", model, "u1")["results"])
    assert summaries[0] == summaries[1]
    assert lists[0] == lists[1]


def test_every_command_takes_several_paths(shop, folder):
    rows = folder({"a.csv": "user,item\nu1,1\n", "more/b.csv": "item,user\n2,u2\n3,u3\n"})
    paths = [rows / "a.csv", rows / "more"]
    shop.output("fit", "other", *paths, "--items", paths[0], "--items", paths[1])
    assert shop.output("predict", "shop", *paths).count("\n") == 4
    assert len(shop.json("evaluate", "shop", "other", *paths, "--include-seen")["others"]) == 1
    assert shop.json("items", "shop", *paths)["items"] == 3
    assert shop.json("train", "shop", *paths)["rows"] == 3


def test_a_bad_row_in_the_last_part_changes_nothing_and_is_named(shop, folder):
    rows = folder({"1.csv": "user,item\n" + "u1,1\n" * 600, "2.csv": "user,item\nu1,2\nu1,2,3\n"})
    before = shop.model("shop")["version"]
    assert "rows/2.csv, line 3: it has 3 fields" in complaint(shop.run("train", "shop", rows))
    assert shop.model("shop")["version"] == before
    assert "the first is " + str(rows / "2.csv") in run("inspect", rows, "--skip-bad-rows").stderr


def test_folders_keys_are_columns_and_parts_come_in_the_order_of_their_numbers(shop, folder):
    rows = folder(
        {
            "event=view/hour=10/a.csv": "user,item\nu1,2\n",
            "event=view/hour=9/a.csv": "user,item\nu1,1\n",
            "event=a%3Ab/hour=__HIVE_DEFAULT_PARTITION__/a.csv": "user,item\nu1,0\n",
        }
    )
    lines = [line.rpartition(",")[0] for line in shop.output("predict", "shop", rows).splitlines()]
    assert lines == ["user,item,event,hour", "u1,0,a:b,", "u1,1,view,9", "u1,2,view,10"]
    assert (
        inspect(rows)["events"] == inspect(*rows.glob("*/*/*"))["events"] == {"view": 2, "a:b": 1}
    )
    assert inspect(rows / "event=view/hour=9")["events"] == {"view": 1}
    assert "taking no column from" in run("inspect", rows / "event=view/hour=9/a.csv").stderr


def test_a_key_is_the_label_or_the_time_only_if_nothing_else_could_be_meant(folder):
    rows = folder({f"date=2024-02-0{n}/shard={n}/a": f"user,item\nu{n},1\n" for n in (1, 2)})
    assert (inspect(rows)["label_column"], inspect(rows)["time_column"]) == (None, 3)
    assert inspect(rows, "--columns=user,item,shard")["label_mean"] == 1.5
    folder(
        {
            f"date=2024-02-0{n}/shard={n}/a": f"user,item,seen_at\nu{n},1,2023-01-0{n}T10:00\n"
            for n in (1, 2)
        }
    )
    assert inspect(rows)["time_max"] < parts.START


def test_a_short_part_is_read_as_the_long_ones_are(folder):
    long = "".join(f"{n};{n};4,5\n" for n in range(9))
    rows = folder(
        {"0": "who;what;stars\n", "1": "who;what;stars\n" + long, "2": "1;2;2,5\n", "3": ""}
    )
    assert [inspect(rows)[key] for key in ("rows", "label_min", "parts")] == [10, 2.5, 3]


def test_parts_may_gain_a_column_and_differ_in_a_columns_type(shop, tmp_path):
    (tmp_path / "in").mkdir()
    pq.write_table(pa.table({"user": ["u1", "u2"], "item": [1, 2]}), tmp_path / "in/1")
    pq.write_table(pa.table({"user": ["u3"], "item": [3.0], "price": [5]}), tmp_path / "in/2")
    shop.output("predict", "shop", tmp_path / "in", "-o", tmp_path / "out.parquet")
    scored = pq.read_table(tmp_path / "out.parquet").to_pydict()
    assert (scored["item"], scored["price"]) == (["1", "2", "3.0"], [None, None, 5])
    assert None not in scored["score"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"_SUCCESS": "", "part-0": ""}, "rows is empty"),
        ({"a": "user,item\n1,2\n3,4\n", "b": "item,title\n1,x\n"}, 'b has no column "user"'),
        ({"a": "user,item,rating\n1,2,3\n", "b": "user,item\n1,2\n"}, 'b has no column "rating"'),
        ({"a": "1,2,3\n1,3,4\n", "b": "1,2\n"}, "b has 2 fields and no header"),
        ({"a": "1,2\n" * 9, "b": "user,item\n1,2\n"}, "b has a header, and"),
        ({"a": "1 2:1 3:1\n" * 2, "b": "user,item\n1,2\n"}, "is libsvm"),
        ({"a": "1,2\n", "_delta_log/0.json": "{}"}, "a table of Delta Lake"),
        ({"data/a": "1,2\n", "metadata/v1.metadata.json": "{}"}, "a table of Iceberg"),
        ({"a": "1,2\n", "_temporary/0/b": "1,3\n"}, "has not ended"),
        ({"a": "1,2\n", "b.parquet": ""}, "b.parquet has no bytes"),
        ({"a": "user,item\n1,2\n3,4\n", "a.md5": "0cc175  a\n"}, "a.md5 has no header"),
    ],
)
def test_parts_that_are_not_one_table_are_refused(folder, files, cause):
    assert cause in complaint(run("inspect", folder(files), "--skip-bad-rows"))


def test_a_loop_of_links_a_pipe_and_a_missing_file_are_refused(folder):
    rows = folder({"a": "1,2\n"})
    assert "standard input cannot be" in complaint(run("inspect", rows, "-", stdin=""))
    assert "No such file" in complaint(run("inspect", rows, rows / "b"))
    (rows / "again").symlink_to(rows)
    assert "folders deep" in complaint(run("inspect", rows))


def test_no_part_is_read_twice_or_from_a_versioned_table_or_made_by_predict(shop, folder):
    rows = folder({"day=1/a": "user,item\nu1,2\n", "day=2/a": "user,item\nu1,3\n"})
    assert "would be read twice" in complaint(run("inspect", rows, rows / "day=1"))
    assert "would become a part" in complaint(shop.run("predict", "shop", rows, "-o", rows / "o"))
    shop.output("predict", "shop", rows, "-o", rows.with_name("rows.csv"))
    (rows / "_delta_log").mkdir()
    assert "Delta Lake" in complaint(run("inspect", *rows.glob("*/a")))
