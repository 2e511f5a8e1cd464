"""Clustering for the payoff of the decisions that it supports."""
