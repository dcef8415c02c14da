"""A Jacobi solver in one dimension, whose result must be the serial one to the last bit."""

import numpy as np

import roc_shmem as shmem

# Enough for the collect to take many messages.
CELLS = 50_000

shmem.init()
me, pes = shmem.my_pe(), shmem.n_pes()
serial = np.random.default_rng(1).random(pes * CELLS + 2)
mine = serial[me * CELLS : (me + 1) * CELLS + 2].copy()
halos = shmem.zeros(2, dtype="float64")
for _ in range(20):
    serial[1:-1] = (serial[:-2] + serial[2:]) / 2
    mine[1:-1] = (mine[:-2] + mine[2:]) / 2
    shmem.put(halos[1:], mine[1:2], (me - 1) % pes)
    shmem.put(halos[:1], mine[-2:-1], (me + 1) % pes)
    shmem.barrier_all()
    if me > 0:
        mine[0] = halos.numpy()[0]
    if me < pes - 1:
        mine[-1] = halos.numpy()[1]
    shmem.barrier_all()

whole = np.empty(pes * CELLS)
shmem.fcollect(whole, mine[1:-1])
assert np.array_equal(whole, serial[1:-1])
shmem.finalize()
print("jacobi.py: identical to the serial solution")
