"""Where the forecasters' modules and attributes were in store format 1, for the models that were logged then."""

from typing import Any

import numpy as np

from coinbench_forecasters.coincast import model

_HERE = "coinbench_forecasters"
_MODULES = {
    "rivals": ["theta", "boosting", "tide"],
    "pretrained": ["chronos"],
    "calibration": ["coincast.error_quantiles"],
    "bands": ["emd.bands"],
}
MOVED = {f"{_HERE}.{old}": "".join(f"from {_HERE}.{name} import *\n" for name in new) for old, new in _MODULES.items()}
"""By its old name, the source of a module that stands in for it."""
_ATTRIBUTES = {"mood_weights": "drift_weights", "clue_weights": "volatility_weights"}
_ATTRIBUTES |= {"buzz_weights": "sentiment_surprise_weights", "lean_weights": "median_shift_weights"}
CLASSES = {(f"{_HERE}.coincast", "StepModel"): (__name__, "StepModel")}


class StepModel(model.StepModel):
    """Its weights were fixed by `fit`, and one shift served all the levels."""

    volatility_weights: np.ndarray
    median_shift_weights: np.ndarray

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({_ATTRIBUTES.get(name, name): value for name, value in state.items()})

    def expected_log_size(self, inputs: model.Inputs) -> np.ndarray:
        return np.asarray(inputs.volatility_features[:, : len(self.volatility_weights)] @ self.volatility_weights)

    def scaled_quantiles(
        self, inputs: model.Inputs, errors: np.ndarray, origins: np.ndarray, levels: np.ndarray
    ) -> np.ndarray:
        last, _, last_few, *_ = inputs.volatility.latest_moves().T
        shift = np.column_stack([last, np.append(0, last[:-1]), last_few]) @ self.median_shift_weights
        return np.asarray(shift[origins, None] + self.error_quantiles(errors - shift, origins, levels))
