"""Daemons that follow one another on one socket."""

from .programs import PATIENCE


class Succession:
    """`daemon` is the latest. They place models on the host, unless the flags say otherwise."""

    def __init__(self, start_daemon, folder, *flags, env=None):
        self.socket = folder / "clmath.sock"
        flags = ("--socket", self.socket, "--placement", "host", *flags)
        self._start = lambda *more: start_daemon(*flags, *more, socket=self.socket, env=env)
        self.start()

    def start(self, *flags):
        self.daemon = self._start(*flags)
        return self.daemon

    def restart(self, *flags):
        self.daemon.kill()
        return self.start(*flags)

    def await_exit(self):
        return self.daemon.process.wait(PATIENCE)
