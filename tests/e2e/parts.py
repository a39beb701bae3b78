"""Tables as Spark and BigQuery write them."""

import random

import pyarrow as pa
import pyarrow.parquet as pq

START = 1_706_659_200  # 2024-01-31.


def orders(count=1800):
    """150 users in five clubs, over three days. Each buys its club's items."""
    draw = random.Random(1)
    users = [draw.randrange(150) for _ in range(count)]
    times = [START + n * 3 * 86_400 // count for n in range(count)]
    return pa.table(
        {
            "user_id": [f"u{user}" for user in users],
            "item_id": [draw.randrange(20) * 5 + user % 5 for user in users],
            "created_at": pa.array(times, pa.timestamp("s", "Asia/Tokyo")),
        }
    )


def write_like_spark(folder, table, write=pq.write_table, ending="snappy.parquet"):
    """A folder for each third of the rows, with an empty part, two full ones and checksums."""
    sixth = len(table) // 6
    for day in range(3):
        place = folder / f"date=2024-02-{9 + day:02}"
        place.mkdir(parents=True)
        for part, size in enumerate([0, sixth, sixth]):
            name = f"part-{part:05}-c000.{ending}"
            write(table.slice((2 * day + max(part - 1, 0)) * sixth, size), place / name)
            (place / f".{name}.crc").write_bytes(b"crc\0\0\0\2\0")
    (folder / "_SUCCESS").touch()
    (folder / "._SUCCESS.crc").write_bytes(b"crc\0\0\0\2\0")
    return folder
