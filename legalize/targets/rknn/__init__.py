"""RKNN: its target file."""
