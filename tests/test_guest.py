"""A reader shares its process and its machine: threads, forks, and the host's settings."""

import math
import os
import subprocess
import sys

import pytest
import torch

import pyqa
from pyqa.errors import PyqaError
from pyqa.reader import resources

PAIR = "Who won?", "Bo lost, and Ada won."
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def python(program, *arguments):
    command = [sys.executable, "-c", program, *map(str, arguments)]
    environment = {name: x for name, x in os.environ.items() if name != "OMP_NUM_THREADS"}
    return subprocess.check_output(command, text=True, timeout=300, env=environment)


def test_fork_works_before_and_after_answering(small_model):
    program = """if True:
        import multiprocessing, sys, pyqa
        pairs = [("Who won?", f"It rained in {n}. " * 30 + "Ada won.") for n in range(40)]
        def answer(_):
            return reader.answer_many(pairs, always_answer=True)
        for name in sys.argv[1:]:
            reader = pyqa.load(name, threads=2)
            for _ in range(2):
                with multiprocessing.get_context("fork").Pool(2) as pool:
                    found = pool.map_async(answer, range(2)).get(100)
                print(found == [answer(0)] * 2)
    """
    assert python(program, "fast", "accurate", small_model).split() == ["True"] * 6


@on_linux
def test_it_starts_as_many_threads_as_it_may_use_and_ends_them():
    program = """if True:
        import os, time, pyqa
        count = lambda: len(os.listdir("/proc/self/task"))
        reader, pairs = pyqa.load("fast"), [("Who?", f"Ada won {n}. " * 50) for n in range(99)]
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        before = count()
        for threads in None, 1, 3:
            reader.replace(threads=threads).answer_many(pairs)
            print(count() - before)
        deadline = time.monotonic() + 60
        while count() > before and time.monotonic() < deadline:
            time.sleep(0.05)
        print(count() - before)
    """
    assert python(program).split() == ["0", "0", "2", "0"]


def test_python_may_exit_while_a_daemon_thread_answers():
    program = """if True:
        import threading, time, pyqa
        reader = pyqa.load()
        def answer():
            while True:
                reader.answer("Who won?", "Ada won. " * 50)
        for _ in range(4):
            threading.Thread(target=answer, daemon=True).start()
        time.sleep(0.3)
    """
    assert python(program) == ""


def test_the_number_of_threads_changes_no_answer(sample):
    pairs = [(e.question, e.context) for e in sample[::4]]
    one, three = (pyqa.load(threads=threads) for threads in (1, 3))
    assert one.answer(*pairs[0], top_k=3) == three.answer(*pairs[0], top_k=3)
    found = [[x[0].text for x in r.answer_many(pairs, always_answer=True)] for r in (one, three)]
    assert found[0] == found[1]


@pytest.mark.parametrize(
    ("groups", "files", "quota"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, math.inf),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ("0::/seen/from/outside", {"cpu.max": "1000 100000"}, 1),
        (
            "2:cpu,cpuacct:/x\n1:memory:/",
            {"cpu,cpuacct/cpu.cfs_quota_us": "400", "cpu,cpuacct/cpu.cfs_period_us": "100"},
            4,
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, math.inf),
        ("", {}, math.inf),
    ],
)
def test_a_containers_quota_is_read(groups, files, quota, tmp_path):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert resources.cpu_quota(tmp_path) == quota


def test_threads_follow_the_least_of_the_limits(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    for quota, variable, expected in (math.inf, "", 8), (3, "x", 3), (3, "2", 2), (99, "99", 8):
        monkeypatch.setattr(resources, "cpu_quota", lambda quota=quota: quota)
        monkeypatch.setenv("OMP_NUM_THREADS", variable)
        assert resources.thread_count() == expected and resources.thread_count(5) == 5


@pytest.mark.parametrize("threads", [0, 1.5, "2", 10**6])
def test_a_bad_number_of_threads_is_refused(threads):
    with pytest.raises(PyqaError, match="threads must be"):
        pyqa.load("fast", threads=threads)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64])
def test_the_hosts_torch_settings_neither_matter_nor_change(model_folder, tiny_bert, dtype):
    def answers():
        readers = (pyqa.load(x, precision="float32", threads=3) for x in (model_folder, tiny_bert))
        return [reader.answer(*PAIR, always_answer=True) for reader in readers]

    expected, threads, random = answers(), torch.get_num_threads(), torch.get_rng_state()
    torch.set_default_dtype(dtype)
    try:
        with torch.autocast("cpu"), torch.device("meta"):
            assert answers() == expected
        assert torch.get_default_dtype() == dtype
    finally:
        torch.set_default_dtype(torch.float32)
    assert torch.get_num_threads() == threads and torch.equal(torch.get_rng_state(), random)


@on_linux
def test_the_hosts_allocator_still_returns_large_blocks(small_model):
    program = """if True:
        import mmap, sys, pyqa
        for name in "fast", sys.argv[1]:
            pyqa.load(name).answer("Who won?", "Ada won.")
        resident = lambda: int(open("/proc/self/statm").read().split()[1]) * mmap.PAGESIZE
        block = b"x" * (100 << 20)
        before = resident()
        del block
        print((before - resident()) >> 20)
    """
    assert int(python(program, small_model)) > 90
