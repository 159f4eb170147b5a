# For choosing FLUX.1-dev's open settings. Never report results from these.
- id: t-shirt-summit
  category: t-shirt
  text: SUMMIT
  scene: a close-up photo of a person wearing a grey T-shirt printed across the chest
  occluder: necktie
  region: [0.25, 0.40, 0.75, 0.58]
- id: poster-vintage
  category: poster
  text: VINTAGE
  scene: a dark blue festival poster, headlined in bold letters
  occluder: vinyl record
- id: airship-aurora
  category: airship
  text: AURORA
  scene: a photo of a red airship seen from the side above a park, its hull painted
  occluder: tree branch
  region: [0.22, 0.38, 0.78, 0.54]
- id: graffiti-rebel
  category: graffiti
  text: REBEL
  scene: a street photo of a white wall sprayed in graffiti
  occluder: tree trunk
  region: [0.10, 0.36, 0.90, 0.62]
