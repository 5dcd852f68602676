"""Carrying nothing: where no message can sum up the past, a few steps are kept as they are."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from abduce.inference.exact.engine import ExactEngine
from abduce.inference.temporal.steps import Carrier, Pass, Stretch
from abduce.model import dynamic
from abduce.model.findings import Findings
from abduce.model.network import Network
from abduce.model.stages import Copy
from abduce.model.variable import Variable
from abduce.support.budget import Budget
from abduce.support.errors import TooLarge

MOST_STEPS = 100


class Unrolling(Carrier):
    """Its message is the steps so far, one stretch for each."""

    def __init__(self, network: Network, budget: Budget, obstacle: TooLarge) -> None:
        super().__init__(network, budget)
        self.obstacle = obstacle

    def _refusal(self, steps: int) -> TooLarge:
        message = f"{steps:,} steps are too many to work out, as {self.obstacle.message}"
        return TooLarge(message, self.obstacle.help)

    def _unrolled(self, steps: Sequence[Stretch]) -> tuple[Network, Findings, list[dict[str, str]]]:
        """The last step keeps the plain names. The list has each step's names."""
        networks = [network for network, _ in self.placed(steps, None)]

        def placed(each: Variable, step: int) -> Variable:
            """Even a constant gets a copy at each step, so that each can have a finding."""
            if step == len(steps) - 1:
                return each
            original, when = self.network.variables[each.plain], f"step {step}"
            name = f"{each.name} ({when})"
            return Copy(name, each.states, original=original, when=when * (each.shown == each.name))

        whole, places = dynamic.in_turn(self.network, networks, placed)
        findings = {
            names[name]: finding._replace(variable=whole.variables[names[name]])
            for network, stretch, names in zip(networks, steps, places, strict=True)
            for name, finding in stretch.findings(network, 0).items()
        }
        return whole, findings, places

    def present(self, after: tuple[Stretch, ...]) -> tuple[Network, Findings]:
        return self._unrolled([*after, Stretch({}, 1)])[:2]

    def run(
        self,
        stretches: Sequence[Stretch],
        after: Any,
        targets: Sequence[str],
        wanted: range,
        smooth: bool,
    ) -> Pass:
        earlier, count = after or (), sum(each.length for each in stretches)
        if (total := len(earlier) + count) > MOST_STEPS:
            raise self._refusal(total)
        steps = (
            *earlier,
            *(each.part(at, at + 1) for each in stretches for at in range(each.length)),
        )
        network, findings, places = self._unrolled(steps)
        engine, beliefs = ExactEngine(network, self.budget), self.blank(targets, len(wanted))
        dates = {
            name: at for at, names in reversed([*enumerate(places)]) for name in names.values()
        }

        def up_to(step: int) -> Findings:
            return {
                name: each for name, each in findings.items() if dates[name] < len(earlier) + step
            }

        try:
            if not self.budget.allows(engine.cost(findings, [])):
                raise self._refusal(total)
            totals = np.array([engine.log_evidence(up_to(step)) for step in range(count + 1)])
            with np.errstate(invalid="ignore"):
                logs = np.where(np.isneginf(totals[1:]), -np.inf, np.diff(totals))
            for given, own in (
                [(count, wanted)] if smooth else [(t + 1, range(t, t + 1)) for t in wanted]
            ):
                asked = {(t, n): places[len(earlier) + t][n] for t in own for n in targets}
                if asked and totals[given] > -np.inf:
                    found = engine.beliefs(up_to(given), asked.values())
                    for (step, name), full in asked.items():
                        beliefs[name][step - wanted.start] = found.array(full)
        except TooLarge:
            raise self._refusal(total) from None
        return Pass(logs, beliefs, steps, self)
