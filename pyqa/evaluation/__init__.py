"""Answering labelled examples, and scoring the answers."""
