"""Rollouts, AnalysisRuns and Experiments. `plan` decides, and the rest reads and writes."""
