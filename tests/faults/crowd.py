"""Clients with different habits, each on a thread and connections of its own."""

import threading
import time
from collections import Counter

import grpc
import numpy as np

import linalgd
from support import raw
from support.load import Systems, make_stub

# What a client that does not wait or retry may be told by a server that is merely busy.
_BUSY = {"HOST_MEMORY_BUSY", "TOO_MANY_CALLS"}


class Member:
    """Solves systems of `sizes`, which are (count, order), and rests up to `pause` after each.

    `settings` are those of a linalgd.Client with mutual TLS. No call of this one may fail.
    """

    def __init__(self, address, settings, sizes, pause, seed):
        self.outcomes = Counter()
        self.failures = []
        self._rng = np.random.default_rng(seed)
        self._systems = [Systems.random(self._rng, *size) for size in sizes]
        self._pause = pause
        self._connection = self._connect(address, settings)

    def run(self, stopping):
        with self._connection:
            while not stopping.wait(self._rng.uniform(0, self._pause)):
                chosen = self._systems[self._rng.integers(len(self._systems))]
                systems = chosen.scaled(self._rng.uniform(1, 100))
                try:
                    self.outcomes[self._call(systems)] += 1
                except Exception as error:  # Or the thread would end unnoticed.
                    self.failures.append(f"{type(self).__name__} {systems.a.shape}: {error!r}")

    def _connect(self, address, settings):
        patience = dict.fromkeys(("timeout", "retry_seconds", "connect_timeout"), raw.HANG_SECONDS)
        return linalgd.Client(address, connections=2, **settings, **patience)

    def _call(self, systems):
        """Returns the name of its outcome."""
        x = self._connection.solve(systems.a, systems.b)
        return self._judge(systems, x, self._connection.last_call.attempts)

    def _judge(self, systems, x, attempts):
        assert systems.solved_by(x), "a wrong answer"
        return "right" if attempts == 1 else "right after a replay"

    def _short_wait(self):
        """Seconds, from far less than a call takes to more."""
        return 10 ** self._rng.uniform(-3, 0)


class Keeper(Member):
    """Keeps a factorization on the server, and solves with that."""

    def _call(self, systems):
        lu, pivots = self._connection.lu_factor(systems.a, keep=True)
        x = self._connection.lu_solve(lu, pivots, systems.b)
        attempts = self._connection.last_call.attempts
        # The end of a `with` block would give up on a slow server, and leave them to expire.
        for handle in (lu, pivots):
            self._connection.release(handle)
        return self._judge(systems, x, attempts)


class Hasty(Member):
    """Gives each call a short deadline."""

    def _call(self, systems):
        try:
            x = self._connection.solve(systems.a, systems.b, timeout=self._short_wait())
        except linalgd.RpcError as error:
            if error.code is grpc.StatusCode.DEADLINE_EXCEEDED:
                return "late"
            return _turned_away(error, error.code, error.reason)
        return self._judge(systems, x, self._connection.last_call.attempts)


class Fickle(Member):
    """Uses the generated stub, and cancels a call that is not answered soon."""

    def _connect(self, address, settings):
        files = (settings[name].read_bytes() for name in ("tls_ca", "tls_key", "tls_cert"))
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
        channel = grpc.secure_channel(address, grpc.ssl_channel_credentials(*files), options)
        self._compute = make_stub(channel).Compute
        self._metadata = [("authorization", f"Bearer {settings['token']}")]
        return channel

    def _call(self, systems):
        call = self._compute.future(systems.request(), metadata=self._metadata)
        try:
            reply = call.result(self._short_wait())
        except grpc.FutureTimeoutError:
            call.cancel()
            return "cancelled"
        except grpc.RpcError as error:
            reason = dict(error.trailing_metadata() or ()).get("linalgd-reason")
            return _turned_away(error, error.code(), reason)
        return self._judge(systems, raw.to_array(reply.outputs["x"]), reply.execution.attempts)


def _turned_away(error, code, reason):
    if reason in _BUSY:
        return "busy"
    if code is grpc.StatusCode.UNAVAILABLE and not reason:
        return "between connections"
    raise error


class Crowd:
    """Runs its members for the length of its `with` block."""

    def __init__(self, members):
        self.members = members
        self._stopping = threading.Event()
        self._threads = [
            threading.Thread(target=member.run, args=(self._stopping,), daemon=True)
            for member in members
        ]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *error):
        self._stopping.set()
        deadline = time.monotonic() + 2 * raw.HANG_SECONDS
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        assert not any(thread.is_alive() for thread in self._threads), "a client hangs"
        self.outcomes()

    def outcomes(self):
        """Those of all calls so far. Any failure is an AssertionError."""
        failures = [failure for member in self.members for failure in member.failures]
        assert not failures, f"{len(failures)} calls failed: {failures[:5]}"
        return sum((Counter(dict(member.outcomes)) for member in self.members), Counter())
