"""RecTools' EASE at its defaults.

It runs in an environment of its own: rectools_ease.py TRAIN.csv.gz. It prints each user's ten best
unseen items as JSON.
"""

import json
import sys

import pandas as pd
from rectools import Columns
from rectools.dataset import Dataset
from rectools.models import EASEModel


def main() -> None:
    rows = pd.read_csv(sys.argv[1], dtype=str).drop_duplicates(["user", "item"])
    pairs = {Columns.User: rows["user"], Columns.Item: rows["item"], Columns.Weight: 1.0}
    dataset = Dataset.construct(pd.DataFrame(pairs | {Columns.Datetime: pd.Timestamp(0)}))
    lists = EASEModel().fit(dataset).recommend(rows["user"].unique(), dataset, 10, True)
    print(json.dumps(lists.groupby(Columns.User)[Columns.Item].agg(list).to_dict()))


main()
