"""A network as a scikit-learn classifier."""

import warnings
from collections.abc import Mapping
from typing import Any, Self
from unicodedata import normalize

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    _check_sample_weight,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from abduce import storage
from abduce.consult.consultation import Consultation
from abduce.inference.exact.engine import ExactEngine
from abduce.inference.scoring import score_encoded
from abduce.io.cases import coding
from abduce.io.cases.columns import as_column, as_text, count_of, is_frame, named_columns
from abduce.learning.outcome import LearningWarning, announce
from abduce.learning.parameters import fit
from abduce.learning.sample import sample_for
from abduce.learning.settings import Links, Settings
from abduce.learning.structure import (
    Found,
    discover,
    find_links,
    only_declares,
    searches,
    to_search,
)
from abduce.learning.tables import Fitted, Tables
from abduce.learning.variables import new_variables
from abduce.model.arrays import Floats
from abduce.model.cases import MISSING, Column, code_type
from abduce.model.network import Network
from abduce.model.variable import Variable, is_missing
from abduce.support import words
from abduce.support.caching import cached_property
from abduce.support.errors import AbduceError
from abduce.support.files import StrPath
from abduce.support.result import Result

_MOST_FOR_AIC = 20
"""BIC looks for the true links, and AIC for those that predict best. But among more columns than
this, the links that AIC makes by chance knit a network that is slow to infer in."""
_LEAST_GAIN = 4
"""Links that gain less AIC are mostly chance. They slow the search, and help no prediction."""
_TOLERANCE = 1e-4
"""A smaller gain in log-likelihood for each case does not show in a prediction."""


