"""Clusterers for tables with gaps. They know nothing of prices or payoffs."""
