"""`nodetopo demo`: the real agents and aggregator, on simulated kubelets and an API server in memory."""
