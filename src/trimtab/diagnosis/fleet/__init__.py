"""Clusters against add-ons, as a pure function of a management cluster's objects."""