class _Model:
    """Learned numbers, which are made into a network only when that is asked for."""

    def __init__(
        self, variables: dict[str, Variable], found: Found, tables: Tables, fitted: Fitted
    ) -> None:
        self.variables, self.found, self.tables, self.fitted = variables, found, tables, fitted

    @cached_property
    def network(self) -> Network:
        linked = self.found.linked(Network(self.variables.values()))
        return linked.replacing(self.tables.named(self.fitted, [*linked.distributions.values()]))

    def posteriors(self, cases: coding.Encoded, target: str) -> Floats | None:
        names, absent = self.found.names, np.full(cases.size, MISSING, self.tables.code_type)
        codes = np.array([cases.columns.get(name, absent) for name in names])
        return self.tables.posteriors(self.fitted, codes, names.index(target), self.found.reaches)


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Diagnoses `target` from columns of text, numbers and gaps.

    `network` is a network, a path or a bundled name. Its numbers are updated from the cases, unless
    `learn` is false; without one, the links are learned too. `target` is by default the name of
    `y`. The rest are the settings of learning, with `criterion` for its `score`.
    """

    def __init__(
        self,
        network: Network | StrPath | None = None,
        target: str | None = None,
        *,
        learn: bool = True,
        search: str | None = None,
        criterion: str | None = None,
        max_parents: int | None = None,
        require: Links = (),
        forbid: Links = (),
        tiers: Any = (),
        bins: int | None = None,
        prior_cases: float | None = None,
        shrink: bool = True,
        seed: int = 0,
    ) -> None:
        self.network, self.target, self.learn = network, target, learn
        self.search, self.criterion, self.max_parents = search, criterion, max_parents
        self.require, self.forbid, self.tiers = require, forbid, tiers
        self.bins, self.prior_cases, self.shrink, self.seed = bins, prior_cases, shrink, seed

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`sample_weight` says how many cases each row stands for."""
        given = self.network
        network = given if given is None or isinstance(given, Network) else storage.load(given)
        if network and network.is_dynamic:
            message = (
                "the rows of a classifier are separate cases, and this network runs through time"
            )
            raise AbduceError("dynamic", message, "`abduce.score` follows a log")
        if network and not (hasattr(X, "items") or is_frame(X)):
            remedy = 'give a frame or a dict; in a pipeline, call set_output(transform="pandas")'
            raise AbduceError("bad-cases", "the columns need the names of the variables", remedy)
        columns = {name: as_column(each, name) for name, each in self._columns(X, True).items()}
        target = self._target_for(y, columns, network)
        if y is None and not self.learn and network:
            classes, outcomes = np.array([], str), np.array([], int)
        else:
            classes, outcomes = _classes_in(y, count_of(columns))
        classes, states = _states_for(classes, network, target)
        if network and not only_declares(network):
            matched = coding.match_columns(network, columns)
            if unused := words.listing(name for name in columns if name not in matched):
                message = f"left out the columns that are not variables: {unused}"
                warnings.warn(message, LearningWarning, stacklevel=2)
        if self.learn:
            columns = {target: Column(states, outcomes.astype(code_type(len(states)))), **columns}
            learned = self._learned(network, columns, target, sample_weight)
        elif network is None:
            raise AbduceError("bad-setting", "with nothing to learn, a network must be given")
        else:
            network.require_numbers([target])
            learned = network
        self._model, self.target_, self.classes_, self._states = learned, target, classes, states
        self._declared = frozenset(network.variables if network else ())
        if isinstance(learned, Network):
            matched = coding.match_columns(learned, {target: None, **columns})
        else:
            matched = {name: normalize("NFC", name) for name in columns}
        self._variable_of = {name: learned.variables.get(own) for name, own in matched.items()}
        return self

    @property
    def network_(self) -> Network:
        return self._model if isinstance(self._model, Network) else self._model.network

    def predict_proba(self, X: Any) -> Floats:
        """A row for each case, and a column for each of `classes_`."""
        cases, target = self._encoded(self._columns(X)), self.target_
        states = self._model.variables[target].states
        beliefs = self._model.posteriors(cases, target) if isinstance(self._model, _Model) else None
        if beliefs is None:
            scores = score_encoded(ExactEngine(self.network_), cases, {target: states})
            for row, why in scores.errors.items():
                raise AbduceError("bad-cases", f"{coding.place_of(X, row)}: {why}")
            beliefs = scores[target]
        return beliefs.take(list(map(states.index, self._states)), axis=1)

    def predict(self, X: Any) -> Any:
        leading = self.predict_proba(X).round(11).argmax(axis=1)
        return self.classes_[leading]

    def consult(self, X: Any, row: int | None = None) -> Consultation:
        """A consultation with one case's findings: `X` is that case, or has it at `row`."""
        if hasattr(X, "iloc") and X.ndim == 1 and not hasattr(self, "feature_names_in_"):
            X = X.tolist()
        if hasattr(X, "items") and all(np.ndim(value) == 0 for _, value in X.items()):
            X = {name: [value] for name, value in X.items()}
        elif not (hasattr(X, "items") or is_frame(X)) and np.ndim(X) == 1:
            X = np.array([X], object)
        cases = self._encoded(self._columns(X))
        if not (cases.size == 1 if row is None else -cases.size <= row < cases.size):
            message = f"say which of the {words.count(cases.size, 'row')} is meant, from row=0"
            raise AbduceError("bad-cases", message)
        findings: dict[str, Any] = {}
        for name, column in cases.columns.items():
            states, value = self.network_.variables[name].states, column[row or 0]
            findings[name] = value if not states else None if value == MISSING else states[value]
        case = Consultation(self.network_)
        case.observe(findings)
        return case

    def explain(self, X: Any, row: int | None = None, label: Any = None) -> Result:
        """The `why` of one case's predicted class, or of the class `label`."""
        case = self.consult(X, row)
        if label is None:
            beliefs = case.query(self.target_)
            label = max(self._states, key=lambda state: round(beliefs[state], 11))
        variable = self.network_.variables[self.target_]
        return case.why(self.target_, variable.states[variable.state_index(label)])

    def _columns(self, X: Any, reset: bool = False) -> dict[str, Any]:
        """By name. Those of an array are x0, x1 and so on, or as they were named in `fit`."""
        if not reset and "target_" not in vars(self):
            check_is_fitted(self)
        if isinstance(X, Mapping) and not hasattr(X, "toarray"):
            named = named_columns(X)
            if reset:
                self.feature_names_in_ = np.array([name for name, _ in named], object)
                self.n_features_in_ = len(named)
            elif strange := {name for name, _ in named}.difference(self._names()):
                message = f"there was no column {words.listing(sorted(strange))} in `fit`"
                raise AbduceError(
                    "unknown-column", message, words.suggest(min(strange), self._names())
                )
        else:
            if hasattr(type(X), "columns"):
                self._check_names(X, reset)
                values = [column for _, column in named_columns(X)]
            else:
                # Left to itself, NumPy would make text of the numbers in a list that has both.
                X = np.array(X, object) if isinstance(X, list) else X
                checks = {"dtype": None, "ensure_all_finite": False}
                values = validate_data(self, X, reset=reset, **checks).T
            return dict(zip(self._names(), values, strict=True))
        return dict(named)

    def _check_names(self, frame: Any, reset: bool) -> None:
        """scikit-learn's check takes as long as a small fit, so it gets only doubtful frames."""
        names = np.asarray(frame.columns).tolist() if hasattr(type(frame), "items") else []
        if reset and set(map(type, names)) == {str} and len(set(names)) == len(names):
            self.feature_names_in_, self.n_features_in_ = np.array(names, object), len(names)
        elif reset or not names or names != list(getattr(self, "feature_names_in_", ())):
            validate_data(self, frame, reset=reset, skip_check_array=True)

    def _names(self) -> list[str]:
        if hasattr(self, "feature_names_in_"):
            return list(self.feature_names_in_.tolist())
        return [f"x{at}" for at in range(self.n_features_in_)]

    def _target_for(self, y: Any, columns: Mapping[str, Any], network: Network | None) -> str:
        name = getattr(y, "name", None)
        target = normalize("NFC", self.target or (name if isinstance(name, str) else ""))
        if network and not target:
            raise AbduceError("bad-setting", "say which variable to diagnose, with target=")
        target = words.match(target, network.variables if network else ()) or target or "target"
        if network and not (self.learn and only_declares(network)):
            target = network.variable(target).name
        if words.match(target, columns):
            message = f"the target {target} is among the columns, which gives the answer away"
            raise AbduceError("bad-cases", message, "leave it out of X, or name another target")
        return target

    def _learned(
        self, network: Network | None, cases: dict[str, Any], target: str, weights: Any
    ) -> Network | _Model:
        weight = ""
        if weights is not None:
            weight = "sample_weight"
            while weight in cases:
                weight += "_"
            cases[weight] = _check_sample_weight(weights, cases[target].codes)
        names = ("search", "max_parents", "require", "forbid", "tiers", "bins", "prior_cases")
        own = {name: getattr(self, name) for name in (*names, "shrink", "seed")}
        own |= {"score": self.criterion, "weight": weight, "tolerance": _TOLERANCE}
        if network and not searches(network, settings := Settings(**own)):
            return fit(network, sample_for(network, cases, settings), settings, False).announced()
        if self.search in ("naive", "tan"):
            own["target"] = target
        if (
            not (self.criterion or self.search in ("k2", "tan"))
            and self.n_features_in_ <= _MOST_FOR_AIC
        ):
            own |= {"score": "aic", "least_gain": _LEAST_GAIN}
        settings = Settings(**own)
        if network:
            return discover(
                *to_search(network, cases, settings, target), settings, False
            ).announced()
        variables, sample = new_variables(cases, settings, None, target)
        sizes = {each.name: len(each.states) for each in variables}
        found, problem, _ = find_links(sizes, sample, settings)
        tables = Tables([(*own, at) for at, own in enumerate(found.parents)], problem.sizes)
        if fitted := tables.fit(problem.codes, sample.weights, found.reaches, settings):
            announce(sample.notes)
            return _Model(dict(zip(sizes, variables, strict=True)), found, tables, fitted)
        return fit(found.linked(Network(variables)), sample, settings, False).announced()

    def _encoded(self, columns: dict[str, Any]) -> coding.Encoded:
        """A state that the cases never had is a gap; one that an expert never declared, a slip."""
        coded = {}
        for name, values in columns.items():
            if not (variable := self._variable_of.get(name)):
                continue
            coded[variable.name], problems = coding.encode_values(variable, values, name)
            for row, problem in problems.items():
                if variable.name in self._declared or variable.cuts:
                    raise AbduceError("unknown-state", f"{coding.place_of(None, row)}: {problem}")
                message = f"{problem}; took it as unknown in {words.count(len(problems), 'case')}"
                warnings.warn(message, LearningWarning, stacklevel=3)
                break
        return coding.Encoded(coded, count_of(coded or columns), {}, [])


