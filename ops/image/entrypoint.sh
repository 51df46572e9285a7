#!/bin/sh
set -e
# With NUMBA_CACHE_DIR set, kernels are compiled for this very processor at the first start and kept there.
if [ -z "$NUMBA_CACHE_DIR" ]; then
    . /opt/streamer/cpu.sh
    # numba reads a cache only where it may write, and /dev/shm stays writable under a read-only root.
    export NUMBA_CACHE_DIR=/dev/shm/streamer-kernels
    cp -RT /opt/streamer/kernels "$NUMBA_CACHE_DIR"
fi
exec streamer "$@"
