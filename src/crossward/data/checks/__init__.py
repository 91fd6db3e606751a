"""Checks before training. They read the records, and change no value."""
