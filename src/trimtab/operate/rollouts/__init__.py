"""What an operator sees of a Rollout, and does to it."""
