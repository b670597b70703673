"""Builds an inventory from the kubelet's podresources socket and checkpoint files."""
