"""k-means with must-link and cannot-link constraints."""


class UnsatisfiableConstraints(ValueError):
    """No clustering obeys all the constraints."""
