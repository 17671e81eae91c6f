"""Results on disk: the source of truth, from which scores, reports and MLflow runs derive."""
