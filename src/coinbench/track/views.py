"""Saved table views, so that a link opens straight onto a dataset's ranked runs."""

import json
import time

from mlflow import MlflowClient

from coinbench import settings
from coinbench.config import Config, read_toml, validate
from coinbench.store import RunRecord


class View(Config):
    order_by: str
    ascending: bool
    columns: list[str]


class Views(Config):
    leaderboard: View


def save_views(client: MlflowClient, experiment: str, record: RunRecord) -> dict[str, str]:
    """Points each dataset's view at this run's cells, and returns the views' paths in the UI."""
    path = settings.named_files("mlflow")["views"]
    view = validate(Views, read_toml(path), path).leaderboard
    now, paths = int(time.time() * 1000), {}
    for dataset in record.datasets:
        board = record.board(dataset)
        # This format is private to MLflow's UI, so a browser test guards it. The filter holds no user's text.
        state = {
            "searchFilter": f"tags.suite_run = '{record.id}' and tags.board = '{board}'",
            "orderByKey": view.order_by,
            "orderByAsc": view.ascending,
            "selectedColumns": view.columns,
            "runsHiddenMode": "SHOW_ALL",
        }
        saved = {"name": dataset, "createdAt": now, "updatedAt": now, "state": json.dumps(state)}
        client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{board}", json.dumps(saved))
        paths[dataset] = f"/#/experiments/{experiment}/runs?workflowType=machine_learning&viewStateShareKey={board}"
    return paths
