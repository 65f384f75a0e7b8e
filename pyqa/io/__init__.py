"""Reading and writing files: bytes to text, JSON, atomic outputs and downloads."""
