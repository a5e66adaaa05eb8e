/* The process's servers (protocol.h). They start when they are needed, and end once they are idle.
 */
#ifndef OFFLOAD_IO_HDF5_SERVERS_H
#define OFFLOAD_IO_HDF5_SERVERS_H

#include "io/hdf5/protocol.h"

/* The build embeds the program, so that there is no file to find. */
extern const char hdf5_server_program[];
extern const size_t hdf5_server_program_size;

typedef struct {
    const Request *request;
    size_t request_size;
    const char *name; /* for errors */
    bool is_slow;     /* so that another server is better than a wait for a busy one */
    Poll poll;
    /* Gives the place for the reply's data. */
    Status (*place)(void *context, const Reply *reply, void **data);
    void *context;
} Exchange;

/* Any thread may call it. A reply that tells of a failure becomes this thread's error. */
Status hdf5_exchange(const Exchange *exchange, Reply *reply);

/* The libhdf5 of the Python environment that offload is installed in, or else of the python3 on
 * PATH. STATUS_INVALID, with no message, if there is none. */
Status hdf5_find_newer_library(char path[PATH_MAX]);

#endif
