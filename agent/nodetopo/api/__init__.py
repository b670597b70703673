"""The JSON documents that the programs exchange, and the names that they find each other by."""
