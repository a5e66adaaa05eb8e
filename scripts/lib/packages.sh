# shellcheck shell=bash disable=SC2034
# The system packages that each script needs, and how missing ones are installed.
#
# An entry is DEBIAN_NAME:KIND:WHAT. The package counts as present if WHAT is found, however it was
# installed: a command on PATH, a file, a C or Python header, a Python module, an OpenCL driver, a
# compiler that builds MPI programs, or an option with which clang links a fuzzer. Of two names for
# a header, the first is its place in Debian's /usr/include.

build_packages=(
    gcc:command:"${CC:-cc}"
    libc6-dev:header:stdio.h
    cmake:command:cmake
    make:command:make
    libjansson-dev:header:jansson.h
    libxxhash-dev:header:xxhash.h
    zlib1g-dev:header:zlib.h
    libdeflate-dev:header:libdeflate.h
    libutf8proc-dev:header:utf8proc.h
    ocl-icd-opencl-dev:header:CL/cl.h
)
# For the formats of cmake/optional_libraries.cmake.
format_packages=(
    libhdf5-dev:header:"hdf5/serial/hdf5.h hdf5.h"
    libtiff-dev:header:"$(uname -m)-linux-gnu/tiffio.h tiffio.h"
    libzstd-dev:header:zstd.h
    libblosc-dev:header:blosc.h
    liblz4-dev:header:lz4.h
    libprotobuf-c-dev:header:protobuf-c/protobuf-c.h
)
mpi_package=libopenmpi-dev:mpi:mpicc
emulation_packages=(pocl-opencl-icd:driver:pocl)
simulator_packages=(verilator:command:verilator g++:command:g++)
fashion_mnist=/usr/share/datasets/fashion-mnist
fashion_mnist_packages=(dataset-fashion-mnist:file:"$fashion_mnist/train-images-idx3-ubyte.gz")
python_packages=(python3:command:python3 python3-venv:module:ensurepip)
module_packages=(python3-dev:python-header:Python.h)
test_packages=(
    "${module_packages[@]}"
    "${simulator_packages[@]}"
    yosys:command:yosys
    iverilog:command:iverilog
    git:command:git
    clang:command:clang
    libcunit1-dev:header:CUnit/CUnit.h
    libopenblas-dev:header:openblas_config.h
    "$mpi_package"
    openmpi-bin:command:mpirun
    iproute2:command:ip
    pkg-config:command:pkg-config
    groff-base:command:groff
    oclgrind:command:oclgrind
    tcl:command:tclsh
    locales:file:/usr/share/i18n/charmaps
)
debian_torch=/usr/lib/python3/dist-packages/torch
torch_packages=()
# Where one of the following is not to be had, its tests skip, which CI does not allow.
if grep -qs bookworm /etc/os-release; then # whose XRT still has the no-op shim
    test_packages+=("libxrt1:file:/usr/lib/$(uname -m)-linux-gnu/libxrt_noop.so.2")
    torch_packages=(python3-torch:file:"$debian_torch/version.py")
    test_packages+=("${torch_packages[@]}")
    # The limits of tests/gpu are set for this Clang, and the two libraries are bitcode for it.
    test_packages+=(
        clang-15:command:clang-15
        libclc-15:file:/usr/lib/clc/nvptx64--nvidiacl.bc
        "rocm-device-libs:file:/usr/lib/$(uname -m)-linux-gnu/amdgcn/bitcode"
    )
fi
if command -v apt-get >/dev/null; then
    test_packages+=('mesa-opencl-icd:driver:Rusticl\|Mesa')
    # For the .deb.
    test_packages+=(dpkg-dev:command:dpkg-shlibdeps file:command:file)
fi
# For the NEON kernels.
if command -v apt-get >/dev/null && [[ $(uname -m) != aarch64 ]]; then
    test_packages+=(
        gcc-aarch64-linux-gnu:command:aarch64-linux-gnu-gcc
        libc6-dev-arm64-cross:file:/usr/aarch64-linux-gnu/include/stdio.h
        qemu-user:command:qemu-aarch64
    )
fi
object_cache_packages=(ccache:command:ccache)
allocator='' allocator_packages=()
if command -v apt-get >/dev/null; then
    allocator=/usr/lib/$(uname -m)-linux-gnu/libmimalloc.so
    allocator_packages=(libmimalloc-dev:file:"$allocator")
fi
lint_packages=(clang-tidy:command:clang-tidy shellcheck:command:shellcheck)
# The symbolizer turns a finding's addresses into lines.
fuzz_packages=(clang:command:clang libclang-rt-dev:fuzzer:-fsanitize=fuzzer
    llvm:command:llvm-symbolizer)
# torch.compile builds C++ extension modules.
bench_packages=(
    g++:command:g++
    "${module_packages[@]}"
    libblis-openmp-dev:header:blis.h
    libclblast-dev:header:clblast_c.h
    "${fashion_mnist_packages[@]}"
)

# A package that was removed but not purged leaves its .icd file, so the loader must find the library.
has_driver() {
    local library
    while read -r library; do
        [[ $(LD_TRACE_LOADED_OBJECTS=1 LD_PRELOAD=$library /bin/sh 2>&1 </dev/null) == *"cannot be preloaded"* ]] || return 0
    done < <(grep -Rhs "$1" /etc/OpenCL/vendors "${OCL_ICD_VENDORS:-/dev/null}")
    return 1
}

is_present() {
    local kind what
    IFS=: read -r _ kind what <<<"$1"
    case $kind in
    command) command -v "${what%% *}" ;;
    header) [[ -e /usr/include/${what%% *} ]] || ${CC:-cc} -E -x c - <<<"#include <${what##* }>" ;;
    file) [[ -e $what ]] ;;
    module) python3 -c "import $what" ;;
    python-header)
        [[ -e $(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')/$what ]]
        ;;
    fuzzer) clang "$what" -o /dev/null -x c - <<<'int LLVMFuzzerTestOneInput() { return 0; }' ;;
    mpi) "$what" -o /dev/null -x c - <<<$'#include <mpi.h>\nint main() { return MPI_Finalize(); }' ;;
    driver) has_driver "$what" ;;
    esac &>/dev/null
}

# Installs the entries that are missing. If it cannot, it lists them and fails.
install_missing() {
    local entry missing=() as_root=()
    for entry; do
        is_present "$entry" || missing+=("${entry%%:*}")
    done
    ((${#missing[@]})) || return 0

    if ! command -v apt-get >/dev/null; then
        say "please install your system's equivalents of these Debian packages: ${missing[*]}"
        return 1
    fi
    if ((EUID != 0)); then
        as_root=(sudo)
        if ! command -v sudo >/dev/null; then
            say "please ask an administrator to run: apt-get install ${missing[*]}"
            return 1
        fi
    fi
    say "installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}"
    local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq
        -o DPkg::Lock::Timeout=300)
    # One broken source fails the update, though the others may have all that is needed.
    [[ ${apt_is_updated:-} ]] || quietly "${apt[@]}" update || true
    apt_is_updated=true
    quietly "${apt[@]}" install -y --no-install-recommends "${missing[@]}" && return 0
    say "that failed; please run as root: apt-get install ${missing[*]}"
    return 1
}
