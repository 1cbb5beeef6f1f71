"""What a Rollout does next, as pure functions of one `Situation`."""
