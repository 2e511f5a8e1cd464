"""`UtilityClustering`: segments with an action each, learnt from payoffs or from a log."""
