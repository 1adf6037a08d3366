#!/usr/bin/env bash
# Runs tests on a build with GCC's sanitizers, and fails if they report anything.
#
#   tools/sanitize.sh address [pytest arguments]     AddressSanitizer and UBSan
#   tools/sanitize.sh thread [pytest arguments]      ThreadSanitizer
#
# Needs the `test` extra, Cython and setuptools. The build is a copy, under build/.
set -euo pipefail
cd "$(dirname "$0")/.."
case ${1:-} in
address) checks=address,undefined,float-cast-overflow runtime=libasan.so ;;
thread) checks=thread runtime=libtsan.so ;;
*) echo "usage: $0 address|thread [pytest arguments]" >&2 && exit 2 ;;
esac
copy=$PWD/build/sanitize-$1
shift

rm -rf "$copy" && mkdir -p "$copy"
git ls-files -z --cached --others --exclude-standard | xargs -0 cp -p --parents -t "$copy"
cd "$copy"
# At -O2, or with each check inlined, the unrolled kernels take several times as long to compile.
sed -i 's/"-O2"/"-O1"/; s/"-g0"/"-g1"/' setup.py
# Three of UBSan's checks nearly double that time, and AddressSanitizer already reports an access
# through a null pointer or beyond an allocation.
flags="-fsanitize=$checks -fno-sanitize=null,object-size,pointer-overflow -fno-sanitize-recover=all"
CFLAGS="$flags --param=asan-instrumentation-with-call-threshold=0" LDFLAGS=$flags \
    python setup.py -q build_ext --inplace

# Python leaks at exit by design, and tests ask for impossible amounts of memory on purpose.
options=log_path=$copy/report:allocator_may_return_null=1
export ASAN_OPTIONS=$options:detect_leaks=0 UBSAN_OPTIONS=$options:print_stacktrace=1
export TSAN_OPTIONS=$options:die_after_fork=0 PYTHONMALLOC=malloc OMP_NUM_THREADS=1

# The runtime must load first, and libstdc++ early enough for it to see SciPy's exceptions.
# GCC's runtimes cannot cope with the address randomisation of recent kernels.
preload="$(gcc -print-file-name="$runtime") $(gcc -print-file-name=libstdc++.so)"
interpreter=$(python -c 'import sys; print(sys.executable)')
status=0
setarch -R env LD_PRELOAD="$preload" "$interpreter" -m pytest "$@" || status=$?
if grep -s -A40 -E 'ERROR: |WARNING: ThreadSanitizer|runtime error' report.*; then exit 1; fi
exit $status
