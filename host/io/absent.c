/* Stands in for the readers whose libraries the build did not find. */
#include "core/optional_library.h"
#include "io/codecs/codecs.h"
#include "io/formats.h"

/* NOLINTBEGIN(misc-unused-parameters) */
#pragma GCC diagnostic ignored "-Wunused-parameter"

#ifndef OFFLOAD_HDF5_LIBRARY
Status hdf5_read(const ByteSource *source, const ArrayFileSpec *spec, Spool *spool, Tensor *array)
{
    return optional_library_absent("libhdf5-dev", source->name);
}
#endif

#ifndef OFFLOAD_TIFF_LIBRARY
Status tiff_read(const ByteSource *source, const ArrayFileSpec *spec, Spool *spool, Tensor *array)
{
    return optional_library_absent("libtiff-dev", source->name);
}
#endif

/* NOLINTEND(misc-unused-parameters) */

#ifndef OFFLOAD_ZSTD_LIBRARY
const Codec codec_zstd = {"zstd", .absent_package = "libzstd-dev"};
#endif

#ifndef OFFLOAD_BLOSC_LIBRARY
const Codec codec_blosc = {"blosc", .absent_package = "libblosc-dev"};
#endif

#ifndef OFFLOAD_LZ4_LIBRARY
const Codec codec_lz4 = {"lz4", .absent_package = "liblz4-dev"};
#endif
