"""The membership audit of a model that was trained elsewhere."""
