"""Speed and memory at full size, with random weights, against the paper read literally."""
