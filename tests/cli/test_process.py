"""What only a real process shows: signals, pipes, terminals and imports."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from support import COMMAND, SAMPLES, noise, process, save, snapshot

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs POSIX signals and terminals")


def start_long_run(side):
    save("a.png", noise(side, side))
    Path("list.txt").write_text("a.png\n" * (40_000 if side < 100 else 4000))
    assert process("to-npy", "a.png", "-o", "out/x.npy").returncode == 0
    before = snapshot("out")
    command = [*COMMAND, "to-npy", "--files-from", "list.txt", "--size", "16", "-j", "2", "-o", "out/x.npy"]
    child = subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True)
    while sum(path.stat().st_size for path in Path("out").glob(".imgconv-*/*")) < 100_000:
        assert child.poll() is None
        time.sleep(0.002)
    return child, before


@linux
@pytest.mark.parametrize("side", [40, 600], ids=["processes", "threads"])
@pytest.mark.parametrize(("name", "code"), [("SIGINT", 130), ("SIGTERM", 143)])
def test_interruption_leaves_the_previous_output_and_nothing_else(side, name, code):
    child, before = start_long_run(side)
    (os.killpg if name == "SIGINT" else os.kill)(child.pid, getattr(signal, name))
    assert (child.communicate(timeout=60)[1], child.returncode) == (b"error: interrupted.\n", code)
    assert snapshot("out") == before
    with pytest.raises(ProcessLookupError):
        os.killpg(child.pid, 0)


@linux
def test_after_sigkill_the_previous_output_is_intact_and_the_next_run_cleans_up():
    child, before = start_long_run(40)
    child.kill()
    child.communicate(timeout=60)  # ends only when the workers, which share stderr, have gone too
    assert before.items() < snapshot("out").items()
    process("to-npy", "a.png", "-o", "out/x.npy")
    assert snapshot("out") == before


@linux
@pytest.mark.parametrize("output", ["x.npy", "x.npz", "x/"])
def test_failed_write_is_a_clear_error(output):
    import resource

    done = process(
        "to-npy",
        SAMPLES,
        "--size",
        224,
        "-o",
        output,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000,) * 2),
    )
    assert (done.returncode, done.stderr.count(b"\n"), snapshot(".")) == (1, 1, {})
    assert done.stderr.startswith(b"error: cannot write x")


@linux
@pytest.mark.parametrize(
    "line", [f"to-npy {SAMPLES} --size 64 -o -", "onehot --values 1,2", "inspect a.npy", "grid a.npy"]
)
def test_closed_pipe_exits_141_quietly(line):
    np.save("a.npy", noise(8, 8))
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, *line.split(), "-q"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def on_terminal(*arguments, **variables):
    import pty
    import termios

    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    environment = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    environment |= {"TERM": "xterm-256color", "LANG": "C.UTF-8"} | variables
    child = subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=theirs, stderr=theirs, env=environment)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as screen, pytest.raises(OSError):  # Linux ends a terminal with EIO
        while True:
            shown += screen.read(65536)
    child.wait()
    return shown.decode()


@linux
def test_terminal_gets_a_progress_bar_colour_and_pictures():
    arguments = ("to-npy", SAMPLES, "--size", 16, "-o", "x.npy")
    assert "images/s" in on_terminal(*arguments) and b"images/s" not in process(*arguments).stderr
    for command in ("grid", "inspect"):
        assert "\u2580" in on_terminal(command, "x.npy")
        assert "\x1b[" not in on_terminal(command, "x.npy", NO_COLOR="1")
    assert "stdout is a terminal" in on_terminal("to-image", "x.npy", "-o", "-")


@pytest.mark.parametrize("arguments", ["--help", "to-npy --help", "deconv-len 4 --kernel 3"])
def test_help_and_deconv_len_import_neither_numpy_nor_rich(arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments.split()], capture_output=True, text=True
    )
    assert done.returncode == 0 and "click" in done.stderr
    assert "numpy" not in done.stderr and "rich" not in done.stderr


def test_version_says_which_path_is_in_use():
    assert b"Python path" in process("--version", env=os.environ | {"IMGCONV_KERNEL": "python"}).stdout


def test_shell_completion_offers_option_values():
    words = {"_IMGCONV_COMPLETE": "bash_complete", "COMP_WORDS": "imgconv to-npy --preset keras-c", "COMP_CWORD": "3"}
    assert process(env=os.environ | words).stdout.split() == [b"plain,keras-caffe"]


@pytest.mark.parametrize(
    "line",
    [
        "",
        "frobnicate",
        "to-npy pets",
        "to-npy pets -o x.txt",
        "to-npy pets -o x.npy --size big",
        "to-npy pets -o - --json",
        "to-npy pets -o - --labels folders",
        "to-npy pets -o x.npy --compress",
        "to-npy pets -o x.npy --part 1/2",
        "to-npy pets -o x.npy --shard-size 2 --part 3/2",
        "to-npy pets -o x.raw --shard-size 2",
        "to-npy pets -o x.npy --preset vit --like x.npy",
    ],
)
def test_wrong_usage_exits_2(cli, pets, line):
    assert cli(line, code=2).err


@linux
def test_names_stay_text_in_the_terminal(cli):
    Path("in").mkdir()
    Path("in/[bold]\x1b[2J:smile:.png").write_bytes(b"")
    shown = "[bold]\\x1b[2J:smile:.png"
    assert shown in cli("to-npy in -o x.npy", code=1).err and shown in cli("inspect in").out


def hooked(setup, *arguments):
    """Runs the command after some Python that aims a fault at it."""
    program = f"import os, signal, sys\n{setup}\nfrom imgconv.__main__ import main\nmain()"
    return subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, timeout=120)


AT_FORK = "os.register_at_fork({}=lambda: os.kill(os.getpid(), signal.SIGTERM))"
AT_IMPORT = "sys.addaudithook(lambda event, of: event == 'import' and of[0] == {!r} and signal.raise_signal(15))"
IN_FINALISER = """
class Doomed:
    def __del__(self):
        signal.raise_signal(15)
