"""Exact, current NUMA topology and resource accounting for Kubernetes. No module here is a public interface."""

__version__ = "0.3.0"
