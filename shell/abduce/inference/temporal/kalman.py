"""Carrying real variables: the Kalman filter, and the smoother of Rauch, Tung and Striebel.

Every real variable of a step is linear in independent standard normals: those behind the message,
and its own. Readings condition those normals, so no covariance is ever subtracted or inverted, and
the smoother only hands their posterior back. A message is a mean and a root of its covariance.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import log, pi
from typing import Any, NamedTuple

import numpy as np

from abduce.inference.exact.engine import ExactEngine
from abduce.inference.temporal.steps import Carrier, Pass, Stretch, distinct_rows, helper
from abduce.model.arrays import Floats
from abduce.model.cases import as_weights
from abduce.model.distributions import Gaussian
from abduce.model.findings import Findings
from abduce.model.network import Network
from abduce.support.budget import Budget
from abduce.support.errors import TooLarge

_STEP_WORK = 3e4


class HiddenSwitch(TooLarge):
    """A real variable depends on a state that is not known, so it is no longer normal."""


class _Form(NamedTuple):
    """A step's reals as `shift + slope @ carried + noise @ normals`."""

    names: tuple[str, ...]
    shift: Floats
    slope: Floats
    noise: Floats
    read: list[int]
    outlets: list[int]


class _Gain(NamedTuple):
    """All of a step that does not depend on the values read. It soon stops changing."""

    form: _Form
    whiten: Floats
    """From the readings' errors to the normals that they fix."""
    moves: Floats
    """From those to the reals."""
    log_scale: float
    spread: Floats
    """The reals in the normals that stay open. The first few are those of the new message."""
    back: Floats
    """The old message's normals, in the fixed and then the open ones."""
    root: Floats