sys.addaudithook(lambda event, of: event == 'import' and of[0] == 'numpy' and bool(Doomed()))
"""


@linux
@pytest.mark.parametrize(
    "setup",
    [
        AT_FORK.format("before"),
        AT_FORK.format("after_in_parent"),
        AT_IMPORT.format("click"),
        AT_IMPORT.format("numpy._core._multiarray_umath"),
        IN_FINALISER,
    ],
    ids=["before a fork", "after a fork", "importing click", "importing numpy", "in a finaliser"],
)
def test_signal_is_never_lost(setup):
    save("a.png", noise(4, 4))
    Path("list.txt").write_text("a.png\n" * 2000)
    done = hooked(setup, "to-npy", "--files-from", "list.txt", "-j", "2", "-o", "x.npy")
    assert (done.returncode, done.stderr, sorted(snapshot("."))) == (
        143,
        b"error: interrupted.\n",
        ["a.png", "list.txt"],
    )


@linux
@pytest.mark.parametrize(
    ("closed", "line", "code", "words"),
    [
        (0, "to-npy - -o x.npy", 1, b"cannot read stdin"),
        (0, "inspect -", 1, b"cannot read stdin"),
        (0, "onehot -", 1, b"cannot read stdin"),
        (1, "to-npy a.png -o x.npy", 0, b"wrote"),
        (1, "to-npy a.png -o -", 1, b"cannot write stdout"),
        (1, "inspect a.png", 1, b"cannot write stdout"),
        (1, "grid a.png", 1, b"cannot write stdout"),
        (1, "deconv-len 4 --kernel 3", 1, b"cannot write stdout"),
        (2, "to-npy a.png -o x.npy", 0, b""),
        (2, "to-npy b.png -o x.npy", 1, b""),
    ],
)
def test_closed_stream_is_an_error_only_if_it_is_needed(closed, line, code, words):
    save("a.png", noise(4, 4))
    done = process(*line.split(), preexec_fn=lambda: os.close(closed))
    assert (done.returncode, done.stdout) == (code, b"") and words in done.stderr and b"bug" not in done.stderr


@linux
@pytest.mark.parametrize(
    "line",
    [
        "to-npy a.png -o -",
        "to-image a.npy -o -",
        "grid a.npy -o -",
        "onehot --values 0,1 --classes 9000 -o -",
        "onehot --values 0,1 --classes 9000 --json",
    ],
)
def test_short_write_to_unbuffered_stdout_is_an_error(line):
    import resource

    np.save("a.npy", np.asarray(noise(100, 100)))
    save("a.png", noise(100, 100))
    with open("out", "wb") as out:
        done = subprocess.run(
            [*COMMAND, *line.split()],
            stdout=out,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000,) * 2),
        )
    assert done.returncode == 1 and b"too large" in done.stderr and b"wrote" not in done.stderr
