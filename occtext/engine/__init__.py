"""From prompts and noise to latents: `sampling` runs the methods on the `flux1` backbone, which is built of `ops`."""
