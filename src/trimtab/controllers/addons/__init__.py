"""Cluster API's add-ons.

Whatever talks to a workload cluster has a pass of its own for that cluster, so that one which
hangs holds up no other. The passes of the add-ons themselves only read the management cluster.
"""
