"""What a study adds beside comparing the schemes."""
