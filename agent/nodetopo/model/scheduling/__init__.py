"""Whether the pods of a manifest would run on each node, and if not, why."""
