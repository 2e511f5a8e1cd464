"""A campaign: its account, its lists, and the booking of their answers."""
