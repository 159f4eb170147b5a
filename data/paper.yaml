# The paper's four categories. The prompts and regions are ours: the paper gives none.
- id: t-shirt-ocean
  category: t-shirt
  text: OCEAN
  scene: a close-up photo of a person wearing a white T-shirt printed across the chest
  occluder: backpack strap
  region: [0.25, 0.40, 0.75, 0.58]
- id: t-shirt-wander
  category: t-shirt
  text: WANDER
  scene: a close-up photo of a person wearing a black T-shirt printed across the chest
  occluder: camera
  region: [0.25, 0.40, 0.75, 0.58]
- id: poster-jazz-night
  category: poster
  text: JAZZ NIGHT
  scene: a minimalist concert poster on cream paper, headlined in bold letters
  occluder: vinyl record
- id: poster-groove
  category: poster
  text: GROOVE
  scene: a retro music poster in orange and teal, headlined in bold letters
  occluder: vinyl record
- id: airship-skyline
  category: airship
  text: SKYLINE
  scene: a photo of a large white airship seen from the side in a blue sky, its hull painted
  occluder: tree
  region: [0.22, 0.38, 0.78, 0.54]
- id: airship-explorer
  category: airship
  text: EXPLORER
  scene: a photo of a silver airship seen from the side at sunset, its hull painted
  occluder: tree branch
  region: [0.22, 0.38, 0.78, 0.54]
- id: graffiti-freedom
  category: graffiti
  text: FREEDOM
  scene: a street photo of a brick wall sprayed in colourful graffiti
  occluder: tree trunk
  region: [0.10, 0.36, 0.90, 0.62]
- id: graffiti-dream
  category: graffiti
  text: DREAM
  scene: a street photo of a concrete wall sprayed in large graffiti
  occluder: tree trunk
  region: [0.10, 0.36, 0.90, 0.62]
