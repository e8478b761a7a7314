# Runs a command, and writes each path that its processes ask the kernel for into the folder $1.
[ -z "$CULPRIT_CANNOT_WATCH" ] || { shift && exec "$@"; }
traces=$1 && shift && mkdir -p "$traces"
export CULPRIT_CANNOT_WATCH=1  # a process can have only one tracer
export LSAN_OPTIONS=detect_leaks=0 ASAN_OPTIONS=detect_leaks=0  # the leak checker would be a second
exec strace --seccomp-bpf -ff -A -qq -x -y -s0 -e signal=none -e trace=%file,%process,fchdir -o "$traces/process" "$@"
