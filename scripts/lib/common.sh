# shellcheck shell=bash
# What the scripts share. Nothing here reads stdin or writes stdout, which belong to the program
# that a script goes on to run.

set -euo pipefail

root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/../.." && pwd -P)
build=${OFFLOAD_BUILD_DIR:-$root/build}
[[ $build == /* ]] || build=$PWD/$build
cores=$(getconf _NPROCESSORS_ONLN)
command -v nproc >/dev/null && cores=$(env -u OMP_NUM_THREADS nproc)

# shellcheck source=scripts/lib/packages.sh
source "$root/scripts/lib/packages.sh"

say() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
}

# Runs a command, and shows its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1 </dev/null) && return 0
    printf '%s\n' "$output" >&2
    return 1
}

# configure FOLDER [CMAKE_OPTION...]
configure() {
    local folder=$1
    shift
    # CMake refuses a cache that was made before the checkout moved.
    grep -qsxF "CMAKE_HOME_DIRECTORY:INTERNAL=$root" "$folder/CMakeCache.txt" ||
        rm -rf "$folder/CMakeCache.txt" "$folder/CMakeFiles"
    quietly cmake -S "$root" -B "$folder" "$@"
}

# compile FOLDER [TARGET...]
compile() {
    local folder=$1
    shift
    quietly cmake --build "$folder" --parallel "$cores" ${1:+--target} "$@"
}

test_cache=$build/test-cache

# configure_tests FOLDER [CMAKE_OPTION...]
configure_tests() {
    # Make would start CMake for each file, to print progress that the scripts hide.
    configure "$1" -DOFFLOAD_TESTS=ON -DOFFLOAD_TEST_CACHE="$test_cache" \
        -DCMAKE_RULE_MESSAGES=OFF "${@:2}"
}

# configure_strict FOLDER [CMAKE_OPTION...]: with the tests, and with warnings as errors.
configure_strict() {
    configure_tests "$1" -DOFFLOAD_MPI=ON -DOFFLOAD_WERROR=ON \
        -DOFFLOAD_PYTHON=ON -DPython_EXECUTABLE="$build/tools/bin/python" "${@:2}"
}

sources_are_older_than() {
    [[ -e $1 &&
        -z $(find "$root"/{CMakeLists.txt,cmake,host,device,platforms,sim,tunings} -newer "$1" -print -quit) ]]
}

# The stamp lists the optional packages that were missing, so that one is taken up once it is there.
product_is_current() {
    local entry
    [[ -x $build/offload && -e $build/liboffload.so ]] || return 1
    sources_are_older_than "$build/built" || return 1
    while read -r entry; do
        if is_present "$entry" </dev/null; then return 1; fi
    done <"$build/built"
}

# Brings the optimised command and library in $build up to date.
build_product() {
    product_is_current && return 0
    if ! install_missing "${build_packages[@]}" "${emulation_packages[@]}"; then
        install_missing "${build_packages[@]}"
        say "going on without PoCL: gpu and fpga will need real hardware"
    fi
    install_missing "${format_packages[@]}" ||
        say "going on without them: a file that needs one will name its package"
    mkdir -p "$build"
    (
        # Both ends of a pipeline may get here at once.
        if command -v flock >/dev/null; then flock 9; fi
        product_is_current && exit 0
        say "building $build/offload"
        # The stamp has the time of the start, so an edit made during the build is not missed.
        for entry in "$mpi_package" "${format_packages[@]}"; do
            is_present "$entry" || echo "$entry"
        done >"$build/building"
        configure "$build"
        compile "$build" offload offload_shared
        mv "$build/building" "$build/built"
    ) 9>"$build/lock"
}

simulator_is_current() {
    [[ -e $build/offload-sim.so ]] && sources_are_older_than "$build/simulator-built"
}

# Brings the plugin of fpga:sim up to date, after build_product.
build_simulator() {
    simulator_is_current && return 0
    install_missing "${simulator_packages[@]}"
    (
        if command -v flock >/dev/null; then flock 9; fi
        simulator_is_current && exit 0
        say "building the simulator, which takes a few minutes the first time"
        touch "$build/building"
        configure "$build" # again, since Verilator may have come since
        compile "$build" simulator
        mv "$build/building" "$build/simulator-built"
    ) 9>"$build/lock"
}

# make_venv FOLDER REQUIREMENTS: a Python environment, remade when it moves or the list changes.
make_venv() {
    local folder=$1 requirements=$2 recipe
    recipe="$folder $(<"$requirements")"
    [[ -x $folder/bin/python && -e $folder/recipe && $(<"$folder/recipe") == "$recipe" ]] &&
        return 0
    install_missing "${python_packages[@]}"
    if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))'; then
        say "python3 must be version 3.10 or newer"
        return 1
    fi
    say "installing with pip, into $folder:" \
        "$(sed -n 's/^\([a-z][a-z-]*\).*/\1/p' "$requirements" | uniq | xargs)"
    quietly python3 -m venv --clear "$folder"
    quietly "$folder/bin/python" -m pip install --only-binary :all: -r "$requirements"
    printf '%s\n' "$recipe" >"$folder/recipe"
}

# Puts the pinned linters, pytest and NumPy first on PATH.
use_python_tools() {
    make_venv "$build/tools" "$root/tests/requirements.txt"
    PATH=$build/tools/bin:$PATH
}
