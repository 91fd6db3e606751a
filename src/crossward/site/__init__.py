"""All that touches rows: splits, inputs, the stack trainer and local statistics."""
