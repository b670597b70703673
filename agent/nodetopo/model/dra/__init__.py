"""Devices under Dynamic Resource Allocation (resource.k8s.io/v1), which the scheduler allocates and nothing aligns."""
