"""Files and data frames in, records out. Row-level code."""
