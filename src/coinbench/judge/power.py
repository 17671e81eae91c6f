"""The smallest true gain that each test finds four times in five. It depends on the board, and on no forecast."""

from dataclasses import dataclass
from statistics import NormalDist

from coinbench.backtest.placebo import PLACEBOS
from coinbench.judge.columns import LEVEL

POWER = 0.8
# A model that has to learn an effect from noisy returns picks up only part of it, and more of a larger one.
COST_OF_LEARNING_A_SMALL_GAIN, COST_OF_LEARNING_A_LARGE_GAIN = 1.3, 1.15


@dataclass(frozen=True)
class Power:
    """A true gain of g gives a test's statistic the mean sqrt(g * targets / cost)."""

    cost: float
    sides: int

    def detectable_gain(self, targets: int, step: int, comparisons: int) -> float:
        needed = NormalDist().inv_cdf(1 - LEVEL / self.sides / comparisons) + NormalDist().inv_cdf(POWER)
        # Overlapping targets are that many times less evidence.
        explained_to_unexplained = 2 * self.cost * needed**2 / (targets / step)
        return float(1 - (1 + explained_to_unexplained) ** -0.5)


ACCURACY = Power(2 * COST_OF_LEARNING_A_LARGE_GAIN, sides=2)
# These two do not charge a forecast for its own variance, which doubles their statistic.
SIGNAL = Power(0.5 * COST_OF_LEARNING_A_SMALL_GAIN, sides=1)
PLACEBO = Power(0.5 * COST_OF_LEARNING_A_SMALL_GAIN * (1 + 1 / PLACEBOS), sides=1)
