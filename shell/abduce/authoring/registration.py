"""The language's entry in textX's registry, for `textx list-languages` and textX's generators."""

from textx import LanguageDesc

from abduce.io.language.grammar import metamodel

language = LanguageDesc(
    "abduce", "*.kb", "Bayesian-network knowledge bases, for abduce", metamodel=metamodel
)
