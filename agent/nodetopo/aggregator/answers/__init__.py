"""Builds the JSON documents from a view of the cluster's state."""
