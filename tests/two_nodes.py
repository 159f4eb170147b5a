"""Holds up a Ray cluster of two nodes on loopback, each with one pretended GPU. Its HOME must be a `ray_home`."""

import os
import signal

from ray.cluster_utils import Cluster

cluster, shape = Cluster(), {"num_cpus": 1, "num_gpus": 1, "object_store_memory": 10**8}
os.environ["NODE_NAME"] = "large"
cluster.add_node(**shape, include_dashboard=False)
os.environ["NODE_NAME"] = "small"
(raylet,) = cluster.add_node(**shape).all_processes["raylet"]
print("ready", cluster.address, raylet.process.pid)
signal.pause()
