"""From the kubelet's socket and files to an inventory."""
