"""The steps and the wording of the notebook what_to_buy."""
