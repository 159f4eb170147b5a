methods:
- flux
model: test/mini
profile: t
profiles:
  t:
    detector:
      name: stand_ins:Detector
    methods:
    - stand_ins:Painter
    reader:
      name: stand_ins:Reader
    scenarios: scenarios.yaml
    seeds: 0-1
seeds: 0
size: 64x64
steps: 2
