"""The steps and the wording of the notebook segments_that_pay."""
