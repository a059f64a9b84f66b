"""OpenVINO: its target file and its quirks."""
