import threading
from pathlib import Path

import pytest

from imgconv.core import threads


@pytest.mark.parametrize(
    ("membership", "files", "quotas"),
    [
        ("0::/", {"cpu.max": "150000 100000\n"}, [2]),
        ("0::/", {"cpu.max": "max 100000\n"}, []),
        ("0::/pod/job", {"pod/job/cpu.max": "max 100000", "pod/cpu.max": "50000 100000"}, [1]),
        ("5:memory:/a\n4:cpu,cpuacct:/a", {"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, [3]),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, []),
    ],
)
def test_cpu_quota_of_a_control_group_is_rounded_up(membership, files, quotas):
    for name, text in {"proc/self/cgroup": membership, **{f"sys/fs/cgroup/{k}": v for k, v in files.items()}}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    assert list(threads.cpu_quotas(Path())) == quotas


def test_default_number_of_workers_keeps_to_the_quota(monkeypatch):
    monkeypatch.setattr(threads, "cpu_quotas", lambda root: [64, 1])
    assert (threads.worker_count(None), threads.worker_count(3)) == (1, 3)


@pytest.mark.parametrize("line", ["to-npy pets -o x.npy", "inspect pets", "grid pets -o x.png"])
def test_failure_to_start_a_thread_is_an_error_whose_advice_works(cli, pets, monkeypatch, line):
    def refuse(self):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert "-j 1" in cli(f"{line} -j 2", code=1).err
    cli(f"{line} -j 1")
