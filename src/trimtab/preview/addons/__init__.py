"""Cluster API's add-ons, as far as a repository shows what they would do."""
