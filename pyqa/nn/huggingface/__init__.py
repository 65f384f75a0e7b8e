"""Hugging Face checkpoints as pyqa's readers."""
