"""Our own methods, which go beyond the papers. The papers' code imports nothing from here."""
