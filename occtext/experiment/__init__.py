"""Many pictures: from params.yaml to a plan, to a store of samples, to scores."""
