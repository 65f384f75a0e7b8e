"""Labelled questions: file formats, label repair and checks."""
