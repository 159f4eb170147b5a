"""The methods. `sampler` is section III of the paper."""
