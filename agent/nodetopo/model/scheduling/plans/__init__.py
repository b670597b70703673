"""What to move so that a pod fits, and what a drain or another kubelet policy would do. A plan changes nothing."""
