"""factord's two_tower in PyTorch, with sparse gradients and the same optimizer."""

import time

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.dated import Log
from bench.workload import Ints

FACTORS, WINDOW, NEGATIVES, BATCH = 64, 12, 511, 1024
DROPOUT, DROPPED_ITEMS = 0.3, 0.2


class Examples:
    """Each event with its user's latest distinct items before it, newest first, or else -1."""

    def __init__(self, log: Log) -> None:
        self.latest: dict[int, list[int]] = {}
        windows, targets = [], []
        for user, item in zip(log.users.tolist(), log.items.tolist(), strict=True):
            before = self.latest.get(user, [-1] * WINDOW)
            if before[0] != item:
                windows.append(before)
                targets.append(item)
                self.latest[user] = [item, *(other for other in before if other != item)][:WINDOW]
        self.windows, self.targets = torch.tensor(windows), torch.tensor(targets)


class Towers(nn.Module):
    """`tags` has a row of equally many for each item."""

    def __init__(self, tags: Ints) -> None:
        super().__init__()
        self._tags = torch.tensor(tags)
        self.ids = nn.Embedding(len(tags), FACTORS, sparse=True)
        self.terms = nn.Embedding(int(tags.max()) + 1, FACTORS, sparse=True)
        self.layer = nn.Linear(2 * FACTORS, FACTORS)
        for table in (self.ids, self.terms):
            nn.init.normal_(table.weight, std=0.05)

    def _items(self, items: Tensor) -> Tensor:
        terms, places = self._tags[items].unique(return_inverse=True)
        return self.ids(items) + functional.embedding_bag(places, self.terms(terms), mode="mean")

    def _users(self, places: Tensor, present: Tensor, vectors: Tensor) -> Tensor:
        weights = present / torch.arange(1, WINDOW + 1)
        if self.training:
            weights = weights * (torch.rand(weights.shape) >= DROPPED_ITEMS)
        weights = functional.normalize(weights)
        pooled = functional.embedding_bag(places, vectors, mode="sum", per_sample_weights=weights)
        last = functional.embedding(places[:, 0], vectors) * present[:, :1]
        joined = functional.dropout(torch.cat([pooled, last], 1), DROPOUT, self.training)
        return joined[:, :FACTORS] + self.layer(joined)

    def _loss(self, windows: Tensor, targets: Tensor, chances: Tensor) -> Tensor:
        negatives = torch.multinomial(chances, NEGATIVES, replacement=True)
        # Each row is read once for the batch, which is faster than a sparse gradient for each use.
        named = torch.cat([targets, negatives, windows.clamp(min=0).flatten()])
        items, places = named.unique(return_inverse=True)
        own, shared, before = places.split([len(targets), NEGATIVES, windows.numel()])
        vectors = self._items(items)
        users = self._users(before.view_as(windows), windows >= 0, vectors)
        right = (users * functional.embedding(own, vectors)).sum(1) - chances[targets].log()
        rivals = functional.embedding(shared, vectors).T
        logits = torch.cat(
            [right[:, None], torch.addmm(-chances[negatives].log(), users, rivals)], 1
        )
        return functional.cross_entropy(logits, torch.zeros_like(targets), reduction="sum")

    def fit(self, examples: Examples, epochs: int) -> float:
        """Returns the seconds that it took."""
        start = time.perf_counter()
        chances = torch.bincount(examples.targets, minlength=len(self._tags)).sqrt()
        groups = [
            {"params": [self.ids.weight, self.terms.weight]},
            {"params": self.layer.parameters(), "lr": 0.01},
        ]
        optimizer = torch.optim.Adagrad(groups, lr=0.1, initial_accumulator_value=0.1)
        for _ in range(epochs):
            for batch in torch.randperm(len(examples.targets)).split(BATCH):
                optimizer.zero_grad()
                self._loss(examples.windows[batch], examples.targets[batch], chances).backward()
                optimizer.step()
        return time.perf_counter() - start

    @torch.no_grad()
    def scores(self, latest: list[list[int]]) -> np.ndarray:
        """Returns each user's score for every item."""
        self.eval()
        windows, vectors = torch.tensor(latest), self._items(torch.arange(len(self._tags)))
        return np.asarray(self._users(windows.clamp(min=0), windows >= 0, vectors) @ vectors.T)
