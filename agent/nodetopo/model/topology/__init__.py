"""A node's zones, who holds what in them, and the documents that publish both."""
