"""What any backbone computes with: attention, kernels, CUDA graphs, offloading and the device."""
