"""The most cells that a file may have."""

from afa_lib.preprocessing import MAX_CELLS


def check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise ValueError(f"it has more than the limit of {MAX_CELLS:,} cells. Take a sample.")
