# Outputs persist: each sample's record decides what is redone, so a stage resumes where it stopped.
stages:
  scenarios:
    desc: Validate the scenarios, and pin the weights, fonts and judges that DVC cannot see change.
    cmd: occtext stage scenarios
    always_changed: true
    params:
      - params.yaml:
    outs:
      - results/plan/scenarios.yaml: {persist: true}
      - results/plan/recipes.json: {persist: true}
      - results/plan/judges.json: {persist: true}

  generate:
    cmd: occtext stage generate --scenarios results/plan/scenarios.yaml
    deps: [results/plan/scenarios.yaml, results/plan/recipes.json]
    outs:
      - results/images: {persist: true}

  evaluate:
    cmd: occtext stage evaluate --scenarios results/plan/scenarios.yaml
    deps: [results/plan/scenarios.yaml, results/plan/recipes.json, results/plan/judges.json, results/images]
    outs:
      - results/findings: {persist: true}

  report:
    cmd: occtext stage report --scenarios results/plan/scenarios.yaml
    deps:
      - results/plan/scenarios.yaml
      - results/plan/recipes.json
      - results/plan/judges.json
      - results/images
      - results/findings
    params:
      - params.yaml:
    outs:
      - results/scores.csv: {persist: true}
      - results/report.html: {persist: true}
      - results/tables.md: {persist: true}
      - results/tables.csv: {persist: true}
      - results/tables.tex: {persist: true}
      - results/latex: {persist: true}
      - results/plots.json: {persist: true}
    metrics:
      - results/metrics.json: {cache: false, persist: true}

plots:
  - results/plots.json:
      template: occtext  # in .dvc/plots
      title: Methods, with 95% intervals over prompts
      x: mean
      y: method
