"""From a model's logits to ranked answers, without PyTorch."""
