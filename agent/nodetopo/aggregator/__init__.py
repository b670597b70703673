"""The aggregator: the cluster's state as metrics, JSON and a web page."""
