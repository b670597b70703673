"""Out-of-date DaemonSet pods, and the groups that their nodes are replaced in."""
