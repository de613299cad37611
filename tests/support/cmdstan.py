"""Building Stan programs, with no change to the objects that CmdStan has built for itself."""

import shutil
import subprocess


def own_settings(cmdstan, folder, main="main.o"):
    """What make needs beside clmath's settings. `main` is CmdStan's name for its main object."""
    # conda ships this object, but with a date that makes make spend a minute on it again.
    shipped = cmdstan / "src" / "cmdstan" / main
    if shipped.exists():
        shutil.copy(shipped, folder)
    # Unless its environment is active, conda's TBB has to be shown conda's libstdc++.
    return {"CMDSTAN_MAIN_O": str(folder / main), "LDFLAGS_OS": "$(addprefix -L,$(TBB_LIB))"}


def quick_threaded_settings(cmdstan, folder):
    """For a program that compiles quickly, and whose chains may be threads."""
    return {"O": "0", "STAN_THREADS": "true", **own_settings(cmdstan, folder, "main_threads.o")}


def make(cmdstan, source, settings, flags=()):
    """Builds a program beside its source, and returns its path."""
    program = source.with_suffix("")
    words = [f"{name}={value}" for name, value in settings.items()]
    subprocess.run(["make", "--silent", "-C", cmdstan, *flags, *words, program], check=True)
    return program
