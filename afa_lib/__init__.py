"""Which missing values to buy, and which clustering pays: a companion to two papers."""
