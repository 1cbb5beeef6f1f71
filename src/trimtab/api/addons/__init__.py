"""Cluster API's add-ons: ClusterResourceSet and HelmChartProxy, and the Clusters they select."""
