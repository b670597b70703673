"""What the two HTTP servers share: options, TLS and access checks."""
