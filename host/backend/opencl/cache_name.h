/* The folder that OpenCL binaries have in the cache of core/cache.h. */
#ifndef OFFLOAD_BACKEND_OPENCL_CACHE_NAME_H
#define OFFLOAD_BACKEND_OPENCL_CACHE_NAME_H

#define OPENCL_CACHE "opencl"

#endif