class Kalman(Carrier):
    def __init__(self, network: Network, budget: Budget) -> None:
        super().__init__(network, budget)
        self._form, self._gain = lru_cache(256)(self._formed), lru_cache(1024)(self._gained)
        self._engine = lru_cache(32)(lambda network: ExactEngine(network, budget))

    def present(self, after: tuple[Floats, Floats]) -> tuple[Network, Findings]:
        """The message becomes a chain of regressions, which a later `do` cannot cut."""
        means, root = after
        links = [f"the past\0{at}" for at in range(len(means))]
        given = []
        for at, name in enumerate(self.carried):
            sds = np.linalg.norm(root[:at], axis=1)
            sds[sds == 0] = 1
            weights = np.linalg.lstsq(root[:at].T / sds, root[at], rcond=None)[0] / sds
            sd = float(np.linalg.norm(root[at] - weights @ root[:at]))
            on = {link: weight for link, weight in zip(links, weights, strict=False) if weight}
            given.append(Gaussian.of(links[at], on, means[at] - weights @ means[:at], sd))
            given.append(Gaussian.of(name, {links[at]: 1.0}))
        return self.later.replacing(given, [helper(name, ()) for name in links]), {}

    def _formed(
        self, network: Network, known: tuple[tuple[str, int], ...], read: tuple[str, ...]
    ) -> _Form:
        names = tuple(name for name in network.order if not network.sizes[name])
        place, states = {name: at for at, name in enumerate(names)}, dict(known)
        inlets = {name: list(self.carried).index(key) for key, name in self.inlets(network).items()}
        count = len(self.carried)
        lines = np.zeros((len(names), 1 + count + len(names)))
        for at, name in enumerate(names):
            if name in inlets:
                lines[at, 1 + inlets[name]] = 1
                continue
            if not (own := network.real(name)).has_numbers:
                network.require_numbers([name])
            for switch in (each for each in own.discrete_parents if states[each] < 0):
                message = f"{name} depends on {switch}, which is not known at every step"
                raise HiddenSwitch(message, f"observe {switch} at every step")
            row = own.row_of[tuple(states[each] for each in own.discrete_parents)]
            lines[at] = own.weights[row] @ lines[[place[each] for each in own.real_parents]]
            lines[at, [0, 1 + count + at]] += own.intercepts[row], own.sds[row]
        outlets = [place[name] for name in self.carried.values()]
        shift, slope, noise = np.split(lines, [1, 1 + count], 1)
        return _Form(names, shift[:, 0], slope, noise, [place[n] for n in read], outlets)

    def _gained(self, key: Any, root: bytes) -> _Gain:
        form, count = self._form(*key), len(self.carried)
        lines = np.hstack([form.slope @ np.frombuffer(root).reshape(count, count), form.noise])
        fixed = len(form.read)
        turn, upper = np.linalg.qr(lines[form.read + form.outlets].T, "complete")
        # With its signs settled, the root comes to rest, and so the gains are found in the cache.
        signs = np.ones(len(turn))
        signs[: fixed + count] = np.where(np.diagonal(upper) < 0, -1, 1)
        turn, upper = turn * signs, upper * signs[:, None]
        sds = np.diagonal(upper)[:fixed]
        if not (sds > 0).all():
            raise HiddenSwitch("a reading is of something that was set", "retract one of them")
        turned = lines @ turn
        turned[form.read, fixed:] = 0
        return _Gain(
            form,
            np.linalg.inv(upper[:fixed, :fixed].T),
            turned[:, :fixed],
            -float(np.log(sds).sum()) - fixed * log(2 * pi) / 2,
            turned[:, fixed:],
            turn[:count],
            np.ascontiguousarray(turned[form.outlets, fixed : fixed + count]),
        )

    def _steps(self, network: Network, stretch: Stretch) -> Iterator[tuple[Any, Floats]]:
        """For each step, what its form depends on, and its readings."""
        columns, length, sizes = stretch.columns, stretch.length, network.sizes
        switches = {
            p: np.full(length, -1) for n in network.reals for p in network.parents[n] if sizes[p]
        }
        for name in switches:
            weights = as_weights(columns.get(name, switches[name]), sizes[name]) > 0
            if not network.parents[name]:
                weights = weights & (network.table(name) > 0)
            switches[name] = np.where(weights.sum(1) == 1, weights.argmax(1), -1)
        reals = [name for name in columns if not sizes[name]]
        values = np.array([columns[name] for name in reals], float).reshape(-1, length).T
        seen = ~np.isnan(values)
        examples, which = distinct_rows([*switches.values(), *seen.T], length)
        keys = [
            (
                network,
                tuple((name, int(own[at])) for name, own in switches.items()),
                tuple(name for name, is_read in zip(reals, seen[at], strict=True) if is_read),
            )
            for at in examples
        ]
        return (
            (keys[k], row[mask]) for k, row, mask in zip(which.tolist(), values, seen, strict=True)
        )

    def _forward(
        self, stretches: Sequence[Stretch], after: Any
    ) -> Iterator[tuple[_Gain, Floats, Floats]]:
        """Each step's gain, the normals that its readings fix, and its means."""
        if (total := sum(each.length for each in stretches)) * _STEP_WORK > self.budget.work:
            raise TooLarge(f"{total:,} steps would take too long", "take fewer at a time")
        count = len(self.carried)
        mean, root = after or (np.zeros(count), np.zeros((count, count)))
        for network, stretch in self.placed(stretches, after):
            for key, readings in self._steps(network, stretch):
                self.budget.check()
                gain = self._gain(key, root.tobytes())
                form = gain.form
                means = form.shift + form.slope @ mean
                fixed = gain.whiten @ (readings - means.take(form.read))
                means += gain.moves @ fixed
                yield gain, fixed, means
                mean, root = means.take(form.outlets), gain.root
        if not (np.isfinite(mean).all() and np.isfinite(root).all()):
            raise TooLarge("the real variables grow beyond any number", "take fewer steps")

    def _smoothed(
        self, steps: Sequence[tuple[_Gain, Floats, Floats]]
    ) -> list[tuple[Floats, Floats]]:
        """Each step's means, and a root of their covariance, given all steps."""
        count, found = len(self.carried), []
        mean, root = np.zeros(count), np.eye(count)
        for gain, fixed, means in reversed(steps):
            # The step's reals and the old message's normals are alike in the open normals.
            both = np.vstack([gain.spread, gain.back[:, len(fixed) :]])
            shift, own = both[:, :count] @ mean, len(means)
            both[:, :count] = both[:, :count] @ root
            found.append((means + shift[:own], both[:own]))
            mean = gain.back[:, : len(fixed)] @ fixed + shift[own:]
            root = np.transpose(np.linalg.qr(both[own:].T, "r"))
        return found[::-1]

    def run(
        self,
        stretches: Sequence[Stretch],
        after: Any,
        targets: Sequence[str],
        wanted: range,
        smooth: bool,
    ) -> Pass:
        with np.errstate(all="ignore"):
            steps = list(self._forward(stretches, after))
        logs = np.array([gain.log_scale - fixed @ fixed / 2 for gain, fixed, _ in steps])
        beliefs, sizes = self.blank(targets, len(wanted)), self.network.sizes
        if reals := [name for name in targets if not sizes[name]]:
            own = steps[wanted.start :]
            found = self._smoothed(own) if smooth else [(m, g.spread) for g, _, m in own]
            for at, (means, root) in enumerate(found[: len(wanted)]):
                sds = np.sqrt(np.einsum("ij,ij->i", root, root))
                for name in reals:
                    place = own[at][0].form.names.index(name)
                    beliefs[name][at] = means[place], sds[place]
        # States never depend on reals, and none is carried, so each step's stand alone.
        start, states = 0, [name for name in targets if sizes[name]]
        for network, stretch in self.placed(stretches, after):
            columns = {n: c for n, c in stretch.columns.items() if network.sizes[n]}
            if given := {name: np.full(stretch.length, -1) for name in states} | columns:
                batch = self._engine(network).batch(given, states)
                logs[start : start + stretch.length] += batch.log_evidence
                places = np.arange(stretch.length) + start - wanted.start
                kept = (places >= 0) & (places < len(wanted))
                for name in states:
                    beliefs[name][places[kept]] = batch.beliefs[name][kept]
            start += stretch.length
        last = [(means.take(gain.form.outlets), gain.root) for gain, _, means in steps[-1:]]
        return Pass(logs, beliefs, last[0] if last else after, self)

    def moments(self, stretch: Stretch) -> tuple[tuple[str, ...], Floats, Floats]:
        """The reals of a later step, with their smoothed means and covariances at each step."""
        steps, names = list(self._forward([stretch], None)), self.later.reals
        means = np.zeros((len(steps), len(names)))
        covariances = np.zeros((*means.shape, len(names)))
        for at, (mean, root) in enumerate(self._smoothed(steps)):
            places = [names.index(each) for each in steps[at][0].form.names]
            means[at, places], covariances[at][np.ix_(places, places)] = mean, root @ root.T
        return names, means, covariances
