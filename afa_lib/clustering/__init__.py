"""Clusterers for tables with gaps. They know nothing of prices or payoffs."""

# Here and not beside the kernels, so that `afa` can watch for it without loading numba.
COMPILING = "afa_lib is compiling its kernels; later runs load them from a cache."
