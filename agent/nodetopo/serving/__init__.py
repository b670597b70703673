"""What the HTTP servers share. The agent imports only the modules that need no aiohttp."""
