"""Opens the MLflow models that were logged with store format 1. Their pickles name this very module and class.

They carry only local plugins, and so need the built-in forecasters that are installed, under their old names.
"""

import sys
from functools import cached_property
from importlib import import_module
from typing import Any

import pandas as pd
from mlflow.pyfunc.model import PythonModel

from coinbench.plugins import local_code
from coinbench.serve.saved_model import SavedModel

# Those pickles also name `coinbench.local_code`, and MLflow imports this module just before it needs that one.
sys.modules.setdefault("coinbench.local_code", local_code)

# A plugin may have imported public names from these.
_ENGINE = ("forecaster", "history", "features", "network", "adapters", "registry", "scorer", "errors", "settings")


class ForecastModel(PythonModel):
    sources: local_code.Sources
    packed: bytes

    @cached_property
    def saved(self) -> SavedModel:
        forecasters = import_module(f"{local_code.BUILT_INS}.format_1")
        moved = {f"coinbench.{name}": "from coinbench import *" for name in _ENGINE} | forecasters.MOVED
        stand_ins = {name: local_code.LocalFile(name, source.encode()) for name, source in moved.items()}
        return SavedModel({**stand_ins, **self.sources}, self.packed, forecasters.CLASSES)

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        return self.saved.predict(model_input)
