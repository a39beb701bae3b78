"""New users' days, from start to end, with only what the docs tell them."""

import resource

from harness import complaint, flip_byte, run

ANN = "customer0@example.com"


def open_shop(server, place):
    """Customers stay within one of three departments, and have bought four of its six products."""
    orders = [
        f'{n},2026-01-0{n + 1},customer{c}@example.com,SKU-{c % 3}{(c // 3 + n) % 6},"A, b",1\n'
        for c in range(60)
        for n in range(4)
    ]
    header = "Order ID,Order Date,Customer Email,SKU,Product Name,Quantity\n"
    (place / "orders.csv").write_text(
        header + "".join(orders) + f"9,2026-01-09,{ANN},SKU-25,x,-1\n"
    )
    products = [f"SKU-{d}{n},Product {d}{n},department{d}\n" for d in range(3) for n in range(6)]
    (place / "products.csv").write_text("sku,name,category\n" + "".join(products))
    spec = '{"factors": 3, "refit_growth": 0}'
    fitted = server.run("fit", "shop", place / "orders.csv", "--spec=-", stdin=spec)
    assert 'user "Customer Email", item "SKU" and label "Quantity"' in fitted.stderr
    assert "pairs 240, from 60 users and 18 items" in " ".join(fitted.stdout.split())
    loaded = server.output("items", "shop", place / "products.csv")
    assert 'id from "sku", title from "name", tags from "category"' in loaded


def best(server, *arguments):
    (ranking,) = server.json("recommend", "shop", *arguments, "-k2")["results"]
    return set(ranking["items"]), ranking["source"]


def test_a_shop_with_orders_clicks_stock_changes_and_an_erasure(server, tmp_path):
    open_shop(server, tmp_path)
    assert best(server, ANN) == ({"SKU-04", "SKU-05"}, "SOURCE_LEARNED")
    for who in (["--recent=SKU-10"], ["new@example.com"]):
        server.output("train", "shop", "-", stdin="new@example.com,SKU-11\n")
        assert all(item.startswith("SKU-1") for item in best(server, *who)[0])

    server.output("items", "shop", "-", stdin="sku,in_stock\nSKU-04,0\n")
    assert "SKU-04" not in best(server, ANN)[0]
    assert "availability needs one" in server.run("items", "shop", "-", stdin="SKU-25,yes\n").stderr
    for flags, advice in ([], "[,AVAILABLE]"), (["--columns=sku,quantity"], "ITEM,,,AVAILABLE"):
        refused = server.run("items", "shop", "-", *flags, stdin="sku,quantity\nSKU-04,4\n")
        assert advice in complaint(refused)
    server.output("items", "shop", "-", stdin="sku,stock\nSKU-04,4\n")
    assert "Product 04" in server.output("recommend", "shop", ANN, "-k2")

    server.output("checkpoint", "save", "shop", "friday")
    assert server.run("forget", "shop").returncode == 2
    assert "check the ids" in server.run("forget", "shop", "--user", ANN.upper()).stderr
    assert server.json("forget", "shop", "--user", ANN, "--item=SKU-00")["pairs"] == "1"
    assert server.json("forget", "shop", "--item=SKU-25")["pairs"] != "0"
    erased = " ".join(server.output("forget", "shop", "--user", ANN).split())
    assert erased.endswith("pairs erased 3 rows erased 2 still in checkpoint friday")
    server.output("checkpoint", "delete", "shop", "friday")
    server.output("fit", "shop")
    assert best(server, ANN)[1] == "SOURCE_FALLBACK"
    server.stop()
    kept = b"".join(path.read_bytes() for path in tmp_path.glob("data*/**/*") if path.is_file())
    assert b"customer1@" in kept
    assert ANN.encode() not in kept + server.log.read_bytes()


def test_an_operator_with_a_full_disk_and_then_a_damaged_file(server, tmp_path):
    def limit_files_to(size):
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    open_shop(server, tmp_path)
    server.output("checkpoint", "save", "shop", "clean")
    before = best(server, ANN)
    limit_files_to(server.log.stat().st_size + 2000)  # The server's own log has room.
    rush = "".join(f"customer{c}@example.com,SKU-04\n" for c in range(250))
    for _ in range(2):
        assert "data directory needs room" in complaint(
            server.run("train", "shop", "-", stdin=rush)
        )
    assert server.log.read_text().count("refusing writes: cannot write") == 1
    assert best(server, ANN) == before
    server.output("export", "shop", tmp_path / "backup.ckpt", "--checkpoint=clean")
    limit_files_to(resource.RLIM_INFINITY)
    server.output("train", "shop", "-", stdin=f"{ANN},SKU-04\n")
    assert best(server, ANN) != before

    server.stop()
    (checkpoint,) = server.data.glob("models/shop/auto-*.ckpt")
    flip_byte(checkpoint, 500)
    report = " ".join(run("doctor", server.data).stdout.split())
    assert f"DAMAGED checkpoint shop {checkpoint.stem}" in report
    assert f"`factord checkpoint delete shop {checkpoint.stem}`" in report
    server.start()
    assert "restore a checkpoint" in complaint(server.run("recommend", "shop", ANN))
    server.output("import", "shop", tmp_path / "backup.ckpt")
    server.output("checkpoint", "delete", "shop", checkpoint.stem)
    assert best(server, ANN) == before
    server.stop()
    assert run("doctor", server.data).returncode == 0
