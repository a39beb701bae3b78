"""Asking how a data frame would be read."""

from typing import Any

from factord import v1
from factord._connection import Connection
from factord._frames import Frame, parse_column
from factord._ids import as_array


class Tabular(Connection):
    def choose_columns(self, frame: Any, *, catalogue: bool = False) -> v1.ChooseColumnsResponse:
        """The positions that `fit` would take or, for a catalogue, `update_items`."""
        return Frame(self, frame).choose(catalogue=catalogue)

    def parse_column(self, values: Any, kind: "v1.ColumnType") -> list[Any]:
        """The number, the Unix time or the tags that each value stands for."""
        return parse_column(self, str(getattr(values, "name", "")), as_array(values), kind)
