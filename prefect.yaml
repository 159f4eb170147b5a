# For a team's own Prefect server. Start a worker in this folder, on a machine with GPUs or in reach of a Ray cluster:
#   prefect worker start --type process --pool occtext
#   prefect deploy --all
name: occtext
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: "{{ $PWD }}"

definitions:
  shared: &shared
    work_pool: {name: occtext}
    concurrency_limit: 1

deployments:
  - <<: *shared
    name: experiment
    entrypoint: occtext_flows.deployments.experiment
  - <<: *shared
    name: ablation
    description: The experiment with the paper's method, each of its ablations and plain FLUX.
    entrypoint: occtext_flows.deployments.experiment
    parameters:
      methods: [flux, flux-text, flux-sgmi, flux-stacking, dual-stream]
  - <<: *shared
    name: score
    entrypoint: occtext_flows.deployments.score
