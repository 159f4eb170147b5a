"""From prompts and noise to latents: `sampling` runs the methods on a `backbone`, which is built of `ops`."""
