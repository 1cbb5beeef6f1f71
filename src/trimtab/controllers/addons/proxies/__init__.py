"""HelmChartProxy makes a HelmReleaseProxy for each Cluster, and that one keeps a Helm release."""
