"""The programs that tests need, installed without root. `python -m tests.support.programs` installs them all."""

import os
import platform
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from filelock import FileLock

from app.settings import Settings
from workers.context import TaskContext
from workers.packages import conda, libraries
from workers.packages.debian import Debian
from workers.packages.host import Host
from workers.reduction.reducers import installed_cvise

SETTINGS = Settings()  # the developer's own cache, read before any test changes the environment


@cache
def servers():
    """The folder that holds postgres and redis-server."""
    pins = conda.read_pins(Path(__file__).with_name("servers.pins"))
    return conda.environment(SETTINGS.cache, "Postgres and Redis", pins, TaskContext(print)) / "bin"


@cache
def chromium():
    """Options for Playwright's launch."""
    system = platform.freedesktop_os_release()
    if installed := shutil.which("google-chrome") or (system["ID"] == "debian" and shutil.which("chromium")):
        return {"executable_path": installed}
    if system["ID"] != "debian":  # Ubuntu ships Chromium only as a snap
        subprocess.run([sys.executable, "-m", "playwright", "install", "--only-shell", "chromium"], check=True)
        return {}
    root = SETTINGS.cache / "tools" / "chromium"
    with FileLock(f"{root}.lock"):
        if not (fonts := root / "fonts.conf").exists():
            print(f"Unpacking Debian's Chromium into {root} (about 150 MB to download)")
            debian = Debian(SETTINGS.cache, system["VERSION_CODENAME"], TaskContext(print))
            debian.unpack(debian.with_libraries(["chromium", "chromium-common", "fonts-dejavu-core"]), root)
            fonts.write_text(f"<fontconfig><dir>{root}/usr/share/fonts</dir></fontconfig>")
    libraries = [
        root / f"{base}lib/x86_64-linux-gnu/{folder}" for base in ("", "usr/") for folder in ("", "pulseaudio")
    ]
    env = {"LD_LIBRARY_PATH": ":".join(map(str, libraries)), "FONTCONFIG_FILE": str(fonts)}
    return {"executable_path": root / "usr/lib/chromium/chromium", "env": os.environ | env}


if __name__ == "__main__":
    Host.prepare(SETTINGS, print)
    servers()
    chromium()
    libraries.patchelf(SETTINGS.cache, TaskContext(print))
    installed_cvise(SETTINGS.cache, TaskContext(print))
