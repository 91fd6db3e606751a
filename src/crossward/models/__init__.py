"""Architectures, tasks and the optimiser. They hold no rows."""
