"""The model folder: its configuration, weights, vocabulary and plan."""
