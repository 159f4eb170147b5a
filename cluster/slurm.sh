#!/bin/bash
# In the project's folder, which every node must see, and with its environment active:
#   occtext check --profile paper --fetch
#   sbatch cluster/slurm.sh --profile paper
# A requeued job resumes where it stopped.
#SBATCH --job-name=occtext
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=32
#SBATCH --mem=400G
#SBATCH --time=08:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

# Ray's own home, which every node can read: the token, and the file that stops Ray probing cloud metadata addresses.
mkdir -p .occtext
private=$(mktemp -d "$PWD/.occtext/ray.XXXXXX")
steps=()
finish() {
    kill "${steps[@]}" 2>/dev/null || true # a step may have ended already
    wait
    rm -rf "$private"
}
trap finish EXIT
echo '{}' >"$private/ray_bootstrap_config.yaml"
(umask 077 && od -An -N32 -tx1 /dev/urandom | tr -d ' \n' >"$private/token")
export RAY_AUTH_MODE=token RAY_AUTH_TOKEN_PATH="$private/token" OCCTEXT_HOME="$HOME"
# With usage statistics off, Ray still reports that they are off, unless it has no address to report to.
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=
# Or Ray sends its metrics to the site's HTTP proxy, although they are meant for the same node.
export grpc_proxy=

mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
port=$((20000 + SLURM_JOB_ID % 10000))
address="${nodes[0]}:$port"

# Other jobs may share a node, so Ray takes the job's share of it, and no fixed port.
share=(
    --num-cpus="$SLURM_CPUS_PER_TASK"
    --object-store-memory=2000000000
    --dashboard-agent-listen-port=0
    --min-worker-port=0
    --max-worker-port=0
)

start() {
    local node=$1 log="$private/$1.log"
    # From Slurm 22.05 to 23.02, srun does not inherit --cpus-per-task.
    srun --nodes=1 --ntasks=1 --nodelist="$node" --cpus-per-task="$SLURM_CPUS_PER_TASK" \
        env HOME="$private" ray start --block "${share[@]}" "${@:2}" >"$log" 2>&1 &
    steps+=($!)
    until grep -qs "runtime started" "$log"; do
        if ! kill -0 $! 2>/dev/null; then
            echo "Ray did not start on $node:" >&2
            cat "$log" >&2
            exit 1
        fi
        sleep 1
    done
}

# Ray's sockets go under --temp-dir, and a site's TMPDIR is often too long for a socket's path.
start "${nodes[0]}" --head --port="$port" --include-dashboard=false --ray-client-server-port=$((port - 10000)) \
    --temp-dir="${RAY_TMPDIR:-/tmp}/ray-$SLURM_JOB_ID"
for node in "${nodes[@]:1}"; do
    start "$node" --address="$address"
done
occtext run --set cluster.address="$address" "$@"
