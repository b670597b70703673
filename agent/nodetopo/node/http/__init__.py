"""The agent's HTTP server: probes, metrics and the report."""
