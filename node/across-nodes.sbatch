#!/bin/bash
# Runs hsa-node-test on every node of an allocation, and points out the nodes that failed, differ
# from most, or gave no answer. Every node must see the archive and the working folder.
#
#   sbatch --nodes=8 ARCHIVE/across-nodes.sbatch ARCHIVE [OPTION or FILTER of hsa-node-test]...
#
# HSA_NODE_SECONDS  How long a node has to answer. The default is 7200
# HSA_NODE_WRAPPER  A program that each node's command is given to, such as one that loads modules
#
#SBATCH --job-name=hsa-node-test
#SBATCH --exclusive
#SBATCH --no-kill
set -euo pipefail

# Slurm runs a copy of this script, so its own path does not lead to the archive.
runner=$(realpath -m -- "${1:-.}/hsa-node-test")
if [ $# = 0 ] || [ ! -x "$runner" ] || [ -z "${SLURM_JOB_NODELIST:-}" ]; then
  echo "Run this with sbatch or inside salloc, and give it the unpacked archive's folder first." >&2
  exit 2
fi
shift

# A fresh folder, so that no earlier answer counts.
results=$(mktemp -d "$PWD/hsa-results-$SLURM_JOB_ID-XXXX")
chmod "$(umask -S)" "$results"
list=$(scontrol show hostnames "$SLURM_JOB_NODELIST")
mapfile -t nodes <<<"$list"
seconds=${HSA_NODE_SECONDS:-7200}

# A step for each node, since one that is down would stop a step that had them all.
for node in "${nodes[@]}"; do
  mkdir "$results/$node"
  {
    status=0
    timeout --foreground --kill-after=30 "$seconds" \
      srun --nodes=1 --ntasks=1 --nodelist="$node" --cpu-bind=none \
      ${HSA_NODE_WRAPPER:+"$HSA_NODE_WRAPPER"} "$runner" --output="$results/$node" "$@" || status=$?
    case $status in
      124 | 137) echo "It was stopped. Its limit was $seconds s." ;;
    esac
  } </dev/null >"$results/$node/log.txt" 2>&1 &
done
wait

printf 'The results are in %q\n\n' "$results"
"$runner" compare -- "$results" "${nodes[@]}" | tee "$results/comparison.txt"
