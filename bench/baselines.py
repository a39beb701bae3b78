"""Simple ways to make a list from a log of events, in NumPy and SciPy."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.feature_extraction.text import TfidfVectorizer

from bench.measures import K
from bench.public_data import Event

HOUR, DAY = 3600, 86_400
WINDOW = 20  # How far apart two of a user's events may be, for `next` to pair them.


class Baselines:
    """The events must be in order of time. Ids are numbered as they first appear."""

    def __init__(self, events: Sequence[Event]) -> None:
        self._user_numbers: dict[str, int] = {}
        self._item_numbers: dict[str, int] = {}
        self._users = _numbers((event.user for event in events), self._user_numbers)
        self._items = _numbers((event.item for event in events), self._item_numbers)
        self._times = np.array([event.time for event in events])
        self._names = list(self._item_numbers)
        self._counts = np.bincount(self._items)
        self._own_counts = self._matrix(np.ones(len(events)), self._users, self._items)
        self._is_first = np.zeros(len(events), bool)  # Of the events of its user and its item.
        self._is_first[np.unique(self._users << 32 | self._items, return_index=True)[1]] = True

    def _matrix(self, values: Any, rows: Any, items: Any) -> Any:
        """The values that share a cell are summed."""
        shape = (rows.max() + 1, len(self._names))
        return scipy.sparse.csr_matrix((values, (rows, items)), shape=shape)

    def _best(self, scores: NDArray[Any], without: Collection[int] = ()) -> list[str]:
        count = min(K + len(without), len(scores))
        best = np.argpartition(-scores, count - 1)[:count]
        best = best[np.argsort(-scores[best], kind="stable")].tolist()
        return [self._names[item] for item in best if item not in without][:K]

    def _seen(self, user: str) -> set[int]:
        row = self._user_numbers[user]
        first, end = self._own_counts.indptr[row : row + 2]
        return set(self._own_counts.indices[first:end].tolist())

    def next_alone(self, users: Iterable[str]) -> list[list[str]]:
        """The unseen items that followed or, for less, preceded each user's latest ones."""
        order = np.argsort(self._users, kind="stable")
        owners, items = self._users[order], self._items[order]
        size = len(self._names)
        pairs = scipy.sparse.csr_matrix((size, size))
        for distance in range(1, WINDOW + 1):
            first = np.flatnonzero(owners[:-distance] == owners[distance:])
            cells = (items[first], items[first + distance])
            pairs += scipy.sparse.csr_matrix(
                (np.full(len(first), 1 / distance), cells), pairs.shape
            )
        before, after = (scipy.sparse.diags(self._counts**-power) for power in (0.5, 0.15))
        followers = (before @ (pairs + 0.3 * pairs.T) @ after).tocsr()
        positions = np.searchsorted(owners, owners, side="right") - np.arange(len(owners))
        cues = self._matrix(positions**-0.8, owners, items)
        return [
            self._best((cues[self._user_numbers[user]] @ followers).toarray()[0], self._seen(user))
            for user in users
        ]

    def own_frequency(self, users: Iterable[str]) -> list[list[str]]:
        """What each user had most often. Everyone's last two weeks break ties."""
        is_recent = self._times > self._times[-1] - 14 * DAY
        shares = np.bincount(self._items, is_recent) / len(self._items)
        return [
            self._best(self._own_counts[self._user_numbers[user]].toarray()[0] + shares)
            for user in users
        ]

    def co_occurrence(self, items: Iterable[str]) -> list[list[str]]:
        """What was in the most baskets with each item. An unknown item gets the most popular."""
        baskets = _numbers(zip(self._users.tolist(), self._times.tolist(), strict=True), {})
        contents = self._matrix(np.ones(len(baskets)), baskets, self._items).sign()
        together = (contents.T @ contents).tocsr()
        numbers = (self._item_numbers.get(item) for item in items)
        return [
            self._best(self._counts) if n is None else self._best(together[n].toarray()[0], [n])
            for n in numbers
        ]

    def trend(self, place: int, half_life: float, seen: Collection[str]) -> list[str]:
        """The unseen items that gained the most users just before the event at `place`.

        A user counts half as much with each `half_life`, which is in seconds.
        """
        now = self._times[place - 1]
        recent = slice(np.searchsorted(self._times, now - 20 * half_life), place)
        weights = self._is_first[recent] * np.exp2((self._times[recent] - now) / half_life)
        scores = np.bincount(self._items[recent], weights)
        return self._best(scores, {self._item_numbers[item] for item in seen})


def by_tf_idf(
    details: Mapping[str, str], histories: Iterable[Collection[str]], candidates: Sequence[str]
) -> list[list[str]]:
    """For each history, the candidates whose words are most like the sum of its items'."""
    words = TfidfVectorizer().fit(details.values())
    offered = words.transform([details.get(item, "") for item in candidates]).T.tocsr()
    vectors = words.transform(details.values())
    rows = {item: row for row, item in enumerate(details)}
    lists = []
    for items in histories:
        scores = (vectors[[rows[item] for item in items if item in rows]] @ offered).sum(axis=0)
        lists.append([candidates[i] for i in np.argsort(-scores.A1, kind="stable")[:K]])
    return lists


def _numbers(keys: Iterable[Any], numbers: dict[Any, int]) -> NDArray[np.int64]:
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)
