"""Tables and pages for a terminal."""
