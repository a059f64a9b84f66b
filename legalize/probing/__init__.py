"""Learning a backend's target file from how it runs small models."""
