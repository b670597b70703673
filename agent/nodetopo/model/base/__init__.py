"""Values and notations that know nothing of pods or nodes."""
