"""`occtext studio`: a page on loopback, over one `Renderer`."""
