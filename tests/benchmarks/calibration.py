"""Whether the samplers' standard errors hold, on random cases that the junction tree can check.

Run as `python -m tests.benchmarks.calibration`. Each case asks about one variable. Coverage is of
its first state; any state that is far off counts as such.
"""

import argparse
from typing import NamedTuple
from unittest import mock

import numpy as np

from abduce.inference.exact.engine import ExactEngine
from abduce.inference.methods import Unreliable, choose
from abduce.inference.sampling import adaptive
from abduce.inference.sampling.forward import sample
from abduce.model.distributions import Gaussian, Table
from abduce.model.findings import by_name, in_state, observed
from abduce.model.network import Network
from abduce.model.variable import Variable
from abduce.support.errors import AbduceError
from tests import oracle, synthetic
from tests.benchmarks.tables import heading, row

CRAMPED = "adaptive, cramped"
"""With mini-buckets of 8 entries, so that a small network is as hard for them as a wide one."""
OTHERS = ("likelihood-weighting", "gibbs", "backward-forward", "systematic", "rejection", "uniform")


def table(name, parents, chances):
    chances = np.array(chances, float)
    return Table.of(name, parents, np.stack([chances, 1 - chances], axis=-1))


def normal(name, parent, means, sds):
    """By a yes/no parent's state; or, given one sd, a reading of a real parent."""
    reads = len(sds) == 1
    return Gaussian(
        name,
        (parent,),
        real_parents=(parent,) * reads,
        row_of=np.array(0 if reads else [0, 1]),
        intercepts=np.array(means, float),
        weights=np.ones((len(sds), int(reads))),
        sds=np.array(sds, float),
    )


def beside_a_grid(rng, faults, distributions, values):
    """The first fault also bears on a grid, whose far corner is seen."""
    grid = synthetic.grid(3, int(rng.integers(1000)))
    joined = {**grid.distributions, "X0_0": table("X0_0", faults[:1], [0.6, 0.5])}
    everything = [*distributions, *joined.values()]
    network = Network(
        [
            Variable(each.variable, ()) if isinstance(each, Gaussian) else Variable(each.variable)
            for each in everything
        ],
        everything,
    )
    values = {**values, "X2_2": "yes"}
    findings = by_name(observed(network.variables[name], each) for name, each in values.items())
    return network, findings, str(rng.choice([*faults, *faults, "X0_0"]))


def alarms(rng, label, causes, rarity):
    """Two supplies that fail with the causes, and alarms that about make up for their rarity."""
    supplies = [f"{label}{side}" for side in "AB"]
    made = [
        synthetic.noisy_or(name, dict.fromkeys(each, 1.0), rarity / 10)
        for name, each in zip(supplies, causes, strict=True)
    ]
    false = 0.9 * (rarity * 10 ** rng.uniform(-1, 1)) ** (1 / 4)
    signs = [f"{label}S{at}" for at in range(4)]
    made += [table(name, supplies, [[0.9, false], [false, false]]) for name in signs]
    return made, dict.fromkeys(signs, "yes")


def rare_faults(rng):
    """One to three, each with alarms of its own. Some are rare only given a common parent."""
    made, seen = [table("Site", (), 0.5)], {}
    faults = [f"F{at}" for at in range(rng.integers(1, 4))]
    for name in faults:
        rarity = 10 ** rng.uniform(-9, -4)
        own = table(name, ["Site"], [rarity, rarity / 3]) if rng.random() < 0.5 else None
        more, signs = alarms(rng, name, [[name], [name]], rarity)
        made, seen = [*made, own or table(name, (), rarity), *more], seen | signs
    return beside_a_grid(rng, faults, made, seen)


def rare_rivals(rng):
    faults, rarity = [f"F{at}" for at in range(rng.integers(2, 5))], 10 ** rng.uniform(-9, -5)
    made = [table(name, (), rarity * rng.uniform(0.1, 1)) for name in faults]
    signs = [synthetic.noisy_or(f"S{at}", dict.fromkeys(faults, 0.9), 1e-4) for at in range(4)]
    return beside_a_grid(rng, faults, made + signs, {each.variable: "yes" for each in signs})


def rare_pairs(rng):
    """Only two faults together sound the alarms."""
    rarity = 10 ** rng.uniform(-5, -2)
    more, signs = alarms(rng, "P", [["F0"], ["F1"]], rarity**2)
    made = [table("F0", (), rarity), table("F1", (), rarity), *more]
    return beside_a_grid(rng, ["F0", "F1"], made, signs)


