"""Mirrors stored results into MLflow, and serves its UI."""

import os

# Read when MLflow is imported, which only this package does.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
