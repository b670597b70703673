"""Whether one pod would run on one node: the API server's, the scheduler's and the kubelet's checks."""
