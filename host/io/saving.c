#include "io/saving.h"

#include "io/hdf5_output.h"
#include "io/npy.h"

const char *const save_format_names[] = {"npy", "hdf5", NULL};

Status save_format_of(const char *path, SaveFormat *format)
{
    static const char *const others[] = {".csv", ".tsv",  ".txt",  ".json",       ".npz", ".gz",
                                         ".bin", ".raw",  ".mat",  ".hdf",        ".nxs", ".nc",
                                         ".tif", ".tiff", ".zarr", ".safetensors"};
    const char *ending = strrchr(path, '.');
    const bool is_hdf5 =
        ending && (equal_in_any_case(ending, ".h5") || equal_in_any_case(ending, ".hdf5"));
    *format = is_hdf5 ? SAVE_AS_HDF5 : SAVE_AS_NPY;
    for (size_t i = 0; ending && i < COUNT_OF(others); i++) {
        const int stem = (int)(ending - path);
        if (equal_in_any_case(ending, others[i]))
            return FAIL(STATUS_INVALID,
                        "results are saved as .npy or HDF5, not as %s; name the file %.*s.npy or "
                        "%.*s.h5",
                        ending, stem, path, stem, path);
    }
    return STATUS_OK;
}

Status saving_begin(const PendingFile *file, SaveFormat format, const char *key, DType dtype,
                    const Shape *shape, bool fortran_order, Tensor *array)
{
    return format == SAVE_AS_HDF5 ? hdf5_output_begin(file, key, dtype, shape, array)
                                  : npy_begin(file, dtype, shape, fortran_order, array);
}

Status saving_check(const char *path, SaveFormat format, const char *key)
{
    return format == SAVE_AS_HDF5 ? hdf5_output_check(path, key) : STATUS_OK;
}
