"""One model on its way through the core: its settings, its files and the checks on its result."""
