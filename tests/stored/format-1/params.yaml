mask:
  cutoff: 2
methods:
- dual-stream
model: mini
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
size:
- 96
- 96
steps: 10
