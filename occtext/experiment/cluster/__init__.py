"""Spreading an experiment's work over Ray actors. `shards` and `worker` also run without Ray."""
