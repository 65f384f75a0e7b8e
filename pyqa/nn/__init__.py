"""The networks in PyTorch, and the ways to record or run them."""
