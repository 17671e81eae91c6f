"""Empirical mode decomposition of a stretch of prices into three frequency bands."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

BANDS = 3
COMPONENTS = 2 * BANDS
CACHED_STRETCHES = 2**13


@dataclass(frozen=True, eq=False)
class BandWindows:
    """Stands for an array of (origin, band, window, inputs), and puts only a batch of it together at a time."""

    closes: np.ndarray
    """By origin, band and place in the window. Each origin has its own decomposition, so these cannot be a view."""
    windows: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.closes.shape, self.windows.shape[-1]

    def __getitem__(self, origins: np.ndarray) -> np.ndarray:
        inputs = np.stack([self.windows[origins]] * BANDS, axis=1, dtype=np.float32)
        inputs[..., 0] = self.closes[origins]
        return inputs


def frequency_bands(series: np.ndarray) -> np.ndarray:
    """The high, middle and low band, as rows that add up to the series less its mean. Read-only."""
    return _decompose(np.asarray(series, dtype=np.float64).tobytes())


# Keyed by the prices themselves, so other prices never get these bands.
@lru_cache(maxsize=CACHED_STRETCHES)
def _decompose(content: bytes) -> np.ndarray:
    from PyEMD import EMD

    series = np.frombuffer(content)
    components = np.zeros((COMPONENTS, len(series)))
    if np.ptp(series) > 0:
        # PyEMD's thresholds are absolute, so it gets a standardised series.
        sifter = EMD()
        with np.errstate(divide="ignore", invalid="ignore"):
            sifter.emd((series - series.mean()) / series.std(), max_imf=COMPONENTS - 1)
        modes, residue = sifter.get_imfs_and_residue()
        # The number of modes varies, so the residue has the last slot to itself.
        components[: len(modes)], components[-1] = modes, residue
    bands: np.ndarray = components.reshape(BANDS, 2, -1).sum(axis=1) * series.std()
    bands.flags.writeable = False
    return bands
