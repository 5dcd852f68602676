"""The choices that learning offers. The API takes them as keywords, the command line as options."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from abduce.model.arrays import Floats
from abduce.model.distributions import DEFAULT_CASES
from abduce.support import words
from abduce.support.budget import DEFAULT, Budget
from abduce.support.errors import AbduceError

METHODS = {"em": "EM", "gradient": "gradient ascent"}
SEARCHES = {
    "hill-climbing": "hill climbing",
    "tabu": "tabu search",
    "k2": "the K2 algorithm",
    "naive": "naive Bayes",
    "tan": "tree-augmented naive Bayes",
}
SCORES = {
    "bic": "BIC",
    "aic": "AIC",
    "log-likelihood": "log-likelihood",
    "bdeu": "BDeu",
    "k2": "K2 score",
}

Links = Sequence[tuple[str, str] | str]
"""Each is `(parent, child)` or `"parent -> child"`, where `*` stands for every other variable."""

_LEAST = {"iterations": 1, "jobs": 1, "bins": 2} | dict.fromkeys(
    ["prior_cases", "tolerance", "restarts", "seed", "least_gain", "max_parents", "bootstrap"], 0
)


@dataclass(frozen=True, kw_only=True)
class Settings:
    method: str = "em"
    """For gaps, hidden variables and gates."""
    maximum_likelihood: bool = False
    """Plain frequencies, without a prior."""
    prior_cases: float | None = None
    """What a row is worth if it does not say: 10 cases by default, or 1 where it has no numbers."""
    shrink: bool = False
    """Whether a table that has no numbers starts from a simpler one, fitted to the same cases."""
    iterations: int = 1000
    tolerance: float = 1e-7
    """A fit has converged once a step gains less log-likelihood than this for each case."""
    restarts: int | None = None
    """Further tries: of the search, or of the fit when there are hidden variables."""
    seed: int = 0

    search: str | None = None
    """Hill climbing by default. Naming one also asks for links beside a knowledge base's own."""
    target: str | None = None
    """The variable that `naive` and `tan` link to every other."""
    score: str | None = None
    """BIC by default, or the K2 score for the K2 algorithm, or the log-likelihood for `tan`."""
    least_gain: float = 0
    """Hill climbing stops once no move gains more."""
    require: Links = ()
    forbid: Links = ()
    max_parents: int | None = None
    order: Sequence[str] = ()
    """Links may only point forwards in it. For K2 it is the columns' order by default."""
    tiers: Sequence[Sequence[str] | str] = ()
    """Groups, earliest first, or `"A, B < C < *"`. No link points to an earlier one."""
    bootstrap: int = 0
    """How many resamples to search as well, for each link's confidence."""
    jobs: int | None = 1
    """The processes for that; None for one on each core, if there is enough to do."""
    ignore: Sequence[str] = ()
    """Columns to leave out."""
    weight: str | None = None
    """The column that says how many cases each row stands for; empty for none."""
    sequence: str | None = None
    """The column that says which unit a row is about, for a network that runs through time."""
    bins: int | None = None
    """The ranges for a numeric column: 3 by default, or 5 from 1,000 cases."""
    budget: Budget = DEFAULT

    def __post_init__(self) -> None:
        _choose("method", self.method, METHODS)
        _choose("search", self.search_name, SEARCHES)
        _choose("score", self.score_name, SCORES)
        if not isinstance(self.weight, str | None):
            remedy = "add the weights to the cases as a column, and give its name"
            raise AbduceError("bad-setting", "weight must be the name of a column", remedy)
        if self.shrink and self.maximum_likelihood:
            raise AbduceError(
                "bad-setting", "shrinking is a prior, and maximum likelihood has none"
            )
        for name, bound in _LEAST.items():
            value = getattr(self, name)
            if value is not None and not bound <= value < math.inf:
                message = f"{name.replace('_', ' ')} must be {bound} or more, not {value:g}"
                raise AbduceError("bad-setting", message)
        for name in ("require", "forbid", "order", "tiers", "ignore"):
            given = getattr(self, name)
            object.__setattr__(self, name, (given,) if isinstance(given, str) else tuple(given))

    @property
    def search_name(self) -> str:
        return self.search or "hill-climbing"

    @property
    def score_name(self) -> str:
        return self.score or {"k2": "k2", "tan": "log-likelihood"}.get(self.search_name, "bic")

    @property
    def has_hub(self) -> bool:
        """Whether the target is a parent of every other variable."""
        return self.search in ("naive", "tan")

    def imaginary_cases(self, stated: Floats) -> Floats:
        """What rows count as, from the cases that they state, or NaN."""
        unstated = DEFAULT_CASES if self.prior_cases is None else self.prior_cases
        return np.nan_to_num(stated, nan=unstated) * (not self.maximum_likelihood)

    def refuse_search_settings(self) -> None:
        """For a network that keeps its links, where these would do nothing."""
        names = ("search", "score", "least_gain", "require", "forbid", "max_parents", "order")
        more = ("bins", "tiers", "bootstrap", "target")
        # Naming the default search is no request.
        own = replace(self, search=None) if self.search == "hill-climbing" else self
        if given := [n for n in (*names, *more) if getattr(own, n) != getattr(Settings, n)]:
            raise AbduceError(
                "bad-setting",
                f"the knowledge base keeps its links and states, so {words.listing(given)}"
                " would have no effect",
                "to learn the links too, leave it out, or give one that only declares variables",
            )


def _choose(setting: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        message = f"there is no {setting} called {value}"
        raise AbduceError("bad-setting", message, words.suggest(value, choices))
