"""What the stored forecasts show: metrics, tests and verdicts."""
