"""The objects besides nodes and pods that decide whether a pod is created and where it can run."""
