"""How a variable depends on its parents: a module for each kind.

Each kind keeps the author's own rows, one for each line written, so that sensitivity, learning
and the writers work on the numbers that the author knows. `base` says what a kind must answer.
"""

from abduce.model.distributions.base import (
    DEFAULT_CASES,
    LARGEST_ROW_ERROR,
    ROUNDING_ROW_ERROR,
    SILENT_ROW_ERROR,
    Discrete,
    Distribution,
    ParameterUse,
    check_table_size,
    uses_by_row,
)
from abduce.model.distributions.gate import ConditionalGate, Gate
from abduce.model.distributions.gaussian import Gaussian, stated_cases
from abduce.model.distributions.logistic import Logistic
from abduce.model.distributions.rule import Rule
from abduce.model.distributions.table import Table
from abduce.model.expressions import Parameter

__all__ = [
    "DEFAULT_CASES",
    "LARGEST_ROW_ERROR",
    "ROUNDING_ROW_ERROR",
    "SILENT_ROW_ERROR",
    "ConditionalGate",
    "Discrete",
    "Distribution",
    "Gate",
    "Gaussian",
    "Logistic",
    "Parameter",
    "ParameterUse",
    "Rule",
    "Table",
    "check_table_size",
    "stated_cases",
    "uses_by_row",
]
