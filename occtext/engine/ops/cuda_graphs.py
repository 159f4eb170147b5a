"""Blocks as CUDA graphs. Python takes longer to launch a small picture's kernels than the GPU takes to run them."""

from collections.abc import Callable, Collection, Hashable

import torch


class CudaGraphs:
    """A graph is bound to its addresses, so its inputs and weights must stay where they are."""

    def __init__(self, device: torch.device) -> None:
        self.stream = torch.cuda.Stream(device)
        self.graphs: dict[tuple[int, Hashable], torch.cuda.CUDAGraph] = {}

    def keep_only(self, layers: Collection[int]) -> None:
        self.graphs = {key: graph for key, graph in self.graphs.items() if key[0] in layers}
        torch.cuda.empty_cache()  # which the allocator may not do while a graph is recorded

    def run(self, layer: int, variant: Hashable, work: Callable[[], None]) -> None:
        key = (layer, variant)
        if key in self.graphs:
            self.graphs[key].replay()
            return
        work()  # recording runs nothing, and cannot load a kernel
        graph = torch.cuda.CUDAGraph()
        pool = next((other.pool() for other in self.graphs.values()), None)
        with torch.cuda.stream(self.stream):  # `torch.cuda.graph` would empty the cache for each block
            graph.capture_begin(pool, capture_error_mode="thread_local")
            try:
                work()
            finally:
                graph.capture_end()
        self.graphs[key] = graph
