"""Mirrors the store into MLflow, and serves its UI.

In: `Results`. Out: one current MLflow run for each row, saved views, and links to them.
It may import show and the steps before it. `model`, which opens old logged models, also imports serve.
"""

import os

# Read when MLflow is imported, which only this package does.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
# MLflow's own retries take minutes. Here a server that is down only pauses the logging.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", "1")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "30")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
