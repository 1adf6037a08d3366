#!/usr/bin/env bash
# Compiles each C file and each header alone, with warnings as errors, and lists those that fail.
#
#   tools/check_c.sh [file or folder...]     (default: csrc)
#
# A template is compiled with its default parameters. A header that belongs to another
# architecture is checked only there.
set -euo pipefail
cd "$(dirname "$0")/.."

check() {
    local compile=(${CC:-cc} -std=c11 -Icsrc -fsyntax-only -Wall -Wextra -Wpedantic -Wvla -Werror)
    case $(uname -m):$1 in
    *.c) "${compile[@]}" "$1" ;;
    x86_64:*/neon* | a*64:*/avx* | a*64:*/x86_* | a*64:*/cpuid.h) ;;
    *) # ISO C forbids an empty file, which is what a header of macros alone would leave.
        printf '#include "%s"\ntypedef int not_empty;\n' "${1#csrc/}" |
            "${compile[@]}" -xc - ;;
    esac || { echo "FAILED: $1" && return 1; }
}
export -f check

find "${@:-csrc}" -name '*.[ch]' -print0 | sort -z |
    xargs -0 -n1 -P"$(getconf _NPROCESSORS_ONLN)" bash -c 'check "$1"' check
