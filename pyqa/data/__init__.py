"""From files to examples, tokens, windows and batches."""
