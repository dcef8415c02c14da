"""The examples that need no GPU, under each launcher, from a folder outside the checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CLUSTER = [ROOT / "scripts/virtual-cluster", "--nodes", "2", "-np", "2"]
TORCHRUN = f"{sys.executable} -m torch.distributed.run"
ON_NODES = f"""
children=
for node in 0 1; do
  "$CLUSTER_RSH" node$node "cd $PWD && {TORCHRUN} --nnodes 2 --node-rank $node --master-addr node0 $0" &
  children="$children $!"
done
status=0
for child in $children; do wait "$child" || status=$?; done
exit "$status"
"""
# torchrun listens on every interface, so even on one node it gets a namespace.
LAUNCHERS = {
    "mpirun": [ROOT / "scripts/run-local", "-np", "2", sys.executable],
    "mpirun on two nodes": [*CLUSTER, sys.executable],
    "torchrun": [
        *CLUSTER,
        "--head",
        "env",
        "UCX_NET_DEVICES=lo",
        "ROC_SHMEM_BOOTSTRAP_SOCKET_IFNAME=lo",
        *TORCHRUN.split(),
        "--nproc-per-node",
        "2",
    ],
    "torchrun on two nodes": [*CLUSTER, "--head", "sh", "-c", ON_NODES],
}


@pytest.mark.parametrize(
    ("name", "launcher"),
    [
        ("moe", "torchrun"),
        ("data_parallel", "mpirun on two nodes"),
        ("data_parallel", "torchrun on two nodes"),
    ],
)
def test_example(name, launcher, tmp_path):
    script = shutil.copy(ROOT / f"examples/python/{name}.py", tmp_path)
    job = subprocess.run([*LAUNCHERS[launcher], script], cwd=tmp_path, capture_output=True, text=True, timeout=200)
    if job.returncode == 77:
        pytest.skip(job.stderr)
    assert job.returncode == 0 and f"{name}: 2 " in job.stdout and job.stdout.endswith(": correct\n"), (
        job.stdout + job.stderr
    )
