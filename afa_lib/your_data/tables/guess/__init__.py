"""Every heuristic about a user's file.

`dialect` guesses its alphabet, separator and sheet, `extent` where its table lies, and `recipes` what each
column holds. `labelled` and `typed_numbers` serve files of prices, payoffs and answers, and `skip_rules`
finds the questions that a survey skips. The other modules are steps of these.
"""
