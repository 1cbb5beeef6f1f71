"""From the state of objects to the root cause of what is not Ready."""
