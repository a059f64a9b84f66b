"""Private: sample inputs, comparison and verdicts."""
