"""What some processes and their descendants have used, from Linux's /proc."""

import os
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path


class Usage:
    def __init__(self, roots, name_of):
        """`name_of` gives a process's name from its command line. Peaks are sampled each second."""
        self.roots, self.name_of, self.peak_bytes = roots, name_of, Counter()
        self.stopped = threading.Event()

    def __enter__(self):
        threading.Thread(target=self._sample, daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.stopped.set()

    def seconds(self):
        """Of the processor, with those of children that have ended."""
        return sum(sum(map(int, stat[11:15])) for stat in self._family().values()) / os.sysconf("SC_CLK_TCK")

    def _family(self):
        stats = {}
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):  # It has ended.
                stats[int(folder.name)] = (folder / "stat").read_text().rpartition(")")[2].split()
        family = [pid for pid in self.roots if pid in stats]
        for parent in family:
            family += [pid for pid, stat in stats.items() if int(stat[1]) == parent]
        return {pid: stats[pid] for pid in family}

    def _sample(self):
        while not self.stopped.wait(1):
            for pid in self._family():
                with suppress(OSError, KeyError):
                    name = self.name_of(Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " "))
                    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
                    self.peak_bytes[name] = max(self.peak_bytes[name], 1024 * int(status["VmHWM"].split()[0]))
