"""OpenVINO: its target file."""
