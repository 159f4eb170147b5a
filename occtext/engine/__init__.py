"""Section III of the paper on the weights of a stock FLUX: tensors in, tensors out. Start at `sampler`."""
