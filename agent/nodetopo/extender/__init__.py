"""The stock kube-scheduler's extender: it lets through only what the kubelet will admit."""
