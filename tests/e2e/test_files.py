"""Files as people have them give what the clean file gives, or a message that names the flag."""

import gzip
import json
import subprocess
import time

import pyarrow as pa
import pytest
from harness import PROGRAM, TIMEOUT, RpcError, complaint, environment, run

NAMES = ("user", "item", "rating")
ROWS = [("zoë", 42, 4.5), ("bo", 2**53, 1.0), ("bo", 2**53 + 1, 2.5), ("al", "042", 3.0)]
ROWS += [("al", 42, 4.0)]
SWAPPED = [(item, user, rating) for user, item, rating in ROWS]
SUMMARY = {"rows": 5, "users": 3, "items": 4, "label_mean": 3, "label_min": 1, "label_max": 4.5}


def table(separator=",", header=NAMES, rows=ROWS, end="\n"):
    return "".join(separator.join(map(str, row)) + end for row in [header, *rows] if row)


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


CLEAN = table()
JSON_LINES = "".join(json.dumps(dict(zip(NAMES, row, strict=True))) + "\n" for row in ROWS)
FORMS = {
    "clean": CLEAN,
    "tabs": table("\t"),
    "runs of spaces": table("   "),
    "colons and no header": table("::", None),
    "other names": table(header=("Stars", "SKU", "Customer ID"), rows=[r[::-1] for r in ROWS]),
    "quotes": table(rows=[[f'"{field}"' for field in row] for row in ROWS]),
    "carriage returns": table(end="\r"),
    "blank rows": table(end="\r\n,,\r\n\r\n"),
    "title": "Ratings, by user\nExported:,2024-01-31,\n\n" + CLEAN,
    "excel": "sep=;\n" + table(";").replace(".", ","),
    "float ids": CLEAN.replace("zoë,42", "zoë,42.0").replace("993,", "993.0,"),
    "json lines": JSON_LINES,
    "json lines with a comment": "// from the shop\n" + JSON_LINES,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "guests and totals": CLEAN + ",42,1\nNULL,42,1\nbo,n/a,1\nTotal,168,18\n",
    "typed header": table("\t", ("item:token", "user:token", "rating:float"), SWAPPED),
    "marked utf-16le": ("\ufeff" + CLEAN).encode("utf-16le"),
    "marked utf-16be": ("\ufeff" + JSON_LINES).encode("utf-16be"),
    "gzip of utf-16": gzip.compress(CLEAN.encode("utf-16")),
    "zstd frames": zstd(CLEAN.encode()[:30]) + zstd(CLEAN.encode()[30:]),
    "gzip members": gzip.compress(CLEAN.encode()[:30]) + gzip.compress(CLEAN.encode()[30:]),
}


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


@pytest.fixture
def inspect(tmp_path):
    def run_on(content, *flags):
        (tmp_path / "f").write_bytes(as_bytes(content))
        return run("inspect", tmp_path / "f", *flags)

    return run_on


def summary(output):
    return {key: json.loads(output)[key] for key in SUMMARY}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_files_rows(inspect, form):
    result = inspect(FORMS[form], "--json")
    assert result.returncode == 0, result.stderr
    assert summary(result.stdout) == SUMMARY
    piped = subprocess.check_output(
        [PROGRAM, "inspect", "-"], input=as_bytes(FORMS[form]), env=environment(), timeout=TIMEOUT
    )
    assert 'user "zoë", item "42", label 4.5' in piped.decode()


@pytest.mark.parametrize(
    "form", ["gzip members", "zstd frames", "gzip of utf-16", "marked utf-16be", "title"]
)
def test_a_pipe_may_bring_a_byte_at_a_time(form):
    command = [PROGRAM, "inspect", "-", "--json"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, env=environment(), **pipes) as process:
        for byte in as_bytes(FORMS[form]):
            process.stdin.write(bytes([byte]))
            time.sleep(0.001)
        assert summary(process.communicate(timeout=TIMEOUT)[0]) == SUMMARY


@pytest.mark.parametrize("compress", [gzip.compress, zstd])
def test_characters_and_rows_may_span_buffers(inspect, compress):
    content = compress(("zoë,🎬,1\r\n" * 30_000).encode("utf-16"))
    found = json.loads(inspect(content, "--json").stdout)
    assert (found["rows"], found["users"], found["items"]) == (30_000, 1, 1)


