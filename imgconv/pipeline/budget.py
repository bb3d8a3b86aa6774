"""Bounds the bytes in flight, whatever the number of workers."""

import threading

from imgconv.pipeline.chunks import Refused


class Budget:
    """Each task holds a share. The task that the sink is waiting for never waits, so nothing deadlocks."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.used = 0
        self._shares: dict[int, int] = {}
        self._head = -1
        self._tickets = 0
        self._changed = threading.Condition()

    def open(self) -> int:
        with self._changed:
            self._tickets += 1
            self._shares[self._tickets] = 0
            return self._tickets

    def admit(self, ticket: int, size: int) -> None:
        """Wait until the task's share can be `size`. Refused means that nobody wants its result."""

        def may_go() -> bool:
            held = self._shares.get(ticket)
            return held is None or ticket == self._head or self.used - held + size <= max(self.limit, self.used)

        with self._changed:
            self._changed.wait_for(may_go)
            if ticket not in self._shares:
                raise Refused
            self.settle(ticket, size)

    def settle(self, ticket: int, size: int) -> None:
        """Set the share without waiting."""
        with self._changed:
            if ticket in self._shares:
                freed = self._shares[ticket] - size
                self._shares[ticket] = size
                self.used -= freed
                if freed > 0:
                    self._changed.notify_all()

    def hurry(self, ticket: int) -> None:
        with self._changed:
            self._head = ticket
            self._changed.notify_all()

    def close(self, ticket: int) -> None:
        with self._changed:
            self.used -= self._shares.pop(ticket, 0)
            self._changed.notify_all()
