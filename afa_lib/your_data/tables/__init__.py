"""From a file to a table, in three steps that `reading` runs.

1. `cells` and `frames` turn a file of any format into columns of cells.
2. `guess` settles whatever the file leaves open, and writes it into a `Recipe`.
3. `parsing` follows the recipe, and refuses each cell that does not.
"""
