"""Each check yields findings, and raises UnavailableError when it cannot continue."""
