"""Hugging Face models as pyqa's readers."""
