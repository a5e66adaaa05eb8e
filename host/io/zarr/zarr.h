/* Zarr 2 and 3 in a local folder. read.c finds the array, metadata.c describes it, chunks.c finds a
 * chunk's bytes, and filters.c turns those into elements. */
#ifndef OFFLOAD_IO_ZARR_ZARR_H
#define OFFLOAD_IO_ZARR_ZARR_H

#include "core/text.h"
#include "io/chunked.h"
#include "io/codecs/codecs.h"

#include <jansson.h>

/* A folder of a store, with its metadata. Empty when zeroed. */
typedef struct {
    enum { NODE_NONE, NODE_GROUP, NODE_ARRAY } kind;
    int version;
    Text path; /* of the metadata's file */
    json_t *metadata;
} ZarrNode;

/* `folder` ends in a slash. One without metadata, or that does not exist, is NODE_NONE. */
Status zarr_node_open(const char *folder, ZarrNode *node);
void zarr_node_close(ZarrNode *node);
/* Names the attributes by which xarray would change the stored numbers, or gives NULL. */
Status zarr_node_encoding(const char *folder, const ZarrNode *node, const char **encoding);
/* The `wanted` names in a folder, in natural order. Anything but a folder has none. */
Status zarr_list_folder(const char *folder, bool (*wanted)(const char *name), Names *names);
/* False unless it is a list of at most MAX_RANK sizes. */
bool zarr_parse_shape(const json_t *sizes, Shape *shape);

typedef struct {
    DType dtype;
    bool swapped;
} StoredType;

typedef uint32_t Checksum(uint32_t so_far, const void *bytes, size_t size);

/* One of the things that were done to a chunk when it was written. */
typedef struct {
    enum { FILTER_TRANSPOSE, FILTER_DELTA, FILTER_SHUFFLE, FILTER_CODEC, FILTER_CHECKSUM } kind;
    uint64_t most_bytes; /* that went into it */

    StoredType sums, differences; /* delta */
    size_t element_size;          /* shuffle */
    const Codec *codec;
    Checksum *checksum;
    bool checksum_leads;
} Filter;

enum { MOST_FILTERS = 8 };

/* A file that holds a grid of chunks, and an index with the offset and size of each. */
typedef struct {
    int axes[MAX_RANK]; /* of the array, from the index's slowest to its fastest */
    bool index_leads, index_is_swapped, index_has_checksum;
} Sharding;

typedef struct {
    int version;
    StoredType type;
    Shape shape, chunk;
    Shape file;         /* what one file holds: a chunk or a shard */
    int axes[MAX_RANK]; /* of the array, from a stored chunk's slowest to its fastest */
    bool fortran_order;
    unsigned char fill[16]; /* in the stored byte order */

    bool keys_have_prefix; /* c/0/0, and not 0/0 */
    char separator;        /* 0 if the metadata does not say */
    bool is_sharded;
    Sharding sharding;

    Filter filters[MOST_FILTERS + 1]; /* in the order of writing */
    size_t filter_count;
    uint64_t most_stored_bytes; /* of a chunk */
} ZarrArray;

/* Refuses what cannot be read, and loads the libraries that its codecs need. */
Status zarr_describe(const ZarrNode *node, ZarrArray *array);
/* Sets `fill`, once it has its type. False if the value is not one of that type. */
bool zarr_parse_fill(const json_t *value, ZarrArray *array);

/* Turns the `size` bytes in the first buffer of `scratch` into a chunk. `name` is for errors. */
Status zarr_unfilter(const ZarrArray *array, const char *name, size_t size, void *to,
                     ChunkScratch *scratch);
Checksum zarr_crc32c;

/* Makes `tensor` read the array in `folder`. That path ends in a slash, and its first `root_length`
 * bytes name the folder `root_fd`, which is borrowed. */
Status zarr_open_chunks(const ZarrArray *array, int root_fd, const char *folder, size_t root_length,
                        Tensor *tensor);

#endif
