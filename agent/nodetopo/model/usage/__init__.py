"""What pods and nodes really use, as the kubelet measures it."""
