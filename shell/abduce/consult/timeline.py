"""The steps before the present one. Each timeline adds to an earlier one, which `undo` keeps."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from abduce.inference.temporal.filter import carrier_for, run
from abduce.inference.temporal.kalman import HiddenSwitch
from abduce.inference.temporal.steps import Carrier, Pass, Stretch, joined
from abduce.inference.temporal.unrolling import Unrolling
from abduce.model.findings import Findings
from abduce.model.network import Network
from abduce.model.stages import Stages, Turn
from abduce.support import limits
from abduce.support.budget import Budget
from abduce.support.caching import cached_property
from abduce.support.errors import AbduceError, ImpossibleEvidence, TooLarge


class Span(NamedTuple):
    """One step with its entries as they were made, or many that have only their columns."""

    stretch: Stretch
    entries: Sequence[Any] = ()
    settings: Mapping[str, str | float] = {}
    turns: Sequence[Turn] = ()


class ImpossibleStep(ImpossibleEvidence):
    def __init__(self, step: int) -> None:
        message = f"the findings at step {step:,} cannot follow from the steps before"
        super().__init__(
            message, [], "the case is as it was; check them, or allow for it in the network"
        )
        self.step = step


class Timeline:
    def __init__(self, carrier: Carrier) -> None:
        self.carrier = carrier
        self.earlier: Timeline | None = None
        self.span = Span(Stretch({}, 0))
        self.now = 0
        self.log_evidence = 0.0
        self.message: Any = None

    @classmethod
    def of(cls, network: Network, budget: Budget) -> "Timeline":
        return cls(carrier_for(network, budget))

    def present(self) -> Network:
        """The present step, with the past summed up as the prior of what it takes in."""
        return self.carrier.present(self.message)[0] if self.now else self.carrier.first

    @cached_property
    def findings(self) -> Findings:
        """Where the past cannot be summed up, it stays in that network with these findings."""
        is_kept = self.now and isinstance(self.carrier, Unrolling)
        return self.carrier.present(self.message)[1] if is_kept else {}

    def placed(self, span: Span) -> Span:
        """On a network of its own, if something was set or repaired in it."""
        if not (span.settings or span.turns):
            return span
        network = (self.carrier.later if self.now else self.carrier.first).intervened(span.settings)
        if span.turns:
            stages = Stages(network, span.turns)
            network = stages.network(stages.readings(span.stretch.columns))
        return span._replace(stretch=span.stretch._replace(network=network))

    def then(self, spans: Iterable[Span]) -> "Timeline":
        timeline = self
        for span in spans:
            timeline = timeline._with(timeline.placed(span)) if span.stretch.length else timeline
        return timeline

    def _with(self, span: Span) -> "Timeline":
        require_step(self.now + span.stretch.length)
        carrier = self.carrier
        try:
            found = carrier.run([span.stretch], self.message, (), range(0), False)
        except HiddenSwitch as obstacle:
            unrolling = Timeline(Unrolling(carrier.network, carrier.budget, obstacle))
            unrolling.carrier.run([Stretch({}, self.now + 1)], None, (), range(0), False)
            return unrolling.then([*self.spans, span])
        if (total := float(found.log_evidence.sum())) == -np.inf:
            raise ImpossibleStep(self.now + int(found.log_evidence.argmin()))
        after = Timeline(carrier)
        after.earlier, after.span, after.message = self, span, found.last
        after.now, after.log_evidence = self.now + span.stretch.length, self.log_evidence + total
        return after

    def _back(self) -> Iterator["Timeline"]:
        timeline = self
        while timeline.earlier:
            yield timeline
            timeline = timeline.earlier

    @property
    def spans(self) -> list[Span]:
        return [each.span for each in self._back()][::-1]

    def on(self, network: Network) -> "Timeline":
        """The same steps, with other numbers."""
        is_same = network is self.carrier.network
        return self if is_same else Timeline.of(network, self.carrier.budget).then(self.spans)

    def around(self, step: int) -> tuple["Timeline", Span, list[Span]]:
        """The steps before one of its own, that step, and those after it."""
        later: list[Span] = []
        for timeline in self._back():
            if (before := timeline.earlier) and before.now <= step:
                break
            later.append(timeline.span)
        assert before is not None
        span, at = timeline.span, step - before.now
        if span.stretch.length > 1:
            later.append(Span(span.stretch.part(at + 1)))
            before = before.then([Span(span.stretch.part(0, at))])
            span = Span(span.stretch.part(at, at + 1))
        return before, span, later[::-1]

    def stretches(self, present: Span) -> list[Stretch]:
        """Every step up to the present, in as few pieces as may be."""
        spans = [*self.spans, self.placed(present)]
        return joined((each.stretch for each in spans), self.carrier.network.sizes)

    def smoothed(self, present: Span, targets: Sequence[str], steps: range) -> Pass:
        """Beliefs at these steps, past or future, given all the findings."""
        require_step(steps[-1])
        ahead = Stretch({}, max(steps[-1] - self.now, 0))
        return run(self.carrier, [*self.stretches(present), ahead], targets, steps)


def require_step(step: int) -> None:
    if step < 0:
        raise AbduceError("out-of-range", f"there is no step {step:,}", "time starts at step 0")
    if step > limits.STEPS:
        message = f"step {step:,} is past the limit of {limits.STEPS:,} steps"
        raise TooLarge(message, "let a step stand for more time; `abduce score` follows any log")
