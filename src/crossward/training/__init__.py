"""The coordinator's side of training: preprocessing, tuning and the rounds."""
