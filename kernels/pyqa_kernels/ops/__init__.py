"""The ops on PyTorch tensors. Each has a folder, whose `reference.py` says what it computes."""
