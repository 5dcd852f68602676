"""The statements that give a variable its numbers: a module for each, which ends in its `Kind`."""

from abduce.io.language.scope import Kind
from abduce.support.discovery import defined_in

KINDS = {keyword: each for each in defined_in(__name__, Kind) for keyword in each.keywords}
