"""What the agent reads on its node: the kubelet, sysfs and files."""
