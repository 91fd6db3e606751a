"""Times each feature of Crossward, and how a study grows with its data."""