@pytest.mark.parametrize(
    ("content", "cause", "flags"),
    [
        ("a;b;1,234\n", 'line 1: the label "1,234" may have', ["--decimal-comma"]),
        ("a,1.23457E+15,1\n", "a spreadsheet has rounded", ["--exact-ids"]),
        ("a~b~1\n", "is one field", ["--separator", "~"]),
        ("a,b,c,d\n1,2,3,4\n", "cannot tell the user and the item", ["--columns", "a,b,d"]),
        ("a;b;1.234\n", 'line 1: the label "1.234" may have', ["--decimal-comma"]),
        (CLEAN.encode("latin-1"), "line 2: it is not UTF-8", ["--encoding", "windows-1252"]),
        (CLEAN.encode("utf-16be"), "line 2: it is not UTF-8", ["--encoding", "utf-16be"]),
        ("a,b,1\n".encode("utf-16le"), "line 1: it has a NUL byte", ["--encoding", "utf-16le"]),
        (CLEAN + "al,7,n/a\n", 'line 7: the label "n/a"', ["--skip-bad-rows"]),
    ],
)
def test_a_message_names_the_flag_that_settles_it(inspect, content, cause, flags):
    line = complaint(inspect(content))
    assert cause in line
    assert flags[0] in line
    assert inspect(content, *flags).returncode == 0


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (gzip.compress(CLEAN.encode())[:-3], "the gzip data is cut short"),
        (gzip.compress(CLEAN.encode()) + b"junk", "the gzip data is damaged"),
        (zstd(CLEAN.encode())[:-3], "the zstd data is cut short"),
        (zstd(CLEAN.encode()) + b"some junk", "the zstd data is damaged"),
        (gzip.compress(b"a,b,1\n" + b"x" * 2**21), "line 2: it is longer than the limit"),
        (CLEAN.encode("utf-16") + b"\x00\xdc\n\x00", "line 7: it is not UTF-16LE"),
        (CLEAN.encode() + b"caf\xe9,1,1\n", "--encoding windows-1252"),
        (b'[{"user": 1, "item": 2}]', "jq -c"),
        (b"PK\x03\x04", "save it as CSV"),
    ],
    ids=range(9),
)
def test_a_broken_file_is_no_bad_row_to_skip(inspect, content, cause):
    assert cause in complaint(inspect(content, "--skip-bad-rows"))


@pytest.mark.parametrize(
    ("content", "notice"),
    [
        (CLEAN, None),
        (FORMS["title"], "passing over 2 lines above the table"),
        (FORMS["guests and totals"], ": 1 of totals, 1 with no item, 2 with no user"),
        ("who,what\nann,tea\n", "--header or --no-header"),
        ("ann,7,1365029107\n", "no label, since column 3"),
    ],
)
def test_a_guess_is_mentioned(inspect, content, notice):
    errors = inspect(content).stderr
    assert notice in errors if notice else errors == ""


def test_a_file_may_have_no_labels(inspect):
    found = json.loads(inspect("user,item,timestamp\nann,7,1365029107\n", "--json").stdout)
    assert (found["rows"], found["label_column"], found["label_mean"]) == (1, None, None)


def test_every_command_counts_skipped_rows_once(server, ratings):
    ratings.write_text(ratings.read_text() + "u1,2\nu1,2,many\n")
    for command in (["fit", "m", "--epochs", 1], ["train", "m"], ["evaluate", "m"], ["inspect"]):
        result = server.run(*command, ratings, "--skip-bad-rows", "--json")
        assert result.returncode == 0, result.stderr
        assert result.stderr.count("skipped 2 bad rows") == 1
        assert "the first is line 402: it has 2 fields" in result.stderr
    assert json.loads(result.stdout)["bad_rows"] == 2


def test_large_neighbouring_ids_reach_the_server_apart(server):
    rows = "".join(f"{user},1,3\n" for user in (2**24, 2**24 + 1, 2**53, 2**53 + 1))
    assert server.json("fit", "m", "-", stdin=rows)["progress"]["users"] == "4"
    assert "learned" in server.output("score", "m", 2**53 + 1, 1)
    assert "learned" not in server.output("score", "m", 2**53 + 2, 1)


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("path", "rows"),
    [
        ("movielens-small/ratings.csv", 100_836),
        ("movietweetings/ratings.dat", 100_000),
        ("lastfm/user_artists.dat", 92_834),
    ],
)
def test_the_public_data_sets_need_no_flags(data, path, rows):
    result = run("inspect", data / path, "--json")
    found = json.loads(result.stdout)
    assert (found["rows"], found["label_column"], result.stderr) == (rows, 3, "")


@pytest.mark.parametrize(
    ("others", "values", "label"),
    [
        ("quantity,age", "2,30", 2),
        ("price,Qty", "9.5,2", 2),
        ("price", "9.5", None),
        ("store", "7", None),
    ],
)
def test_a_shops_label_is_the_quantity_and_never_the_price(others, values, label):
    result = run("inspect", "-", "--json", stdin=f"customer,product,{others}\nann,tea,{values}\n")
    assert json.loads(result.stdout)["label_mean"] == label


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("SKU,E-mail,Note", (2, 1)),
        ("email,customer,SKU", (2, 3)),
        ("Customer Name,Customer Email,Product Title", (2, 3)),
        ("order_id,email,item_name", (2, 3)),
        ("Email,Lineitem quantity,Lineitem sku", (1, 3)),
        ("person,seller_email,product", (1, 3)),
        ("order_id,product_id,reordered", (1, 2)),
    ],
)
def test_failing_an_id_an_address_or_a_name_is_the_user_or_the_item(header, columns):
    found = json.loads(run("inspect", "-", "--json", stdin=f"{header}\na,2,3\n").stdout)
    assert (found["rows"], found["user_column"], found["item_column"]) == (1, *columns)
    assert found["separator"] == ","


