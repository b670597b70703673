"""The API server: credentials, requests, and one list-and-watch. Nothing else talks to it."""
