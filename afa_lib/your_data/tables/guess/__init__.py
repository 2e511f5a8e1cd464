"""Every heuristic about how a user's file is written.

`dialect` guesses its alphabet, separator and sheet, `extent` where its table lies, and `recipes` what each
column holds. `labelled` and `typed_numbers` serve files of prices, payoffs and answers, `dates` reads a
log's dates, and `skip_rules` finds the questions that a survey skips.
The other modules are steps of these.
"""
