"""Telling the caller how far a study has come."""

from collections.abc import Callable, Collection, Iterator

type Progress = Callable[[str, int, int], object]
"""Takes what is being done, how much of it is done, and how much there is."""


def silent(what: str, done: int, total: int) -> None:
    pass


def counted[Item](progress: Progress, what: str, items: Collection[Item]) -> Iterator[Item]:
    for done, item in enumerate(items):
        progress(what, done, len(items))
        yield item
    progress(what, len(items), len(items))
