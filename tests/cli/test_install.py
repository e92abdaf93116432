"""The manual page, the completion, `make install` and the two packages."""

import os
import subprocess

import pytest
import rigs
from harness import BUILD, PROJECT


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def make(*words):
    """The last line that it prints, which names the package."""
    return output("make", "-s", "-C", PROJECT, *words).strip().rpartition("\n")[2]


@pytest.mark.parametrize("kind, file", [("man", "docs/ioceil.1"),
                                        ("completion", "scripts/ioceil.bash")])
def test_the_committed_file_matches_the_option_tables(kind, file):
    assert output(BUILD / "print_manual", kind) == (PROJECT / file).read_text(), "run `make manual`"


def test_the_manual_page_sets_without_warnings():
    rigs.need("groff")
    done = subprocess.run(["groff", "-man", "-Tascii", "-P-cbou", "-ww", PROJECT / "docs/ioceil.1"],
                          capture_output=True, text=True, check=True)
    assert "--destroy-data DEVICE" in done.stdout and not done.stderr


@pytest.mark.parametrize("line, offered", [
    ("ioceil con", ["contention"]),
    ("ioceil disk --de", ["--depth", "--destroy-data"]),
    ("ioceil disk --test commit,seq", ["commit,seq-write", "commit,seq-read"]),
    ("ioceil disk /m", []),
])
def test_completion(line, offered):
    script = ('. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _ioceil; echo "${COMPREPLY[@]}"')
    assert output("bash", "-c", script, PROJECT / "scripts/ioceil.bash",
                  *line.split()).split() == offered


def test_uninstall_takes_back_all_that_install_put(tmp_path):
    root = tmp_path / "a root"
    make("install", f"DESTDIR={root}", "PREFIX=/opt/io")
    assert output(root / "opt/io/bin/ioceil", "--version").startswith("ioceil ")
    assert (root / "opt/io/share/man/man1/ioceil.1").exists()
    make("uninstall", f"DESTDIR={root}", "PREFIX=/opt/io")
    assert not [path for path in root.rglob("*") if not path.is_dir()]


def test_the_deb_declares_its_libraries():
    rigs.need("dpkg-deb", "dpkg-shlibdeps")
    deb = make("deb")
    depends = output("dpkg-deb", "--field", deb, "Depends")
    assert "liburing" in depends and "libbpf" in depends and "clang" not in depends
    assert "./usr/bin/ioceil" in output("dpkg-deb", "--contents", deb)


def test_the_tarball_uses_its_own_libraries_wherever_it_lies(tmp_path):
    output("tar", "-C", tmp_path, "-xf", make("tarball").split(" (")[0])
    [program] = tmp_path.glob("ioceil-*/bin/ioceil")
    link = tmp_path / "link"
    link.symlink_to(program)
    loaded = output(link, env={**os.environ, "LD_TRACE_LOADED_OBJECTS": "1"})
    foreign = {line.split()[0].split(".")[0] for line in loaded.splitlines()
               if "=>" in line and str(tmp_path) not in line}
    assert "libc" in foreign and foreign <= {"libc", "libm", "libresolv", "libdl", "libpthread"}
    assert "core" in output(link, "topo")


@pytest.mark.long
def test_a_build_without_the_tracer_needs_no_clang_and_samples(tmp_path):
    make("-j2", f"BUILD={tmp_path}", "TRACER=0", "BPF_CC=false", "CFLAGS=-O0", "WERROR=1")
    assert "libbpf" not in output("ldd", tmp_path / "ioceil")
    assert "TRACER=0" in output(tmp_path / "ioceil", "watch", "--json", "--", "true")


def test_an_old_liburing_stops_the_build_with_one_line(tmp_path):
    (tmp_path / "liburing.pc").write_text("Name: liburing\nDescription: old\nVersion: 2.1\n")
    done = subprocess.run(["make", "-s", "-n", "-C", PROJECT], capture_output=True, text=True,
                          env={**os.environ, "PKG_CONFIG_PATH": tmp_path}, check=False)
    [line] = done.stderr.splitlines()
    assert done.returncode != 0 and "liburing 2.3 or later, and this is 2.1" in line
