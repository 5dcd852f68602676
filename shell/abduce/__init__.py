"""An expert-system shell for Bayesian networks.

Each name is imported when it is first used, so that a program pays only for what it calls.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from abduce.authoring.comparison import diff as diff
    from abduce.consult.classifier import Classifier as Classifier
    from abduce.consult.consultation import Consultation as Consultation
    from abduce.inference.sampling.forward import sample as sample
    from abduce.inference.scoring import score as score
    from abduce.inference.scoring import score_file as score_file
    from abduce.io.cases.reader import read_cases as read_cases
    from abduce.io.cases.writer import write_cases as write_cases
    from abduce.io.formats.arrays import build as build
    from abduce.learning.evaluation import evaluate as evaluate
    from abduce.learning.information import credible_interval as credible_interval
    from abduce.learning.outcome import LearningWarning as LearningWarning
    from abduce.learning.parameters import learn_parameters as learn_parameters
    from abduce.learning.structure import bootstrap as bootstrap
    from abduce.learning.structure import learn_structure as learn_structure
    from abduce.model.network import Network as Network
    from abduce.storage import load as load
    from abduce.storage import loads as loads
    from abduce.storage import save as save
    from abduce.support.errors import AbduceError as AbduceError
    from abduce.support.errors import ImpossibleEvidence as ImpossibleEvidence
    from abduce.support.errors import InvalidFile as InvalidFile
    from abduce.support.errors import TooLarge as TooLarge

_HOMES = {
    "AbduceError": "support.errors",
    "Consultation": "consult.consultation",
    "ImpossibleEvidence": "support.errors",
    "InvalidFile": "support.errors",
    "LearningWarning": "learning.outcome",
    "Network": "model.network",
    "TooLarge": "support.errors",
    "bootstrap": "learning.structure",
    "build": "io.formats.arrays",
    "credible_interval": "learning.information",
    "diff": "authoring.comparison",
    "evaluate": "learning.evaluation",
    "learn_parameters": "learning.parameters",
    "learn_structure": "learning.structure",
    "load": "storage",
    "loads": "storage",
    "read_cases": "io.cases.reader",
    "sample": "inference.sampling.forward",
    "save": "storage",
    "score": "inference.scoring",
    "score_file": "inference.scoring",
    "write_cases": "io.cases.writer",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "Classifier":  # Not in `__all__`, since `import *` must work without the extra.
        import_module("abduce.support.extras").require("sklearn", "sklearn", "abduce.Classifier")
        globals()[name] = value = import_module("abduce.consult.classifier").Classifier
        return value
    if name not in _HOMES:
        raise AttributeError(f"module 'abduce' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"abduce.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    from importlib.util import find_spec

    return __all__ + ["Classifier"] * bool(find_spec("sklearn"))
