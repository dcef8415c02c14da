"""Forks the ranks of a test, which saves importing PyTorch again in each."""

import multiprocessing

import pytest


@pytest.fixture
def fork_ranks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def fork_ranks(body, size=2, statuses=None, seconds=60):
        ranks = [multiprocessing.get_context("fork").Process(target=body, args=(rank,)) for rank in range(size)]
        for rank in ranks:
            rank.start()
        for rank in ranks:
            rank.join(seconds)
            rank.kill()
        assert [rank.exitcode for rank in ranks] == (statuses or [0] * size)

    return fork_ranks