def test_neither_an_order_nor_a_row_with_an_address_is_taken_for_more():
    assert "cannot tell" in complaint(run("inspect", "-", stdin="email,order_id,what\na,2,b\n"))
    rows = "bob@proton.email,book\nann@example.com,pen\n"
    assert json.loads(run("inspect", "-", "--json", stdin=rows).stdout)["rows"] == 2


def test_a_shops_header_alone_is_said_to_have_no_rows():
    assert "no rows" in complaint(run("inspect", "-", stdin="Order,Email,SKU,Name,Quantity\n"))


def test_fit_always_says_which_columns_it_took(server, ratings):
    named = server.run("fit", "m", ratings, "--epochs=1", "--json").stderr
    assert 'took user "user", item "item" and label "rating"' in named
    placed = server.run("fit", "n", "-", "--epochs=1", stdin="ann,7\nbo,8\n").stdout
    assert "user column 1, item column 2 and no label" in placed


def test_a_wrong_user_column_is_refused_before_anything_is_learned(shop, tmp_path):
    rows = "".join(f"{row % 2},u{row % 9},{row}\n" for row in range(40))
    (tmp_path / "f").write_text(rows)
    version = shop.model("shop")["version"]
    for command in ("fit", "train"):
        for file in (tmp_path / "f", "-"):
            line = complaint(shop.run(command, "shop", file, stdin=rows))
            assert "so it is not the user; name the columns with --columns" in line
    assert shop.model("shop")["version"] == version
    by_user = "".join(f"{row // 200},{row % 100},1\n" for row in range(600))
    assert shop.json("train", "shop", "-", stdin=by_user)["rows"] == 600


@pytest.mark.parametrize("command", ["fit", "train"])
def test_the_later_of_two_ratings_wins(server, ratings, command):
    server.output("fit", "m", ratings, "--task=rate", "--factors=4")
    rows = "user,item,rating,when\nnew,2,1,3 May 2024\nnew,2,5,2 May 2024\n"
    server.output(command, "m", "-", stdin=rows)
    assert server.json("score", "m", "new", 2)["scores"][0] < 3


def test_an_id_is_the_same_in_every_command(server):
    rows = "".join(f"{user}.0,{item}.0\n" for user in (7, 8, 9) for item in range(user - 6, 6))
    server.output("fit", "m", "-", stdin=rows)
    (listed,) = server.json("recommend", "m", "9.0", "--exclude=1.0")["results"]
    assert (listed["user"], listed["items"], listed["source"]) == ("9", ["2"], "SOURCE_LEARNED")
    (alike,) = server.json("similar", "m", "1.0", "--candidate=2.0")["results"]
    assert (alike["item"], alike["items"], alike["source"]) == ("1", ["2"], "SOURCE_LEARNED")
    assert server.json("score", "m", "7.0", "1.0")["sources"] == ["SOURCE_LEARNED"]
    for command in (["recommend", "m", "7.0"], ["similar", "m", "1.0"], ["score", "m", "7.0", 1]):
        assert "fallback" in server.output(*command, "--exact-ids")
    assert server.json("forget", "m", "--user=7.0", "--exact-ids")["pairs"] == "0"
    assert server.json("forget", "m", "--user=7.0")["pairs"] == "5"


@pytest.mark.conformance
@pytest.mark.parametrize("kind", ["mf", "fm"])
def test_items_says_how_many_ids_the_model_knows(server, kind):
    server.output("fit", "m", "-", f"--kind={kind}", stdin="ann,007,1\nbo,AB,2\ncy,9,3\n")
    for ids, known, hint in [
        ("007 AB 9 new", 3, ""),
        ("7 9", 1, 'knows 1 of 2 ids; leading zeros differ: the model has "007", and not "7"'),
        ("09", 0, "leading zeros differ"),
        ("ab", 0, "letter case differs"),
    ]:
        rows = "id,title\n" + "".join(f"{item},x\n" for item in ids.split())
        result = server.run("items", "m", "-", stdin=rows)
        assert f"{known} of {len(ids.split())} ids" in result.stdout
        assert hint in result.stderr if hint else result.stderr == ""


def test_a_tag_of_any_row_of_an_item_excludes_it(shop):
    shop.output("items", "shop", "-", stdin='id,tags\n1,"adult, summer"\n1,\n2,summer\n1,sale\n')
    assert shop.json("recommend", "shop", "--require-tag=summer", "--exclude-tag=adult")["results"][
        0
    ]["items"] == ["2"]


def test_the_rules_for_tables_refuse_bad_requests(server):
    for rpc, request, cause in [
        ("ChooseColumns", {}, "needs two"),
        ("ChooseColumns", {"header": ["a"], "rows": [{"fields": ["1", "2"]}]}, "differ"),
        ("ChooseColumns", {"header": ["a", "b"], "given": [0, 2]}, "positions"),
        ("ChooseColumns", {"rows": [{}] * 1001}, "resource_exhausted"),
        ("ParseColumn", {"values": ["1"]}, "type is missing"),
        ("ParseColumn", {"type": "COLUMN_TYPE_TIME", "values": [""] * 65537}, "resource_exhausted"),
    ]:
        with pytest.raises(RpcError, match=cause):
            server.call(rpc, **request)
