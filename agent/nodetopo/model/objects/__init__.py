"""The API server's objects, reduced to the fields in use."""
