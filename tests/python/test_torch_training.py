"""torch_training.py, on one node and on two."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("nodes", [1, 2])
def test_training_survives_a_restart(nodes, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = f"--nnodes {nodes} --nproc-per-node {2 // nodes} --max-restarts 2 --local-addr 127.0.0.1"
    options += f" --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:{port} --rdzv-id {tmp_path.name}"
    command = [sys.executable, "-m", "torch.distributed.run", *options.split()]
    agents = [
        subprocess.Popen(
            [
                *command,
                f"--rdzv-conf=is_host={int(node == 0)}",
                Path(__file__).with_name("torch_training.py"),
                tmp_path,
            ],
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"ROC_SHMEM_PES_PER_NODE": str(2 // nodes)},
        )
        for node in range(nodes)
    ]
    try:
        output = "".join(agent.communicate(timeout=200)[0] for agent in agents)
    finally:
        for agent in agents:
            agent.terminate()
    assert [agent.returncode for agent in agents] == [0] * nodes
    assert output.count("has the serial weights") == 4 * 2
