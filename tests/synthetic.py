"""Large networks generated from a seed, for tests and benchmarks."""

import numpy as np

from abduce.model import findings as finding
from abduce.model.distributions import Gate, Table
from abduce.model.network import Network
from abduce.model.variable import Variable

STRENGTHS = [0.025, 0.2, 0.5, 0.8, 0.985]
LEVELS = ("none", "mild", "severe")


def prior(name, chance):
    return Table.of(name, (), np.array([chance, 1 - chance]))


def noisy_or(name, strengths, leak):
    """A gate on yes/no variables, from a mapping of its causes to their strengths."""
    chances = np.array([*strengths.values(), leak])
    rows = np.stack([chances, 1 - chances], axis=1)
    causes = tuple((cause, 0) for cause in strengths)
    return Gate(name, tuple(strengths), rows=rows, causes=causes, levels=(1, 0))


def _log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def qmr(seed=0, faults=600, effects=4000):
    """Two layers of noisy-OR, the size of QMR-DT: faults D0, D1, ... and findings F0, F1, ..."""
    rng = np.random.default_rng(seed)
    variables = [Variable(f"D{at}", faults=("yes",)) for at in range(faults)]
    distributions = [prior(each.name, _log_uniform(rng, 3e-5, 1e-2)) for each in variables]
    for at in range(effects):
        count = int(np.clip(round(rng.lognormal(1.7, 1.1)), 1, min(150, faults)))
        causes = [f"D{each}" for each in rng.choice(faults, count, replace=False)]
        strengths = dict(zip(causes, rng.choice(STRENGTHS, count), strict=True))
        variables.append(Variable(f"F{at}", cost=1))
        distributions.append(noisy_or(f"F{at}", strengths, _log_uniform(rng, 1e-6, 1e-2)))
    return Network(variables, distributions, name="QMR-sized")


def qmr_case(network, seed=0, present=20, absent=30):
    """Findings that two faults cause, and absent ones from among the rest."""
    rng = np.random.default_rng(seed)
    faults = [name for name, variable in network.variables.items() if variable.faults]
    effects = [name for name in network.variables if not network.children[name] and name[0] == "F"]
    caused = []
    while len(caused) < present:
        acting = set(rng.choice(faults, 2, replace=False).tolist())
        caused = [
            name
            for name in effects
            if any(
                cause in acting and rng.random() < network.distributions[name].rows[row, 0]
                for row, (cause, _) in enumerate(network.distributions[name].causes)
            )
        ]
    quiet = [name for name in effects if name not in caused]
    chosen = [(name, "yes") for name in rng.choice(caused, present, replace=False).tolist()]
    chosen += [(name, "no") for name in rng.choice(quiet, absent, replace=False).tolist()]
    return finding.by_name(finding.observed(network.variables[n], state) for n, state in chosen)


def three_layers(seed=0, faults=600, conditions=1000, effects=3000):
    """Yes/no faults D*, three-level conditions C* and three-level findings F*, by noisy-MAX.

    A condition has a few causes, and a finding up to 60.
    """
    rng = np.random.default_rng(seed)
    variables = [Variable(f"D{at}", faults=("yes",)) for at in range(faults)]
    distributions = [prior(each.name, _log_uniform(rng, 1e-4, 1e-2)) for each in variables]
    for letter, count, above, choices, acting, spread in (
        ("C", conditions, "D", faults, (0,), (0.4, 0.5)),
        ("F", effects, "C", conditions, (1, 2), (1.5, 0.9)),
    ):
        for at in range(count):
            width = int(np.clip(round(rng.lognormal(*spread)), 1, min(60, choices)))
            parents = tuple(f"{above}{each}" for each in rng.choice(choices, width, replace=False))
            causes = tuple((parent, state) for parent in parents for state in acting)
            rows = np.vstack([rng.dirichlet([1, 1, 1], len(causes)), [0.997, 0.002, 0.001]])
            name = f"{letter}{at}"
            variables.append(Variable(name, LEVELS, cost=1 if letter == "F" else None))
            distributions.append(
                Gate(name, parents, rows=rows, causes=causes, levels=(0, 1, 2), kind="noisy-max")
            )
    return Network(variables, distributions, name="Three layers")


def _of_tables(parents, seed):
    rng = np.random.default_rng(seed)
    tables = [
        Table.of(name, above, rng.dirichlet([2, 2], (2,) * len(above)))
        for name, above in parents.items()
    ]
    return Network(map(Variable, parents), tables)


def grid(side, seed=0, rows=None):
    """X0_0 to the far corner, each with its upper and left neighbours as parents."""
    parents = {
        f"X{row}_{column}": [
            f"X{r}_{c}" for r, c in ((row - 1, column), (row, column - 1)) if min(r, c) >= 0
        ]
        for row in range(rows or side)
        for column in range(side)
    }
    return _of_tables(parents, seed)


def chain(length, seed=0):
    return _of_tables({f"X{at}": [f"X{at - 1}"][:at] for at in range(length)}, seed)


def star(children, seed=0):
    return _of_tables({"Hub": [], **{f"X{at}": ["Hub"] for at in range(children)}}, seed)
