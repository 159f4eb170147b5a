"""All that is particular to FLUX.1. `checkpoint` and `memory` import no torch; `backbone` is the loaded model."""
