"""Reading and writing the files that people keep their tables in. Nothing here knows of clusters."""
