"""Checkpoints and LoRAs in one file, as people keep them. Every tensor is applied, or the file is refused."""
