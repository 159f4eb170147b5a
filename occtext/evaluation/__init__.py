"""Judges say what they see; metrics, statistics and reports are computed from that, without any model."""
