# Chosen on data/mini-tuning.yaml; the layer's on its words and two short ones, with every occluder on every colour.
settings:
  precision: fp32
  size: [256, 256]
  text_tokens: 32
  guidance: 1.5
  sites: [1, 3, 4]
  mask:
    text_layers: [3, 4, 6]
    object_layers: [3, 4, 7, 8]
    object_direction: image-to-text
    band_blur: 0.06
    threshold: 0.4
    min_area: 0.01
    dilation: 0.06
  layer:
    size: 0.5
    alone_until: 0  # it never saw a prompt without lettering
    pull: 5
    guidance: 3
    fresh_noise: 0.6

detector:
  name: detr

knows:
  text: "[A-Z]{1,8}"
  only_font: DejaVu Sans Bold
  text_centres: [0.4, 0.35, 0.6, 0.65]
  longest_side: 320
  grounds:  # as which it sees a picture of the user's own: the first that suits the occluder
    - {scene: a green poster on a green background, colour: [25, 95, 60], occluders: [cup, kite]}
    - {scene: a pink poster on a pink background, colour: [245, 175, 190]}
  summary: >-
    It writes one word of up to 8 capitals, A to Z.
    Its scenes are "a COLOUR CARRIER", with or without "on a COLOUR background".
    Colours: white, yellow, pink, mint, sky, navy, red, green.
    Carriers: poster, t-shirt, airship, wall.
    Occluders: umbrella, sports ball, clock, teddy bear, kite, cup.
