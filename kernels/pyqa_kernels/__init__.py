"""Fast ops for reading comprehension. Tensors are batch first, with one length per row."""
