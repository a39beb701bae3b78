"""The client."""

from factord._checkpoints import Checkpoints
from factord._jobs import Jobs
from factord._predicting import Predicting
from factord._recommending import Recommending
from factord._records import Records
from factord._tables import Tables
from factord._tabular import Tabular


class Client(Predicting, Recommending, Records, Jobs, Tables, Checkpoints, Tabular):
    """A connection to a factord server, with a method for each RPC. Threads can share one."""
