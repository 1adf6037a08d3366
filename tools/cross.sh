#!/usr/bin/env bash
# Builds wheels for other platforms on x86-64 Linux, without Docker, and tests those that can run.
#
#   tools/cross.sh [x86_64] [aarch64] [windows] [macos-arm64] [macos-x86_64]     (default: all)
#
# Needs the `tools` extra, micromamba, and Debian's qemu-user, libc6-arm64-cross and wine.
# Wheels land in wheelhouse/. $TESTS replaces the arguments to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$PWD/build/cross
read -ra tests <<<"${TESTS:-tests}"
[ $# -gt 0 ] || set -- x86_64 aarch64 windows macos-arm64 macos-x86_64

# Sets zig's target, conda-forge's and Python's names for it, the wheel's tag, and linker options.
describe() {
    prefix=$work/$1/python site=$work/$1/site include=include/python3.11 link=
    case $1 in
    x86_64) zig=x86_64-linux-gnu.2.17 conda=linux-64 platform=linux-x86_64 ;;
    aarch64) zig=aarch64-linux-gnu.2.17 conda=linux-aarch64 platform=linux-aarch64 ;;
    windows)
        zig=x86_64-windows-gnu conda=win-64 platform=win-amd64 include=include
        link="$prefix/libs/python3.lib -Wl,--out-implib,$work/unused.lib"
        ;;
    macos-arm64) zig=aarch64-macos.11.0 conda=osx-arm64 platform=macosx-11.0-arm64 ;;
    macos-x86_64) zig=x86_64-macos.10.13 conda=osx-64 platform=macosx-10.13-x86_64 ;;
    *) echo "unknown target: $1" >&2 && exit 2 ;;
    esac
    tag=${platform//[-.]/_}
    [[ $1 != macos* ]] || link=-Wl,-undefined,dynamic_lookup
}

build() {
    local out=$work/$1/wheel cc="python -m ziglang cc -target $zig"
    [ -d "$prefix" ] || micromamba create -qy -p "$prefix" --platform "$conda" -c conda-forge python=3.11
    rm -rf "$out" "$work/source" # always the same path, so that zig's cache serves the next run
    mkdir "$work/source" && tar -xf "$work"/sdist/*.tar.gz -C "$work/source" --strip-components 1
    CC=$cc LDSHARED="$cc -shared -s $link" CFLAGS="-DNDEBUG -I$prefix/$include" \
        _PYTHON_HOST_PLATFORM=$platform pip wheel -q --no-deps --no-build-isolation --no-cache-dir \
        -w "$out" "$work/source"
    case $1 in
    windows) # setuptools names extension modules for the machine that it runs on
        wheel unpack -d "$out" "$out"/*.whl
        find "$out" -name '*.abi3.so' | while read -r file; do mv "$file" "${file%.abi3.so}.pyd"; done
        wheel pack -d wheelhouse "$out"/*/
        ;;
    macos*) cp "$out"/*.whl wheelhouse ;;
    *) auditwheel repair -w wheelhouse "$out"/*.whl ;;
    esac
    wheel=$(echo wheelhouse/*"${tag/linux/manylinux_2_17}".whl)
    abi3audit --strict "$wheel"
    # Windows's is the largest, since zig links its C runtime into each module.
    [ "$(stat -c %s "$wheel")" -lt 4500000 ] || { echo "$wheel is over 4.5 MB" >&2 && exit 1; }
}

install() {
    local platforms=(--platform "${tag/linux/manylinux_2_28}" --platform "${tag/linux/manylinux2014}")
    local numpy=numpy
    [ "$platform" != win-amd64 ] || numpy=numpy==2.0.0 # the floor that floors.sh cannot test
    rm -rf "$site"
    pip install -q --target "$site" "${platforms[@]}" --python-version 3.11 --only-binary :all: \
        "$wheel" $numpy scipy pytest hypothesis colorama # sparse rows, and so their kernels, need SciPy
}

# Writes the `python` of a machine. Being a script, it lets tests start subprocesses under qemu too.
add_machine() {
    local start skipped=
    case $1 in
    x86_64) start=$prefix/bin/python ;;
    no-avx2) start="qemu-x86_64 -cpu Nehalem -0 \"\$0\" $prefix/bin/python" ;;
    aarch64) start="qemu-aarch64 -L /usr/aarch64-linux-gnu -0 \"\$0\" $prefix/bin/python" ;;
    windows) start="wine $prefix/python.exe" ;;
    esac
    if [[ $start == qemu* ]]; then
        # qemu ignores limits on memory, cannot map 100 GB, and aborts on a forked child's threads.
        for name in a_result_too_large memory_may_run_out offsets_beyond a_forked_child \
            an_estimator_on_threads_survives; do
            skipped+=" --deselect tests/test_process.py::test_$name"
        done
    fi
    cat >"$work/$1.sh" <<END
#!/bin/sh
unset OPENBLAS_CORETYPE # it would name this processor, and not the emulated one
export PYTHONHOME=$prefix PYTHONPATH=$site OPENBLAS_NUM_THREADS=1 PYTEST_ADDOPTS="$skipped"
export WINEPREFIX=$work/wine WINEDEBUG=-all WINEDLLOVERRIDES='ucrtbase=n,b;winedbg.exe=d'
exec $start "\$@"
END
    chmod +x "$work/$1.sh"
    machines+=("$1")
}

# Runs Python away from the sources, so that it imports the wheel. Wine needs pipes for streams.
run() { (cd "$work/check" && "$work/$1.sh" "${@:2}" </dev/null 2>&1 | cat); }

rm -rf wheelhouse "$work/sdist" "$work/check"
mkdir -p wheelhouse "$work/check"
python -m build -qq --sdist --no-isolation -o "$work/sdist"
cp -r README.md docs examples tests tools pyproject.toml "$work/check"
machines=()
for target; do
    echo "== Building $target"
    describe "$target"
    build "$target"
    [[ $target != macos* ]] || continue
    install
    add_machine "$target"
    [ "$target" != x86_64 ] || add_machine no-avx2
done
ls -l wheelhouse

for machine in "${machines[@]}"; do run "$machine" tools/agreement.py write "$machine"; done
status=0
for machine in "${machines[@]}"; do
    echo "== Testing $machine"
    run "$machine" tools/agreement.py check "${machines[@]}" || status=1
    run "$machine" -m pytest -q "${tests[@]}" || status=1
done
exit $status
