"""The agent: read the kubelet and sysfs, build a snapshot, publish it and serve it."""