def _classes_in(y: Any, size: int) -> tuple[Any, Any]:
    """The classes in order, and each case's position among them."""
    cells = np.asarray(y.array) if hasattr(type(y), "array") else None
    y = cells if cells is not None and cells.dtype == object else column_or_1d(y, warn=True)
    if len(y) != size:
        raise ValueError(f"X has {words.count(size, 'case')}, but y has {len(y):,}")
    if y.dtype != object:
        check_classification_targets(y)
        return np.unique(y, return_inverse=True)
    # Sorting all of a long column of objects would take longer than the learning.
    found = set(cells := y.tolist())
    if any(map(is_missing, found)):
        raise ValueError("y has gaps: leave out the cases whose class is not known")
    are_text = all(isinstance(each, str) for each in found)
    classes = np.array(sorted(found), object if are_text else None)
    if not are_text:
        check_classification_targets(np.tile(classes, 3))
    position = {each: at for at, each in enumerate(classes.tolist())}
    return classes, np.fromiter(map(position.__getitem__, cells), np.intp, len(cells))


def _states_for(classes: Any, network: Network | None, target: str) -> tuple[Any, tuple[str, ...]]:
    """The classes and their states. A declared state that no case has is a class all the same."""
    if not network or target not in network.variables:
        return classes, tuple(map(as_text, classes.tolist()))
    if (variable := network.variables[target]).is_real:
        raise AbduceError("real-variable", f"{target} is a real variable, and has no states")
    states = [variable.states[variable.state_index(each)] for each in classes.tolist()]
    if len(set(states)) < len(states):
        raise AbduceError("bad-cases", f"y spells a state of {target} in two ways")
    if lacking := [state for state in variable.states if state not in states]:
        if classes.dtype.kind not in "OU":
            message = f"no case has {target} = {words.listing(lacking, 'or')}"
            raise AbduceError("bad-cases", message, "give y as the names of the states")
        pairs = sorted(zip([*classes.tolist(), *lacking], [*states, *lacking], strict=True))
        return np.array([each for each, _ in pairs], object), tuple(state for _, state in pairs)
    return classes, tuple(states)
