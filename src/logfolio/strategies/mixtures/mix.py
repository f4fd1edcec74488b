"""Strategies whose members each keep their own books, and the plain mix of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from logfolio.core.errors import InputError
from logfolio.core.parameters import ByName, Numbers, parameter
from logfolio.learning.catalogue import strategy as as_strategy
from logfolio.learning.grids import expand
from logfolio.learning.strategy import About, Strategy, write_value
from logfolio.strategies.benchmarks.constant import BuyAndHold
from logfolio.strategies.mixtures.allocated import Allocated
from logfolio.strategies.mixtures.experts import Experts

MOST_MEMBERS = 100_000


@dataclass(frozen=True)
class Composite(Strategy):
    """Each member keeps its own books, and `allocator` moves wealth among them."""

    members: tuple[Any, ...] = parameter(("olmar", "vb-ftrl"), "strategies, specs or grids")

    def allocator(self) -> Strategy:
        """The strategy whose assets are the members."""
        raise NotImplementedError

    def __post_init__(self) -> None:
        if isinstance(self.members, Strategy):
            vars(self)["members"] = (self.members,)
        super().__post_init__()
        given, grids = self.members, [expand(member) for member in self.members]
        if not all(grids) or not 0 < sum(map(len, grids)) <= MOST_MEMBERS:
            raise InputError(
                f"{self.name} needs at least one member, and at most {MOST_MEMBERS:,}."
            )
        vars(self)["members"] = tuple(member for grid in grids for member in grid)
        brief = self._settle(grids)
        # A grid that was given as text stays as short in the spec.
        vars(self)["_brief"] = {}
        if all(
            len(grid) == 1 or isinstance(one, str) for one, grid in zip(given, grids, strict=True)
        ):
            texts = map(_member_text, given, grids, strict=True)
            vars(self)["_brief"] = brief | {"members": "+".join(texts)}

    def _settle(self, grids: list[list[Strategy]]) -> dict[str, Any]:
        """Finish the other parameters. Returns those that grids change, as they were given."""
        return {}

    def shown_parameters(self) -> dict[str, Any]:
        return self.parameters | dict(vars(self)["_brief"])

    @property
    def parts(self) -> Sequence[Strategy]:
        return (*self.members, self.allocator())

    def implementation(self) -> Strategy:
        """For `start`, whose learner keeps no books and so sees no fees."""
        if len(self.members) == 1:
            return as_strategy(self.members[0]).implementation()
        rule = self.allocator()
        if type(rule) is BuyAndHold and not isinstance(rule.weights, ByName):
            return Experts(self.members, rule.weights)
        return Allocated(self.members, rule)


def _member_text(given: Any, grid: list[Strategy]) -> str:
    if len(grid) == 1:
        return write_value(grid[0])
    return str(given) if given.startswith("(") else f"({given.strip()})"


@dataclass(frozen=True)
class Mix(Composite):
    """Each member trades its share of wealth in books of its own, and the mix holds their sum.

    After all fees, its wealth is at least the share-weighted sum of its members' own backtests.
    A grid splits its share evenly. With `by`, another strategy moves wealth between the
    members, judging them by their returns after fees, and that floor is given up.

    >>> Mix(["crp", "olmar:window=3..8"], shares=[0.9, 0.1]).spec
    'mix:members=crp+(olmar:window=3..8),shares=0.9+0.1'
    """

    shares: Numbers = parameter(None, "of the first wealth; even if none", at_least=0)
    by: Any = parameter("buy-and-hold", "the strategy that moves wealth between members")

    name = "mix"
    about = About(
        "mixture",
        "Split wealth among strategies, each with its own books",
        "its members'",
        "Blum and Kalai (1999); with by, Das and Banerjee (2011)",
        "a member's bound + its fees + ln(1 / share)",
        newcomer="what its members give it",
    )

    def _settle(self, grids: list[list[Strategy]]) -> dict[str, Any]:
        vars(self)["by"] = by = as_strategy(self.by)
        if by.hindsight or isinstance(by, Composite):
            raise InputError(f"{self.name}: by must be one strategy that uses no hindsight.")
        given = self._in_order(self.shares, grids)
        takes_shares = "weights" in by.parameters and by.parameters["weights"] is None
        if given and not takes_shares:
            raise InputError(f"{self.name}: {by.spec} sets the first shares, so leave shares out.")
        if takes_shares and (given or len(set(map(len, grids))) > 1):
            whole = given or [1 / len(grids)] * len(grids)
            split = (
                [share / len(grid)] * len(grid) for share, grid in zip(whole, grids, strict=True)
            )
            vars(self)["shares"] = tuple(share for part in split for share in part)
        return {"shares": given}

    def _in_order(self, shares: Numbers, grids: list[list[Strategy]]) -> tuple[float, ...] | None:
        if isinstance(shares, ByName):
            named = {tuple(expand(spec)): share for spec, share in shares.items()}
            if set(named) != set(map(tuple, grids)):
                raise InputError(f"{self.name}: shares by name must name each member.")
            shares = tuple(named[tuple(grid)] for grid in grids)
        if shares is not None and len(shares) != len(grids):
            raise InputError(f"{self.name} has {len(shares)} shares for {len(grids)} members.")
        if shares is not None and abs(sum(shares) - 1) > 1e-6:
            raise InputError(f"{self.name}: the shares must sum to 1, not {sum(shares):g}.")
        return shares

    def allocator(self) -> Strategy:
        by: Strategy = self.by
        return by if self.shares is None else by.replace(weights=self.shares)
