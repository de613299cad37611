"""The systemd units, and a stand-in for the manager that starts their commands as they say."""

import os
import re
import shlex
import socket
import subprocess
from collections import defaultdict

from .daemon import wait_until
from .programs import BUILD, PATIENCE, ROOT, built, environment
from .wire import Client

UNITS = ROOT / "systemd"
PROGRAMS = ["clmathd", "clmath-ctl", "clmath-sample"]


def link_programs(folder):
    """Makes a folder that serves as the units' bindir."""
    folder.mkdir()
    for name in PROGRAMS:
        (folder / name).symlink_to(built(name))
    return folder


def unit_text(name, bindir="/usr/bin"):
    """The unit as it is built, but for the folder of the programs."""
    text = next(
        path for path in (BUILD / "systemd" / name, UNITS / name) if path.exists()
    ).read_text()
    return re.sub(r"/[\w/]*/bin(?=/clmath)", str(bindir), text)


def settings(text):
    """All the values of each key."""
    found = defaultdict(list)
    for line in text.replace("\\\n", " ").splitlines():
        if "=" in line and not line.startswith("#"):
            key, _, value = line.partition("=")
            found[key].append(value)
    return found


class Service:
    """The system service with its folders, and its socket, moved under `folder`."""

    def __init__(self, folder):
        self.folder = folder
        self.socket = folder / "clmath.sock"
        self.bindir = link_programs(folder / "bin")
        self.unit = settings(unit_text("system/clmathd.service", self.bindir))
        self.process = None

        self.env = {"POCL_CACHE_DIR": os.environ["POCL_CACHE_DIR"], "HOME": folder / "no-home"}
        for kind in ("Cache", "State", "Configuration"):
            [name] = self.unit[f"{kind}Directory"]
            self.env[f"{kind.upper()}_DIRECTORY"] = folder / kind / name
            (folder / kind / name).mkdir(parents=True)
        for assignment in " ".join(self.unit["Environment"]).split():
            name, value = assignment.replace("%C", f"{folder}/Cache").split("=")
            self.env[name] = value.replace("/run/clmath", str(folder))
        assert self.env["CLMATH_SOCKET"] == str(self.socket)
        self.configure("placement = host")

        self._notices = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._notices.bind(str(folder / "notify"))
        self._notices.settimeout(PATIENCE)

    def configure(self, text):
        (self.env["CONFIGURATION_DIRECTORY"] / "clmathd.conf").write_text(text)

    def _start(self, launcher, env, **options):
        """`launcher` makes a command of the service's environment."""
        with (self.folder / "journal").open("w") as journal:
            identity = os.fstat(journal.fileno())
            env = {
                **self.env,
                "PATH": os.environ["PATH"],
                "NOTIFY_SOCKET": self.folder / "notify",
                "JOURNAL_STREAM": f"{identity.st_dev}:{identity.st_ino}",
                **env,
            }
            command = launcher([f"{name}={value}" for name, value in env.items() if value])
            command += shlex.split(*self.unit["ExecStart"])
            quiet = environment({"SYSTEMD_LOG_LEVEL": "warning"})
            self.process = subprocess.Popen(command, env=quiet, stderr=journal, **options)

    def listen(self, *options, **env):
        """Lets systemd-socket-activate wait for the first client."""
        activator = ["systemd-socket-activate", "--listen", self.socket, *options]
        self._start(lambda env: [*activator, *(f"--setenv={it}" for it in env)], env)
        wait_until(self.socket.exists, "the socket is there")

    def start_on(self, listener, *wrapper, **env):
        """Starts it on a socket that outlives it, as a socket unit's does."""
        hand_over = ["sh", "-c", 'LISTEN_FDS=1 LISTEN_PID=$$ exec "$@" 3<&0 </dev/null', "sh"]
        self._start(lambda env: ["env", "-i", *env, *wrapper, *hand_over], env, stdin=listener)

    def connect(self):
        """The first connection that succeeds: the file appears just before anyone listens."""
        clients = []

        def connected():
            try:
                clients.append(Client(self.socket))
            except ConnectionRefusedError:
                assert self.process.poll() is None, self.journal
            return clients

        wait_until(connected, "the socket listens")
        return clients[0]

    def await_notice(self, wanted):
        while wanted not in self._notices.recv(4096).decode().splitlines():
            pass

    def stop(self):
        self.process.terminate()
        self.await_notice("STOPPING=1")
        assert self.process.wait(PATIENCE) == 0, self.journal

    @property
    def journal(self):
        return (self.folder / "journal").read_text()

    def close(self):
        self._notices.close()
        if self.process:
            self.process.kill()
            self.process.wait()
