"""Each check yields findings, and raises UnavailableError where it can go no further."""
