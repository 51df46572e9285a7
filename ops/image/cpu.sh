# numba keys its cache on the processor. Naming a family lets kernels compiled in the build run on other machines.
if grep -qw avx2 /proc/cpuinfo; then
    export NUMBA_CPU_NAME=x86-64-v3 NUMBA_CPU_FEATURES=
else
    export NUMBA_CPU_NAME=generic NUMBA_CPU_FEATURES=
fi
