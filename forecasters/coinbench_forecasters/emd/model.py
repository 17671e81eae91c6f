from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal, cast

import numpy as np
from pydantic import Field, PositiveInt

from coinbench import History, register
from coinbench_forecasters.emd.band_cache import trailing_bands
from coinbench_forecasters.emd.bands import BANDS, BandWindows, frequency_bands
from coinbench_forecasters.recurrent import Recurrent

if TYPE_CHECKING:
    from torch import nn


@register("emd-lstm")
class EmdLstm(Recurrent):
    """One LSTM for each frequency band of the close, summed (Arslan 2025)."""

    hidden: PositiveInt = 16
    span: Annotated[int, Field(ge=16)] = 128
    """How many trailing bars are decomposed at each origin."""
    training: Literal["together", "separate"] = "together"
    """`separate` is the paper's way: each LSTM learns its own band, and their errors do not cancel."""
    decompose: Literal["trailing", "whole"] = "trailing"
    """`whole` is the paper's way: all the history at once, which is look-ahead."""

    def build(self, inputs: int, horizon: int) -> "nn.Module":
        from coinbench_forecasters.layers import PerBand

        networks = [self.assemble("LSTM", inputs, horizon) for _ in range(BANDS)]
        return PerBand(networks, summed=self.training == "together")

    def inputs(self, history: History, first: int, stop: int) -> np.ndarray:
        """Shaped (origin, band, window, inputs): each band stands in for the close, beside the sentiment."""
        bands = self.latest_bands(history, first, stop)
        closes = bands[..., 1:] if self.target == "price" else np.diff(bands)
        return cast(np.ndarray, BandWindows(closes.astype(np.float32), super().inputs(history, first, stop)))

    def targets(self, history: History, horizon: int) -> np.ndarray:
        targets = super().targets(history, horizon)
        if self.training == "together":
            return targets
        edges = self.latest_bands(history, 0, len(history))[..., -1]
        padded = np.pad(edges, ((0, horizon), (0, 0)), constant_values=np.nan)
        later = np.stack([padded[step : step + len(edges)] for step in range(1, horizon + 1)], axis=-1)
        if self.target == "return":
            later = (later - edges[..., None]) * self.features.return_scale / self.return_scales(horizon)
        return np.where(np.isnan(targets)[:, None], np.nan, later)

    def closes(self, history: History, origins: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        return super().closes(history, origins, outputs if self.training == "together" else outputs.sum(axis=1))

    def latest_bands(self, history: History, first: int, stop: int) -> np.ndarray:
        """For each origin, the last `window + 1` values of each band, in the network's units."""
        close = history.bars["close"].to_numpy()
        if self.target == "price":
            series, shift, scale = close, self.features.centre[0], self.features.spread[0]
        else:
            series, shift, scale = np.log(close / close[0]), 0.0, self.features.return_scale

        span, length, ends = max(self.span, self.window + 1), self.window + 1, range(first + 1, stop + 1)
        if self.decompose == "whole":
            whole = frequency_bands(series)
            decomposed: Iterator[tuple[int, np.ndarray]] = ((end, whole[:, :end]) for end in ends)
        else:
            decomposed = trailing_bands(series, span, ends)
        latest = np.empty((len(ends), BANDS, length))
        for end, bands in decomposed:
            stretch = series if self.decompose == "whole" else series[max(0, end - span) : end]
            own = bands.take(np.arange(bands.shape[1] - length, bands.shape[1]), axis=1, mode="clip")
            latest[end - ends[0]] = (own + np.array([[0], [0], [stretch.mean() - shift]])) / scale
        return latest
