"""The manual's lines on jobs, with the default job to pass the id around."""

import numpy as np

import roc_shmem

roc_shmem.init()
rank, size = roc_shmem.my_pe(), roc_shmem.n_pes()
id_bytes = np.frombuffer(roc_shmem.get_unique_id(), np.uint8).copy()
roc_shmem.broadcast(id_bytes, id_bytes, 0)
unique_id = id_bytes.tobytes()

with roc_shmem.Job(unique_id, rank, size, timeout=30) as job:
    inbox = job.zeros(4, "float32")
    job.put(inbox, rank, (rank + 1) % size)
    job.barrier()
    job.reduce(inbox, inbox)
    assert inbox.tolist() == [sum(range(size))] * 4
