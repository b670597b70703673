"""What pods request, by node and namespace."""
