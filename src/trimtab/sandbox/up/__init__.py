"""`trimtab up`: a control plane, the engine and the simulated pods, in one process."""
