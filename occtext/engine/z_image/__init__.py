"""Z-Image, as a backbone."""
