"""What "multiply" and "add" mean. One contraction routine runs on all of these."""

from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Product = Callable[[Array, Array, Array], object]
"""Writes the matrix product of [batch, m, k] and [batch, k, n] into [batch, m, n]."""

Answer = TypeVar("Answer")

_FEW_TERMS, _BLOCK = 1024, 2**18
_SAFE = 1e-280


class Arithmetic(NamedTuple):
    times: np.ufunc
    plus: np.ufunc
    zero: Any
    one: Any
    product: Product
    batch_last_product: Product
    """For many tiny matrices, which lie in memory with the batch axis innermost."""
    lift: Callable[[Array], Array]
    """From plain probabilities."""
    lift_logs: Callable[[Array], Array]
    dtype: type = float


def trapping(work: Callable[[], Answer], **traps: Any) -> Answer:
    """Runs under `np.errstate(**traps)`, in a context of its own.

    Ctrl-C at the edge of a bare `with` block would leave the traps set for the whole program.
    """

    def run() -> Answer:
        with np.errstate(**traps):
            return work()

    return copy_context().run(run)


_quiet_log = np.errstate(divide="ignore")(np.log)


def logarithm(values: Array) -> Array:
    return np.asarray(copy_context().run(_quiet_log, values))


def _einsum(left: Array, right: Array, out: Array) -> None:
    np.einsum("bmk,bkn->bmn", left, right, out=out)


def _in_blocks(add: np.ufunc, left: Array, right: Array, out: Array) -> None:
    """The product of logarithms under any addition, a bounded number of terms at a time."""
    width = max(1, _BLOCK // out.size)
    for start in range(0, left.shape[2], width):
        terms = left[:, :, start : start + width, None] + right[:, None, start : start + width]
        if start:
            add(out, add.reduce(terms, axis=2), out)
        else:
            add.reduce(terms, axis=2, out=out)


def _log_product(left: Array, right: Array, out: Array) -> None:
    """Rescales each line and uses BLAS; then redoes, term by term, whatever that lost."""
    if out.size * left.shape[2] <= _FEW_TERMS:
        _in_blocks(np.logaddexp, left, right, out)
        return
    left_scale = left.max(axis=2, keepdims=True, initial=-1e300)
    right_scale = right.max(axis=1, keepdims=True, initial=-1e300)

    def rescaled() -> None:
        np.matmul(np.exp(left - left_scale), np.exp(right - right_scale), out)
        lost = out < _SAFE
        np.log(out, out)
        np.add(out, left_scale, out)
        np.add(out, right_scale, out)
        if lost.any():
            lost &= np.isfinite(left).astype("f4") @ np.isfinite(right).astype("f4") > 0
            places = np.argwhere(lost)
            for block in np.array_split(places, 1 + len(places) * left.shape[2] // _BLOCK):
                batch, row, column = block.T
                terms = left[batch, row] + right[batch, :, column]
                out[batch, row, column] = np.logaddexp.reduce(terms, axis=1)

    trapping(rescaled, under="ignore", divide="ignore")


_max_product = partial(_in_blocks, np.maximum)

PLAIN = Arithmetic(np.multiply, np.add, 0.0, 1.0, np.matmul, _einsum, np.asarray, np.exp)
LOGARITHMS = Arithmetic(
    np.add, np.logaddexp, -np.inf, 0.0, _log_product, _log_product, logarithm, np.asarray
)
MAXIMA = LOGARITHMS._replace(plus=np.maximum, product=_max_product, batch_last_product=_max_product)
"""Max-product, in logarithms. A leaf plus its gradient is then its max-marginal."""
OBJECTS = PLAIN._replace(zero=0, one=1, batch_last_product=np.matmul, dtype=object)
"""Anything that Python can add and multiply, such as polynomials."""


def plain_values(logs: Array) -> Array:
    """Back from logarithms, keeping the tiny apart from the impossible and the huge finite."""
    return np.where(logs > -np.inf, np.exp(np.clip(logs, -700, 700)), 0)
