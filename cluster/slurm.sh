#!/bin/bash
# sbatch cluster/slurm.sh --profile paper
# Run `occtext check --profile paper --fetch` on a login node first. A requeued job resumes where it stopped.
#SBATCH --job-name=occtext
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=32
#SBATCH --mem=400G
#SBATCH --time=08:00:00
#SBATCH --requeue
set -euo pipefail

# Ray's own home, which every node can read: the token, and the file that stops Ray probing cloud metadata addresses.
private=$(mktemp -d "$PWD/.ray-home.XXXXXX")
steps=()
trap 'kill "${steps[@]}"; wait; rm -r "$private"' EXIT
echo '{}' >"$private/ray_bootstrap_config.yaml"
(umask 077 && openssl rand -hex 32 >"$private/token")
export RAY_AUTH_MODE=token RAY_AUTH_TOKEN_PATH="$private/token" RAY_USAGE_STATS_ENABLED=0 OCCTEXT_HOME="$HOME"

mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
port=$((20000 + SLURM_JOB_ID % 10000))
address="${nodes[0]}:$port"

start() {
    srun --nodes=1 --ntasks=1 --nodelist="$1" env HOME="$private" \
        ray start --block --num-cpus="$SLURM_CPUS_PER_TASK" "${@:2}" >"$private/$1.log" 2>&1 &
    steps+=($!)
    until grep -qs "runtime started" "$private/$1.log"; do
        kill -0 $! || { cat "$private/$1.log" && exit 1; }
        sleep 1
    done
}

start "${nodes[0]}" --head --port="$port" --include-dashboard=false
for node in "${nodes[@]:1}"; do
    start "$node" --address="$address"
done
occtext run --set cluster.address="$address" "$@"
