"""Lists of items, for users and for items."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from tqdm.auto import tqdm

from factord import v1
from factord._arrays import Floats, as_floats, encode_ids, encode_input
from factord._catalogue import as_tags
from factord._columns import Columns
from factord._connection import Connection
from factord._ids import Ids, as_array, tidy_ids
from factord._parts import call_in_parts

Source = Literal["learned", "folded_in", "fallback"]
_SOURCES: dict[int, Source] = {
    v1.SOURCE_LEARNED: "learned",
    v1.SOURCE_FOLDED_IN: "folded_in",
    v1.SOURCE_FALLBACK: "fallback",
}


@dataclass(frozen=True)
class Ranking:
    items: list[str]  # Best first.
    scores: Floats
    titles: list[str]  # Only if they were asked for.
    source: Source
    version: int
    model: str
    explanations: list[v1.Explanation] = field(default_factory=list)  # As with titles.


def _shaping(
    require_tags: str | Sequence[str],
    exclude_tags: str | Sequence[str],
    boosts: Mapping[str, float] | None,
    max_per_tag: Mapping[str, int] | None,
) -> dict[str, Any]:
    return {
        "require_tags": as_tags(require_tags),
        "exclude_tags": as_tags(exclude_tags),
        "boosts": [{"tag": tag, "factor": factor} for tag, factor in (boosts or {}).items()],
        "max_per_tag": [{"prefix": start, "count": n} for start, n in (max_per_tag or {}).items()],
    }


class Recommending(Connection):
    def _ids(self, **lists: Ids | None) -> dict[str, Any]:
        given = {name: ids for name, ids in lists.items() if ids is not None}
        return {name: encode_ids(tidy_ids(ids, self.exact_ids)) for name, ids in given.items()}

    def _rankings(self, request: Any, name: str, subjects: Ids | None) -> Any:
        """Calls for the lists of some users or items, which `request` lacks."""
        ids = tidy_ids(() if subjects is None else subjects, self.exact_ids)

        def request_of(part: slice) -> Any:
            if subjects is not None:
                getattr(request, name).CopyFrom(encode_ids(ids[part]))
            return request

        rankings = [
            Ranking(
                list(result.items),
                as_floats(list(result.scores)),
                list(result.titles),
                _SOURCES[result.source],
                reply.version,
                reply.model,
                list(result.explanations),
            )
            for _, reply in call_in_parts(self, len(ids), request_of)
            for result in reply.results
        ]
        return rankings[0] if subjects is None or as_array(subjects).ndim == 0 else rankings

    def recommend(
        self,
        model: str,
        users: Ids | None = None,
        k: int = 10,
        *,
        recent: Ids | None = None,
        candidates: Ids | None = None,
        exclude: Ids | None = None,
        require_tags: str | Sequence[str] = (),
        exclude_tags: str | Sequence[str] = (),
        boosts: Mapping[str, float] | None = None,
        max_per_tag: Mapping[str, int] | None = None,
        explain: bool = False,
        include_seen: bool = False,
        with_titles: bool = False,
        popular: bool = False,
        trending: bool = False,
        context: Any = None,
        inputs: Mapping[str, Any] | None = None,
        bucket: str = "",
        min_version: int = 0,
    ) -> Any:
        """A Ranking for one user, or for a visitor with no id; for a list of users, a list.

        `boosts` gives tags their factors, as in `{"brand=Acme": 1.5}`. `max_per_tag` bounds the
        items that share a tag with a prefix, as in `{"brand=": 2}`.

        For a model of a table, `context` is a dict or a DataFrame of all its columns but the one
        that the `candidates` fill. Each has one value for all, or one for each candidate.
        """
        named = [encode_input(name, data) for name, data in (inputs or {}).items()]
        request = v1.RecommendRequest(
            model=model,
            k=k,
            explain=explain,
            include_seen=include_seen,
            with_titles=with_titles,
            popular=popular,
            trending=trending,
            inputs=named + ([] if context is None else Columns(context).inputs(shared=True)),
            bucket=bucket,
            min_version=min_version,
            **_shaping(require_tags, exclude_tags, boosts, max_per_tag),
            **self._ids(recent=recent, candidates=candidates, exclude=exclude),
        )
        return self._rankings(request, "users", users)

    def recommend_all(
        self,
        model: str,
        k: int = 10,
        *,
        candidates: Ids | None = None,
        exclude: Ids | None = None,
        require_tags: str | Sequence[str] = (),
        exclude_tags: str | Sequence[str] = (),
        boosts: Mapping[str, float] | None = None,
        max_per_tag: Mapping[str, int] | None = None,
        include_seen: bool = False,
        progress: bool = True,
        min_version: int = 0,
    ) -> Any:
        """Returns every user's list as a pandas DataFrame of user, rank, item, score and title."""
        import pandas as pd  # Only this method needs it.

        lists = v1.RecommendRequest(
            k=k,
            include_seen=include_seen,
            with_titles=True,
            min_version=min_version,
            **_shaping(require_tags, exclude_tags, boosts, max_per_tag),
            **self._ids(candidates=candidates, exclude=exclude),
        )
        replies = self._download(v1.RecommendAllRequest(model=model, lists=lists))

        def rows() -> Iterator[tuple[str, int, str, float, str]]:
            with tqdm(total=next(replies).users, desc=model, disable=not progress) as bar:
                for reply in replies:
                    for one in reply.results:
                        places = zip(one.items, one.scores, one.titles, strict=True)
                        yield from ((one.user, n, *place) for n, place in enumerate(places, 1))
                    bar.update(len(reply.results))

        return pd.DataFrame(rows(), columns=["user", "rank", "item", "score", "title"])

    def similar_items(
        self,
        model: str,
        items: Ids,
        k: int = 10,
        *,
        candidates: Ids | None = None,
        exclude: Ids | None = None,
        require_tags: str | Sequence[str] = (),
        exclude_tags: str | Sequence[str] = (),
        boosts: Mapping[str, float] | None = None,
        max_per_tag: Mapping[str, int] | None = None,
        explain: bool = False,
        with_titles: bool = False,
        together: bool = False,
        min_version: int = 0,
    ) -> Any:
        """A Ranking for one item; for a list of items, a list.

        `together` asks a blend what goes with the item, in place of what is like it.
        """
        request = v1.SimilarItemsRequest(
            model=model,
            k=k,
            explain=explain,
            with_titles=with_titles,
            together=together,
            min_version=min_version,
            **_shaping(require_tags, exclude_tags, boosts, max_per_tag),
            **self._ids(candidates=candidates, exclude=exclude),
        )
        return self._rankings(request, "items", items)
