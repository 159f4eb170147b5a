"""One picture at a time, from a request to a PNG. No orchestration is imported."""
