"""How kernels are compiled, and the functions of one number that they share.

The C library's tanh and exp take one number at a time. These are plain arithmetic, so a loop over them is vectorised.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy import float32

Function = TypeVar("Function", bound=Callable[..., Any])

ZERO, HALF, ONE = float32(0), float32(0.5), float32(1)
# Sums may be reordered, but NaN and infinity keep their meaning, so that a fit that diverges still says so.
_LIBERTIES = {"contract", "reassoc", "nsz"}

# Minimax coefficients, highest power first: tanh as a ratio in x squared, and 2 to the power of a fraction.
_TANH_ABOVE = tuple(map(float32, [
    -2.76076847742355e-16, 2.00018790482477e-13, -8.60467152213735e-11, 5.12229709037114e-08,
    1.48572235717979e-05, 6.37261928875436e-04, 4.89352455891786e-03,
]))  # fmt: skip
_TANH_BELOW = tuple(
    map(float32, [1.19825839466702e-06, 1.18534705686654e-04, 2.268434632439e-03, 4.89352518554385e-03])
)
_TANH_IS_ONE = float32(7.9)
_EXP2 = tuple(map(float32, [1.327647e-03, 9.675541e-03, 5.550713e-02, 2.402212e-01, 6.931470e-01, 1.0000001]))
# Far enough from the smallest float that no later product is subnormal, which is slow.
_EXP2_IS_ZERO = float32(-60)


def kernel(function: Function) -> Function:
    """Compiled at its first call, and kept on disk until the file that defines it changes."""
    compiled = numba.njit(function, error_model="numpy", fastmath=_LIBERTIES)
    # With no folder to write to, each process compiles for itself.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    return cast(Function, numba.njit(function, forceinline=True, error_model="numpy", fastmath=_LIBERTIES))


@inlined
def tanh(x: float32) -> float32:
    x = _TANH_IS_ONE if x > _TANH_IS_ONE else x
    x = -_TANH_IS_ONE if x < -_TANH_IS_ONE else x
    return x * _polynomial(_TANH_ABOVE, x * x) / _polynomial(_TANH_BELOW, x * x)


@inlined
def sigmoid(x: float32) -> float32:
    return HALF + HALF * tanh(HALF * x)


@inlined
def exp2(x: float32) -> float32:
    """For x up to 127. The whole part of x goes straight into the float's exponent bits."""
    x = _EXP2_IS_ZERO if x < _EXP2_IS_ZERO else x
    whole = np.floor(x + HALF)
    return _polynomial(_EXP2, x - whole) * np.int32((np.int32(whole) + 127) << 23).view(float32)


@inlined
def _polynomial(coefficients: tuple[float32, ...], x: float32) -> float32:
    total = coefficients[0]
    for power in range(1, len(coefficients)):
        total = total * x + coefficients[power]
    return total