def behind_wide_gates(rng, count=None, alone=0.5):
    """Up to three faults or pairs, whose supplies have too many causes for mini-buckets to hold."""
    made, seen, faults = [], {}, []
    for at in range(count or rng.integers(1, 4)):
        pair = f"F{at}", f"F{at}" if rng.random() < alone else f"G{at}"
        rarity, own = 10 ** rng.uniform(-8, -5), sorted(set(pair))
        others = [f"O{at}_{side}{each}" for side in "AB" for each in range(11)]
        causes = [[pair[0], *others[:11]], [pair[1], *others[11:]]]
        more, signs = alarms(rng, f"W{at}", causes, rarity)
        made += [table(name, (), rarity ** (1 / len(own))) for name in own]
        made += [*(table(name, (), 1e-9) for name in others), *more]
        seen, faults = seen | signs, [*faults, *pair]
    return beside_a_grid(rng, faults, made, seen)


def readings(rng):
    """Sensors on quantities that a rare fault shifts, or makes erratic."""
    spread, reading = (0.2, 2.85) if rng.random() < 0.5 else (30, 3.7)
    made = [table("F0", (), 10 ** rng.uniform(-7, -5))]
    for at in range(4):
        made += [
            normal(f"M{at}", "F0", [3, 0], [spread, 0.2]),
            normal(f"S{at}", f"M{at}", [0], [1]),
        ]
    return beside_a_grid(rng, ["F0"], made, {f"S{at}": reading for at in range(4)})


def _random(rng, zeros, power):
    """Findings from mild tables, on a network whose tables are those to a power."""
    mild = oracle.random_network(int(rng.integers(10**9)), 18, gates=0.2, zeros=zeros)
    rows = {name: each.rows**power for name, each in mild.distributions.items()}
    network = mild.replacing(
        each.with_rows(rows[name] / rows[name].sum(axis=1, keepdims=True))
        for name, each in mild.distributions.items()
    )
    world, names = sample(mild, 1, int(rng.integers(10**9))), [f"V{at}" for at in range(18)]
    seen = rng.choice(names[8:], 6, replace=False).tolist()
    findings = by_name(in_state(network.variables[n], int(world[n].codes[0])) for n in seen)
    return network, findings, str(rng.choice(names[:8]))


def ordinary(rng):
    return _random(rng, 0, 1)


def nearly_deterministic(rng):
    return _random(rng, 0, 6)


def deterministic(rng):
    return _random(rng, 0.7, 1)


KINDS = (
    rare_faults,
    rare_rivals,
    rare_pairs,
    readings,
    ordinary,
    nearly_deterministic,
    deterministic,
)


class Outcome(NamedTuple):
    kind: str
    engine: str
    seed: int
    refused: bool
    covered: bool = False
    confidently_wrong: bool = False


def outcome(seed, engine, kind=None):
    """None if the engine does not apply."""
    kind = kind or KINDS[seed % len(KINDS)]
    network, findings, asked = kind(np.random.default_rng(seed))
    exact = ExactEngine(network)
    method = choose(exact, engine.partition(",")[0], None, seed)
    try:
        with mock.patch.object(adaptive, "_CAPS", (8,) if engine == CRAMPED else adaptive._CAPS):
            beliefs = method.beliefs(findings, [asked])
    except Unreliable:
        return Outcome(kind.__name__, engine, seed, True)
    except AbduceError as error:
        if error.code != "not-applicable":
            raise
        return None
    errors = abs(beliefs.flat - exact.beliefs(findings, [asked]).flat)
    stderr = beliefs.accuracy.stderr.flat
    is_wrong = bool(((errors > 0.05) & (stderr < 0.005)).any())
    return Outcome(kind.__name__, engine, seed, False, errors[0] <= 2 * stderr[0], is_wrong)


def outcomes(seeds):
    """Every case by `adaptive`, roomy and cramped, and by one of the other samplers in turn."""
    runs = [(s, each) for s in seeds for each in ("adaptive", CRAMPED, OTHERS[s % len(OTHERS)])]
    return list(filter(None, (outcome(*run) for run in runs)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=500)
    parser.add_argument("--first", type=int, default=0, help="the seed of the first case")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.cases)
    # Each of these takes seconds, so there are fewer.
    wide = [outcome(seed, "adaptive", behind_wide_gates) for seed in seeds[::10]]
    found = outcomes(seeds) + wide
    for key in ("engine", "kind"):
        columns = "Runs", "Refused", "Within 2 errors", "Off by 0.05, claiming 0.005"
        heading(f"By {key}:", key.title(), *columns)
        for value in dict.fromkeys(getattr(each, key) for each in found):
            own = [each for each in found if getattr(each, key) == value]
            covered = [each.covered for each in own if not each.refused]
            row(
                value,
                str(len(own)),
                f"{1 - len(covered) / len(own):.1%}",
                f"{np.mean(covered):.1%}" if covered else "",
                str(sum(each.confidently_wrong for each in own)),
            )


if __name__ == "__main__":
    main()
