"""Awkward devices, through the driver in mock_icd/, which lets PoCL do their work.

driver = Driver(tmp_path, "G", threads=8)
daemon = start_daemon(env=driver.env)
"""

import contextlib
import ctypes
import mmap
import os
from pathlib import Path

from .programs import built

VENDORS = Path(os.environ.get("OCL_ICD_VENDORS", "/etc/OpenCL/vendors"))
KINDS = ("contexts", "queues", "buffers", "programs", "kernels", "events")
NAN = 0x7FF8DEAD7FF8DEAD  # and large, as two integers

USUAL = {
    "threads": 1024,  # in a work-group
    "item_sizes": (1024, 1024, 64),
    "kernel_threads": 0,  # a lower limit, which only a compiled kernel tells
    "limited_kernel": "",  # the only kernel that has it
    "local_memory": 128 << 10,
    "max_buffer": 1 << 30,
    "memory": 3 << 30,
    "poison": 0,  # the bits of each 8 bytes of a new buffer
    "finds_races": False,  # between queues that share a buffer; `panel.races` counts them
    "platform_name": "Portable Computing Language",
    "driver_version": "1.0",
}


def _numbers(names):
    return [(name, ctypes.c_int64) for name in names.split()]


def _texts(**sizes):
    return [(name, ctypes.c_char * size) for name, size in sizes.items()]


class Panel(ctypes.Structure):
    """As in mock_icd/mock.h."""

    _fields_ = (
        *_numbers("threads"),
        ("item_sizes", ctypes.c_int64 * 3),
        *_numbers("kernel_threads local_memory max_buffer memory poison finds_races"),
        *_numbers("countdown keeps_failing corrupts_reads first_stale_word stale_words"),
        *_numbers("held_program"),
        *_numbers("calls failures refusals hung_calls races crossings"),
        *_numbers("source_programs binary_programs buffer_bytes"),
        ("live", ctypes.c_int64 * len(KINDS)),
        *_texts(devices=32, platform_name=64, driver_version=32, limited_kernel=32, wrapped=256),
        *_texts(call_to_fail=64, failed_call=64, opened=16),
    )


def _pocl_library():
    named = (icd.read_text().strip() for icd in VENDORS.glob("*.icd"))
    return next((library for library in named if "pocl" in library), "libpocl.so.2")


class Driver:
    """The only driver of a program that is started with `env`. `panel` has its counters.

    `devices` has a letter for each device and a slash between platforms: G is a GPU and C a CPU,
    and in lower case they lack doubles. They are called Mock-A, Mock-B and so on. `pose` changes
    what is USUAL. Launches and buffers beyond that are refused, and count in `panel.refusals`.
    """

    def __init__(self, folder, devices="C", **pose):
        assert pose.keys() <= USUAL.keys()
        self.folder = Path(folder) / "driver"
        self.folder.mkdir(exist_ok=True)
        (self.folder / "mock.icd").write_text(f"{built('libmock-icd.so')}\n")
        with (self.folder / "panel").open("w+b") as file:
            file.truncate(ctypes.sizeof(Panel))
            self.panel = Panel.from_buffer(mmap.mmap(file.fileno(), 0))
        for name, value in (
            USUAL | pose | {"devices": devices, "wrapped": _pocl_library()}
        ).items():
            setattr(self.panel, name, value.encode() if isinstance(value, str) else value)

        self.env = {
            "OCL_ICD_VENDORS": self.folder,
            "OCL_ICD_PLATFORM_SORT": "none",
            "MOCK_ICD_FOLDER": self.folder,
        }
        if "G" in devices:
            # As for --skeleton gpu, whose kernels it then shares. PoCL leaks these flags.
            self.env["POCL_EXTRA_BUILD_FLAGS"] = "-cl-opt-disable"
            self.env["ASAN_OPTIONS"] = os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0"

    def fail(self, nth=1, call="", from_then_on=False):
        """Fails the nth call from now: of that name, or of any. `panel.failures` counts them."""
        self.mend()
        self.panel.failures = 0
        self.panel.call_to_fail = call.encode()
        self.panel.keeps_failing = from_then_on
        self.panel.countdown = nth

    def go_stale(self, first=0, words=1 << 40):
        """From now on, these words of the host's memory that kernels write are one job behind."""
        self.panel.first_stale_word, self.panel.stale_words = first, words

    def mend(self):
        self.panel.countdown = 0

    @contextlib.contextmanager
    def _with_file(self, name):
        (self.folder / name).touch()
        try:
            yield
        finally:
            (self.folder / name).unlink()

    def lost(self):
        """A context in which all calls on queues fail: while the file `lost` exists."""
        return self._with_file("lost")

    def hung(self):
        """The same, but they wait. `panel.hung_calls` says how many do."""
        return self._with_file("hung")

    @property
    def live(self):
        """The objects that have not been released, by kind. It outlasts the program."""
        return {kind: n for kind, n in zip(KINDS, self.panel.live, strict=True) if n}

    @property
    def opened(self):
        """The last device on which a context was tried."""
        return self.panel.opened.decode() or None
