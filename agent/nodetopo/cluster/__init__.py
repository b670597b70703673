"""What both the aggregator and the extender know of the cluster: its watches, its agents' reports and the snapshot."""
