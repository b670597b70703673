"""Real usage across the cluster."""
