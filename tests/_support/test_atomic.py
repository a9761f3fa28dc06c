import gc
import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import vsm
from vsm._support import archive
from vsm.cli import main

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")

WRITER = """
import sys
from vsm._support import archive as atomic
with atomic.replacing("a") as file:
    file.write(b"half of the new")
    file.flush()
    print("writing", flush=True)
    sys.stdin.read()
"""


def write(name, contents):
    with archive.replacing(name) as file:
        file.write(contents)


def folder():
    return {name: Path(name).read_bytes() for name in os.listdir()}


def test_a_killed_writer_leaves_the_old_file_and_a_hidden_one():
    write("a", b"old")
    command = [sys.executable, "-c", WRITER]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        assert writer.stdout.readline().strip() == b"writing"
        writer.kill()
        writer.wait()
    (stray,) = Path().glob(".vsm-*.tmp")
    assert folder() == {"a": b"old", stray.name: b"half of the new"}


def test_a_file_is_created_and_replaced():
    for contents in (b"first", b"2nd"):
        write("é猫", contents)
        assert folder() == {"é猫": contents}


def test_an_interrupted_write_changes_nothing():
    write("a", b"old")
    with pytest.raises(KeyboardInterrupt), archive.replacing("a"):
        raise KeyboardInterrupt
    assert folder() == {"a": b"old"}


def test_an_error_names_the_users_path():
    with pytest.raises(FileNotFoundError, match=r": 'missing/a'$"):
        write("missing/a", b"")


def test_threads_may_write_to_one_folder():
    expected = {str(number): bytes([number]) for number in range(24)}
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, expected, expected.values()))
    assert folder() == expected


@posix_only
def test_permissions_and_symbolic_links_are_kept():
    write("a", b"old")
    Path("plain").touch()
    assert os.stat("a").st_mode == os.stat("plain").st_mode
    os.chmod("a", 0o440)
    os.symlink("a", "link")
    write("link", b"new")
    assert stat.S_IMODE(os.stat("a").st_mode) == 0o440
    assert os.path.islink("link")
    assert folder() == {"a": b"new", "link": b"new", "plain": b""}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot replace a mapped file")
def test_a_mapped_file_is_replaced_and_its_reader_keeps_the_old_contents():
    vsm.Matrix([[1, 2]]).save("é猫.vsm")
    old = vsm.load("é猫.vsm", mmap=True)
    vsm.Matrix([[7, 8]]).save("é猫.vsm")
    newer = vsm.load("é猫.vsm", mmap=True)
    newer.T.save("é猫.vsm")
    assert (old[0, 1], newer[0, 1], vsm.load("é猫.vsm")[1, 0]) == (2, 8, 8)
    del old, newer
    gc.collect()
    assert os.listdir() == ["é猫.vsm"]


def test_merge_may_write_over_one_of_its_inputs():
    for name in ("a.vsm", "b.vsm"):
        vsm.word_word(vsm.Corpus.from_texts(["x y"])).save(name)
    assert not main(["merge", "a.vsm", "b.vsm", "-o", "a.vsm"])
    np.testing.assert_array_equal(vsm.load("a.vsm").values.toarray(), [[0, 2], [2, 0]])
