"""Judges say what they see in a picture; its scores are computed from that, without any model."""
