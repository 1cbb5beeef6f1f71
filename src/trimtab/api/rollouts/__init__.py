"""Argo Rollouts' API: its models, and the pure rules that controllers and commands share."""
