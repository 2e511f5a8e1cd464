"""Which missing values to buy, and which clustering pays: a companion to two papers."""

import lazy_loader

# The public names stand in __init__.pyi, where type checkers read them too. Each loads on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
