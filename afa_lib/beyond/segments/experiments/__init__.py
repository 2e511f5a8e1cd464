"""Logs of experiments: their payoffs, their propensities and the checks of both."""
