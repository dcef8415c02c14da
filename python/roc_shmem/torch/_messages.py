"""Send and receive. A sender opens its tensor to the others and posts an offer; the receiver reads the tensor where it
lies, and posts that it is done. Each PE has one slot for each other's notes."""

import struct
import threading
import time
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy
import torch

import roc_shmem

from .. import _native

_FORMAT = struct.Struct(f"?QQqQ{_native.ATTACHMENT_BYTES}s")
_LONGEST_PAUSE = 5e-4


class _Note(NamedTuple):
    is_offer: bool
    number: int  # of the send
    group: int = 0
    tag: int = 0
    bytes_sent: int = 0
    attachment: bytes = b""


@dataclass(eq=False)
class _Call:
    tensor: torch.Tensor
    pes: list[int]  # of its group
    pe: int | None
    group: int
    tag: int
    is_send: bool
    attachment: roc_shmem.Attachment | None = None
    progress: "Future[int]" = field(default_factory=Future)


class Messages:
    """Making it is collective over the job. A thread runs while any call is incomplete."""

    def __init__(self) -> None:
        self._me, size = roc_shmem.my_pe(), roc_shmem.n_pes()
        self._slots = roc_shmem.zeros((size, _FORMAT.size), "uint8")
        self._counts = roc_shmem.zeros((2, size), "uint64")  # of notes from each PE, and of ours that it has taken
        self._posted = [0] * size
        self._taken = numpy.zeros(size, "uint64")
        self._unposted: dict[int, deque[_Note]] = {}
        self._offers: list[tuple[int, _Note]] = []
        self._sends: dict[int, _Call] = {}
        self._receives: list[_Call] = []
        self._send_count = 0
        self._lock = threading.Lock()  # for the next three
        self._new: deque[_Call] = deque()
        self._thread: threading.Thread | None = None
        self._is_closed = False

    def start(
        self, tensor: torch.Tensor, pes: list[int], pe: int | None, group: int, tag: int, is_send: bool
    ) -> "Future[int]":
        call = _Call(tensor, pes, pe, group, tag, is_send)
        with self._lock:
            self._new.append(call)
            if self._thread is None:
                self._thread = threading.Thread(target=self._serve, name="roc_shmem-messages", daemon=True)
                self._thread.start()
        return call.progress

    def close(self) -> None:
        """Ends the calls that are incomplete. The memory goes with the job."""
        with self._lock:
            self._is_closed = True
            thread = self._thread
        if thread is not None:
            thread.join()

    def _serve(self) -> None:
        pause = 0.0
        while True:
            with self._lock:
                if not (self._new or self._sends or self._receives or self._unposted):
                    self._thread = None
                    return
            try:
                if self._is_closed:
                    raise RuntimeError("the process group has been destroyed")
                has_moved = self._accept() | self._read_notes() | self._match() | self._post_notes()
            except Exception as error:
                self._abandon(error)
                continue
            pause = 0 if has_moved else min(pause + 2e-6, _LONGEST_PAUSE)
            time.sleep(pause)

    def _abandon(self, error: Exception) -> None:
        calls = [*self._sends.values(), *self._receives]
        while self._new:
            calls.append(self._new.popleft())
        self._sends, self._receives, self._unposted = {}, [], {}
        for call in calls:
            if call.attachment is not None:
                roc_shmem.detach(call.attachment)
            call.progress.set_exception(error)

    def _accept(self) -> bool:
        has_any = bool(self._new)
        while self._new:
            call = self._new.popleft()
            if call.pe is None or not call.is_send:
                self._receives.append(call)
                continue
            self._send_count += 1
            self._sends[self._send_count] = call
            handle = b""
            if call.tensor.nbytes:
                call.attachment = roc_shmem.attach(call.tensor)
                handle = call.attachment._state()[0]
            offer = _Note(True, self._send_count, call.group, call.tag, call.tensor.nbytes, handle)
            self._unposted.setdefault(call.pe, deque()).append(offer)
        return has_any

    def _read_notes(self) -> bool:
        senders = numpy.flatnonzero(self._counts[0].numpy() != self._taken).tolist()
        for pe in senders:
            self._taken[pe] = roc_shmem.signal_fetch(self._counts[0, pe])
            note = _Note(*_FORMAT.unpack(self._slots[pe].numpy().tobytes()))
            roc_shmem.signal_set(self._counts[1, self._me], int(self._taken[pe]), pe)
            if note.is_offer:
                self._offers.append((pe, note))
            elif call := self._sends.pop(note.number, None):
                if call.attachment is not None:
                    roc_shmem.detach(call.attachment)
                call.progress.set_result(call.pes.index(pe))
        return bool(senders)

    def _match(self) -> bool:
        waiting = len(self._receives)
        for call in list(self._receives):
            for i, (pe, offer) in enumerate(self._offers):
                if (offer.group, offer.tag) == (call.group, call.tag) and call.pe in (None, pe):
                    del self._offers[i]
                    self._receive(call, pe, offer)
                    break
        return len(self._receives) < waiting

    def _receive(self, call: _Call, pe: int, offer: _Note) -> None:
        fits = offer.bytes_sent <= call.tensor.nbytes
        if fits and offer.bytes_sent:
            source = roc_shmem.Attachment(offer.attachment, "uint8", 0, [offer.bytes_sent], [1], True)
            roc_shmem.get(call.tensor.view(-1).view(torch.uint8)[: offer.bytes_sent], source, pe)
        self._unposted.setdefault(pe, deque()).append(_Note(False, offer.number))
        self._post_notes()
        self._receives.remove(call)
        if fits:
            call.progress.set_result(call.pes.index(pe))
        else:
            call.progress.set_exception(
                ValueError(f"{offer.bytes_sent} bytes were sent to a tensor of {call.tensor.nbytes}")
            )

    def _post_notes(self) -> bool:
        ready = [pe for pe in self._unposted if roc_shmem.signal_fetch(self._counts[1, pe]) == self._posted[pe]]
        for pe in ready:
            self._posted[pe] += 1
            note = _FORMAT.pack(*self._unposted[pe].popleft())
            roc_shmem.put_signal(self._slots[self._me], note, self._counts[0, self._me], self._posted[pe], pe)
            if not self._unposted[pe]:
                del self._unposted[pe]
        return bool(ready)
