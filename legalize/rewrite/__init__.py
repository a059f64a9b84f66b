"""Private: rules, passes and the pass manager. Nothing here knows a particular rule or backend."""
