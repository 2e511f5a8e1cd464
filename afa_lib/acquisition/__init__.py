"""Deciding which missing values to buy: the ask/tell loop, its policies and simulated runs."""
