"""What the extender does for a pod that fits nowhere."""
