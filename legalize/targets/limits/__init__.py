"""The named limits that target files refer to, one family a file. Every module here is imported."""
