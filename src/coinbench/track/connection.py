"""Which MLflow a store uses, and a suite's experiment in it."""

import os
from pathlib import Path
from urllib.parse import quote

from mlflow import MlflowClient

from coinbench.errors import InputError


def tracking_uri(store: Path) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{quote((store / 'mlflow.db').as_posix(), safe='/:')}"


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def artifact_root(store: Path) -> str:
    return (store / "artifacts").as_uri()


def experiment_id(client: MlflowClient, store: Path, suite: str) -> str:
    name = f"coinbench/{suite}"
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        location = None if is_server(tracking_uri(store)) else artifact_root(store)
        # Without the tag, the experiment opens on MLflow's page for language models.
        return client.create_experiment(name, location, {"mlflow.experimentKind": "custom_model_development"})
    if experiment.lifecycle_stage != "active":
        raise InputError(
            f"the MLflow experiment {name!r} is deleted; restore it, or remove it for good with `mlflow gc`"
        )
    return str(experiment.experiment_id)
