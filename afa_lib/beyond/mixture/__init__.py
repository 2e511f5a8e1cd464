"""`MaskedMixture`, the default clusterer: a mixture model for tables with gaps."""
