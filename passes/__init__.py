"""Private: the rules, one family a file. `legalize/pipeline.py` puts their passes in order."""
