profile: mini

# Any other top-level key overrides the profile, for example:
#   seeds: 0-7
#   pictures: {another-system: path/to/its/folder}
#   glyph: {strength: 0.2}
#   sweep: {mask.anchor_weight: [0.0, 0.5, 1.0]}
# docs/settings.md lists them all.

profiles:
  mini: &mini
    model: mini
    scenarios: data/mini.yaml
    methods: [flux, flux-text, flux-sgmi, flux-stacking, dual-stream]
    seeds: 0-1
    reader: {name: rapidocr}
    detector: {name: detr}

  # 48 scenarios, for differences that eight cannot show.
  mini-suite:
    <<: *mini
    scenarios: data/mini-suite.yaml
    methods: [flux, flux-text, flux-sgmi, flux-stacking, dual-stream,
              flux-sgmi-edit, flux-sgmi-pull, dual-stream-plus, layered]
    seeds: 0-3

  paper: &paper
    scenarios: data/paper.yaml
    methods: [sdxl, flux, larender-gligen, hidream, qwen-image, dual-stream, flux-text, flux-sgmi, flux-stacking]
    seeds: 0-7
    reader: {name: easyocr}
    detector: {name: grounding-dino}
    runtime: {device: cuda}
    published: true

  # 96 scenarios for real models. The reader and the font are those that have all of its scripts.
  suite:
    <<: *paper
    scenarios: data/suite.yaml
    methods: [sdxl, flux, larender-gligen, hidream, qwen-image, dual-stream, flux-sgmi-pull, dual-stream-plus, layered]
    seeds: 0-1
    reader: {name: rapidocr}
    glyph: {font: data/suite-font.otf}
    published: false

  # The choices that the paper leaves open, swept on scenarios that are never reported.
  paper-calibration:
    <<: *paper
    scenarios: data/paper-tuning.yaml
    methods: [dual-stream]
    seeds: 1000-1003
    published: false
    sweep: &open-choices
      - {glyph.mode: [input, latent], glyph.strength: [0.08, 0.16, 0.33, 0.66]}
      - {glyph.frequency: [0.125, 0.22], glyph.bandwidth: [0.55, 0.65]}
      - {glyph.filter: [log-gabor, none]}
      - {mask.anchor_weight: [0.0, 0.5, 1.0], mask.dilation: [0.03, 0.06, 0.12]}

  # What no publication settles for layered on FLUX.1-dev. All points of a seed share one base.
  layered-calibration:
    <<: *paper
    scenarios: data/paper-tuning.yaml
    methods: [layered]
    seeds: 1000-1003
    published: false
    sweep:
      - {layer.alone_until: [0.0, 0.2, 0.35], layer.pull: [0.0, 2.0, 5.0]}
      - {layer.steps: [12, 28], layer.refreshes: [3, 7]}
      - {layer.fresh_noise: [0.0, 0.6]}
      - {layer.size: [0.36, 0.48, 0.6], layer.reach: [0.6, 1.1]}

  # The same for Z-Image-Turbo, with the glyph prior, for which nothing is published either.
  z-image-calibration:
    <<: *paper
    model: Tongyi-MAI/Z-Image-Turbo
    scenarios: data/paper-tuning.yaml
    methods: [flux, layered]
    seeds: 1000-1003
    published: false
    sweep:
      - {glyph.mode: [input, latent], glyph.strength: [0.08, 0.16, 0.33, 0.66]}
      - {layer.alone_until: [0.0, 0.2, 0.35], layer.pull: [0.0, 2.0, 5.0]}
      - {layer.refreshes: [1, 2, 4]}

  mini-calibration:
    <<: *mini
    scenarios: data/mini-tuning.yaml
    methods: [dual-stream]
    seeds: 1000-1001
    sweep: *open-choices
