"""The client of factord, a server that trains and serves sparse recommendation models."""

from importlib import metadata

from factord import v1
from factord._arrays import Bags
from factord._local import local
from factord._models import Scores, Trained
from factord._recommending import Ranking
from factord._tables import Pulled, Pushed, Rows
from factord.client import Client
from factord.errors import (
    Aborted,
    AlreadyExists,
    Cancelled,
    DataLoss,
    DeadlineExceeded,
    Error,
    FailedPrecondition,
    Internal,
    InvalidArgument,
    JobFailed,
    NotFound,
    PermissionDenied,
    ResourceExhausted,
    Unauthenticated,
    Unavailable,
    Unimplemented,
    WrongRound,
)

__version__ = metadata.version("factord")

__all__ = [
    "Aborted",
    "AlreadyExists",
    "Bags",
    "Cancelled",
    "Client",
    "DataLoss",
    "DeadlineExceeded",
    "Error",
    "FailedPrecondition",
    "Internal",
    "InvalidArgument",
    "JobFailed",
    "NotFound",
    "PermissionDenied",
    "Pulled",
    "Pushed",
    "Ranking",
    "ResourceExhausted",
    "Rows",
    "Scores",
    "Trained",
    "Unauthenticated",
    "Unavailable",
    "Unimplemented",
    "WrongRound",
    "local",
    "v1",
]
