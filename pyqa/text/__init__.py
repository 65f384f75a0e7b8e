"""From text to words, windows and batches, in NumPy."""
