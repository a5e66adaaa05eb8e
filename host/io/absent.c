/* Stands in for the readers whose libraries the build did not find. */
#include "core/optional_library.h"
#include "io/formats.h"

/* NOLINTBEGIN(misc-unused-parameters) */
#pragma GCC diagnostic ignored "-Wunused-parameter"

#ifndef OFFLOAD_HDF5_LIBRARY
Status hdf5_read(const ByteSource *source, const ArrayFileSpec *spec, Spool *spool, Tensor *array)
{
    return optional_library_absent("libhdf5-dev", source->name);
}
#endif

#ifndef OFFLOAD_MATIO_LIBRARY
Status matlab_read(const ByteSource *source, const ArrayFileSpec *spec, Spool *spool, Tensor *array)
{
    return optional_library_absent("libmatio-dev", source->name);
}
#endif

#ifndef OFFLOAD_TIFF_LIBRARY
Status tiff_read(const ByteSource *source, const ArrayFileSpec *spec, Spool *spool, Tensor *array)
{
    return optional_library_absent("libtiff-dev", source->name);
}
#endif

/* NOLINTEND(misc-unused-parameters) */
