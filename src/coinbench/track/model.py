"""Logs a fitted model to MLflow as a pyfunc."""

import getpass
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cloudpickle
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.pyfunc import save_model
from mlflow.pyfunc.model import PythonModel
from mlflow.types import ColSpec, Schema

from coinbench import local_code, provenance, settings
from coinbench.console import quietly
from coinbench.errors import InputError
from coinbench.evaluate import CellResult
from coinbench.fitted_model import FittedModel
from coinbench.metrics import QUANTILE_COLUMNS
from coinbench.store.folder import Store
from coinbench.track.connection import connect, experiment_id

MODELS_EXPERIMENT = "coinbench models"


class ForecastModel(PythonModel):
    """Carries the local plugins' source with it, so that it loads in any folder."""

    def __init__(self, model: FittedModel) -> None:
        self.sources, self.packed = dict(local_code.current()), cloudpickle.dumps(model)

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        with local_code.borrowed(self.sources):
            forecasts = cloudpickle.loads(self.packed).predict(model_input)
        return forecasts.assign(time=forecasts["time"].dt.tz_localize(None))


def log_model(
    store: Store, model: FittedModel, inputs: pd.DataFrame, cell: CellResult, verdict: str, register: str | None
) -> str:
    signature = ModelSignature(
        Schema(
            [ColSpec("datetime", "time"), *(ColSpec("double", c, required=_is_needed(c)) for c in inputs.columns[1:])]
        ),
        Schema(
            [
                ColSpec("datetime", "time"),
                ColSpec("long", "horizon"),
                *(ColSpec("double", c) for c in ["forecast", *QUANTILE_COLUMNS]),
            ]
        ),
    )
    libraries = {
        name: found for name, found in provenance.installation().items() if name not in ("python", "coinbench")
    }
    requirements = [f"{name}=={found}" for name, found in (libraries | {"mlflow": version("mlflow")}).items()]
    tags = {"dataset": cell.dataset, "forecaster": cell.forecaster, "sentiment": cell.sentiment, "verdict": verdict}
    tags |= {
        "last_bar": inputs["time"].iloc[-1].isoformat(),
        "code_version": provenance.code_version(),
        "mlflow.user": getpass.getuser(),
    }
    try:
        with tempfile.TemporaryDirectory() as folder, store.writing():
            with quietly():
                save_model(
                    Path(folder) / "model",
                    python_model=ForecastModel(model),
                    signature=signature,
                    pip_requirements=requirements,
                )
            client = connect(store)
            name = f"{cell.dataset} {cell.forecaster} {cell.sentiment}"
            run = client.create_run(experiment_id(client, store, MODELS_EXPERIMENT), None, tags, name).info
            client.log_artifacts(run.run_id, folder)
            client.set_terminated(run.run_id)
            if register is None:
                return (
                    f"{run.artifact_uri}/model" if run.artifact_uri.startswith("file:") else f"runs:/{run.run_id}/model"
                )
            try:
                client.create_registered_model(register)
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":
                    raise
            registered = client.create_model_version(
                register, f"{run.artifact_uri}/model", run.run_id, description=verdict
            )
            return f"models:/{register}/{registered.version}"
    except MlflowException as error:
        raise InputError(f"MLflow did not take the model: {settings.without_credentials(error.message)}") from None


def _is_needed(column: str) -> bool:
    return column not in ("open", "high", "low", "volume")
