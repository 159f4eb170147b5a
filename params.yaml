profile: mini

# Any other top-level key overrides the profile, for example:
#   seeds: 0-7
#   glyph: {strength: 0.2}
#   sweep: {mask.anchor_weight: [0.0, 0.5, 1.0]}
# docs/settings.md lists them all.

profiles:
  mini:
    model: mini
    scenarios: data/mini.yaml
    methods: [flux, flux-text, flux-sgmi, flux-stacking, dual-stream]
    seeds: 0-1
    reader: {name: rapidocr}
    detector: {name: detr}

  paper:
    scenarios: data/paper.yaml
    methods: [sdxl, flux, larender-gligen, hidream, qwen-image, dual-stream, flux-text, flux-sgmi, flux-stacking]
    seeds: 0-7
    reader: {name: easyocr}
    detector: {name: grounding-dino}
    runtime: {device: cuda}
    published: true
