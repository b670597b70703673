"""The workloads in the files that people write."""
