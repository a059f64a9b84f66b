"""Private: putting a run's outcome into words, pictures and files."""
