#!/bin/sh
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-task=1
#SBATCH --cpus-per-task=4
#SBATCH --time=1:00:00
#
# One model on 8 GPUs. Each task starts a daemon of its own, on the GPU that Slurm gives it.
# The arguments are those of clmath-sample:
#
#   sbatch slurm.sh --family bernoulli_logit --data 'votes-{rank}.csv' \
#       --formula 'voted ~ age + income + (1 | state)' --output fit
set -eu

# shellcheck disable=SC2016
exec srun --mpi=pmix --kill-on-bad-exit sh -eu -c '
    folder=$(mktemp -d)
    export CLMATH_SOCKET=$folder/clmath.sock
    clmathd &
    daemon=$!
    trap "kill $daemon 2>/dev/null || true; wait; rm -r $folder" EXIT
    # scancel signals the whole task. It must last until clmath-sample has saved its draws.
    trap "exit 143" TERM
    until clmath-ctl status >/dev/null 2>&1; do
        kill -0 $daemon 2>/dev/null
        sleep 0.1
    done
    clmath-sample "$@"
' task "$@"
