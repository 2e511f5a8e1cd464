"""What the notebooks call: published figures, experiments, claims, plots and the runner."""
