"""Writes the reference pages and the OpenAPI document from the code: `make docs`."""
