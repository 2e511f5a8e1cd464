"""Every heuristic of the reader.

`dialect` guesses a file's alphabet, separator and sheet, `extent` where its table lies, and `recipes` what
each column holds. The other modules are their steps.
"""
