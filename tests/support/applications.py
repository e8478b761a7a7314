"""Projects that users bring, and compilers that fail on them."""

from app.jobs.submission import Origin, submit
from app.model.submission import Submission
from culprit.commands.flags import JobFlags
from culprit.jobfile import read_job
from tests.support.releases import REAL


def cmake_project(files, tests=""):
    sources = " ".join(name for name in files if name.endswith(".c"))
    lists = f"""cmake_minimum_required(VERSION 3.20)
project(app C)
add_executable(app {sources})
target_include_directories(app PRIVATE include)
enable_testing()
{tests}
"""
    return {"CMakeLists.txt": lists, **files}


def clang_that_crashes_on(pattern):
    """In any source that it is to compile."""
    crash = "echo 'fatal error: error in backend: Cannot select: lane'; echo 'clang: error: it failed'; exit 70"
    check = f'for word; do [[ $word = *.c && $* != *-E* ]] && grep -qE "{pattern}" "$word" && {{ {crash}; }}; done'
    return f'{check}\nexec {REAL}/clang "$@"'


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def on_releases(node, path, **flags):
    """As `culprit releases PATH` does."""
    job = read_job(JobFlags(job_file=path, **flags), stop_after="releases", explain=False)
    return node.finish(submit(node.service, Submission(**job), Origin()))


def offloading_tools(*, links_assert=True):
    """A clang that compiles target regions for the host, and links an empty runtime of the real one's name."""
    refusal = """for object in "$@"; do
  [[ $object = *.o || $object = *.cpp ]] && grep -qs 'assert' "$object" &&
    echo "nvlink error   : Undefined reference to '__assert_fail' in '/tmp/$$.cubin'" && exit 1
done"""
    script = f"""for word; do
  [[ $word =~ ^(-fopenmp|-Xopenmp|-march=sm|--offload) ]] && offloads=1 || kept+=("$word")
done
mkdir -p /tmp/runtime; echo '#define omp_is_initial_device() 1' > /tmp/runtime/omp.h
if [[ $offloads && ! " $* " =~ " -"[cE]" " ]]; then
  {"" if links_assert else refusal}
  {REAL}/clang -shared -xc /dev/null -o /tmp/runtime/libomptarget.so
  kept+=(-Wl,--no-as-needed,-rpath,/tmp/runtime /tmp/runtime/libomptarget.so)
fi
exec {REAL}/${{0##*/}} -w -isystem /tmp/runtime "${{kept[@]}}"
"""
    return {"clang": script, "clang++": script}


def fake_cuda(folder, version, architectures):
    (ptxas := folder / "bin" / "ptxas").parent.mkdir(parents=True)
    ptxas.write_text(f'#!/bin/sh\necho "release {version}, V{version}.1; sm_35 is gone; {architectures.split()}"\n')
    ptxas.chmod(0o755)
    return str(folder)
