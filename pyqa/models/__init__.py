"""The networks. Each turns a `Batch` into `Logits`."""
