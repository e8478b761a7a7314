# What the last release's workers lack: Podman's word for a whole /proc, and leave to read another user's clone.
services:
  worker:
    security_opt: !override
      - seccomp=unconfined
      - apparmor=unconfined
      - ${CULPRIT_PROC_OPTION:-systempaths=unconfined}
      - no-new-privileges
    volumes: ["${CHECKOUT}/tests/containers/gitconfig:/etc/gitconfig:ro"]
