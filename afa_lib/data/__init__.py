"""The data sets, and the reading, encoding and writing of tables."""
