#include "measure/agreement.h"

#include "core/file.h"
#include "runtime/gather.h"

#include <fcntl.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { PIECE = 1024, LARGEST_ELEMENT = 16 };

static double part_distance(double a, double b)
{
    if (a == b || (isnan(a) && isnan(b)))
        return 0;
    return isfinite(a) && isfinite(b) ? fabs(a - b) : INFINITY;
}

static void add_elements(Difference *difference, DType dtype, const void *a, const void *b)
{
    const double real = element_part(dtype, a, 0);
    double distance = part_distance(real, element_part(dtype, b, 0)), magnitude = fabs(real);
    if (magnitude >= 0x1p53 && dtype_is_integer(dtype))
        distance = fabs((double)(element_integer(dtype, a) - element_integer(dtype, b)));
    if (dtype_is_complex(dtype)) {
        const double imaginary = element_part(dtype, a, 1);
        const double apart = part_distance(imaginary, element_part(dtype, b, 1));
        /* hypot is slow, and matters only where it may set a record. */
        if (distance + apart > difference->distance)
            distance = hypot(distance, apart);
        if (!(magnitude + fabs(imaginary) <= difference->magnitude))
            magnitude = hypot(real, imaginary);
    }
    if (distance > difference->distance)
        difference->distance = distance;
    if (magnitude > difference->magnitude && isfinite(magnitude))
        difference->magnitude = magnitude;
}

typedef struct {
    uint64_t count;
    int64_t words[2][PIECE * LARGEST_ELEMENT / sizeof(int64_t)];
} Pieces;

static Status read_pieces(const Tensor *reference, const Tensor *other, uint64_t first, Poll poll,
                          Pieces *pieces)
{
    const uint64_t size = dtype_size(reference->dtype);
    pieces->count = min_u64(PIECE, shape_size(&reference->shape) - first);
    TRY(poll_caller(poll));
    TRY(tensor_read(reference, (int64_t)(first * size), pieces->words[0], pieces->count * size));
    return tensor_read(other, (int64_t)(first * size), pieces->words[1], pieces->count * size);
}

/* Adds the values that two indices pick from `searched`, and with `bounds` adds theirs to `*bound`.
 * `place` is the indices' own, in their arrays. */
static Status add_picked(const Allowance *allowance, uint64_t place, const int64_t indices[2],
                         Difference *difference, double *bound)
{
    const Tensor *searched = allowance->searched;
    const Axes axes = allowance->axes,
               later = shape_all_axes(&searched->shape) & ~(axes | (axes - 1));
    const uint64_t length = shape_extent(&searched->shape, axes);
    const uint64_t inner = shape_extent(&searched->shape, later),
                   size = dtype_size(searched->dtype);
    if ((uint64_t)indices[0] >= length || (uint64_t)indices[1] >= length) {
        difference->distance = indices[0] == indices[1] ? difference->distance : INFINITY;
        return STATUS_OK;
    }
    int64_t values[2][LARGEST_ELEMENT / sizeof(int64_t)];
    for (int side = 0; side < 2; side++) {
        const uint64_t picked =
            (place / inner * length + (uint64_t)indices[side]) * inner + place % inner;
        TRY(tensor_read(searched, (int64_t)(picked * size), values[side], size));
        double own = 0;
        if (allowance->bounds)
            TRY(tensor_read(allowance->bounds, (int64_t)(picked * sizeof own), &own, sizeof own));
        *bound += own;
    }
    add_elements(difference, searched->dtype, values[0], values[1]);
    return STATUS_OK;
}

/* Adds element `i` of the pieces, which start at `first`, or the values that it picks. */
static Status add_pair(const Allowance *allowance, DType dtype, const Pieces *pieces,
                       uint64_t first, uint64_t i, Difference *difference, double *bound)
{
    if (allowance->searched)
        return add_picked(allowance, first + i,
                          (int64_t[]){pieces->words[0][i], pieces->words[1][i]}, difference, bound);
    const uint64_t at = i * dtype_size(dtype);
    add_elements(difference, dtype, (const char *)pieces->words[0] + at,
                 (const char *)pieces->words[1] + at);
    return STATUS_OK;
}

Status difference_at_indices(const Tensor *reference, const Tensor *other, const Tensor *searched,
                             Axes axes, Poll poll, Difference *difference)
{
    const Allowance none = {.searched = searched, .axes = axes};
    Pieces pieces;
    *difference = (Difference){0};
    for (uint64_t first = 0; first < shape_size(&reference->shape); first += PIECE) {
        TRY(read_pieces(reference, other, first, poll, &pieces));
        for (uint64_t i = 0; i < pieces.count; i++)
            TRY(add_pair(&none, reference->dtype, &pieces, first, i, difference, &(double){0}));
    }
    return STATUS_OK;
}

Status difference_of(const Tensor *reference, const Tensor *other, Poll poll,
                     Difference *difference)
{
    return difference_at_indices(reference, other, NULL, 0, poll, difference);
}

double difference_error(Difference difference)
{
    if (difference.distance == 0)
        return 0;
    return difference.magnitude > 0 && isfinite(difference.magnitude)
               ? difference.distance / difference.magnitude
               : INFINITY;
}

Status error_within(const Allowance *allowance, const Tensor *reference, const Tensor *other,
                    Poll poll, double *error)
{
    Pieces pieces;
    *error = 0;
    for (uint64_t first = 0; first < shape_size(&reference->shape); first += PIECE) {
        double bounds[PIECE] = {0};
        TRY(read_pieces(reference, other, first, poll, &pieces));
        if (!allowance->searched)
            TRY(tensor_read(allowance->bounds, (int64_t)(first * sizeof *bounds), bounds,
                            pieces.count * sizeof *bounds));
        for (uint64_t i = 0; i < pieces.count; i++) {
            Difference one = {0};
            TRY(add_pair(allowance, reference->dtype, &pieces, first, i, &one, &bounds[i]));
            one.magnitude = fmax(allowance->least, fmin(bounds[i] / allowance->tolerance, DBL_MAX));
            if (!isinf(bounds[i]))
                *error = fmax(*error, difference_error(one));
        }
    }
    return STATUS_OK;
}

/* Every bit is inverted, which makes NaN of 0 and a number of NaN; but a bool stays 0 or 1. */
Status array_spoil(const Tensor *results, const Tensor *reference, Poll poll)
{
    const uint8_t inverted = reference->dtype == DTYPE_BOOL ? 1 : UINT8_MAX;
    const uint64_t total = tensor_bytes(reference);
    uint8_t piece[64 * KIB];
    for (uint64_t at = 0; at < total; at += sizeof piece) {
        const uint64_t bytes = min_u64(sizeof piece, total - at);
        TRY(poll_caller(poll));
        TRY(tensor_read(reference, (int64_t)at, piece, bytes));
        for (uint64_t i = 0; i < bytes; i++)
            piece[i] ^= inverted;
        TRY(tensor_write(results, at, piece, bytes));
    }
    return STATUS_OK;
}

void agreement_add(Agreement *agreement, const char *result, double error, double usual_tolerance)
{
    const double tolerance =
        agreement->asked && usual_tolerance ? *agreement->asked : usual_tolerance;
    const bool holds = error <= tolerance;
    if (holds == agreement_holds(agreement) ? error < agreement->error : holds)
        return;
    agreement->error = error;
    agreement->tolerance = tolerance;
    snprintf(agreement->result, sizeof agreement->result, "%s", error > 0 ? result : "");
}

#define READ_PIECE (64 * MIB)

static void release(const Tensor *array)
{
    if (array->kind == STORAGE_FILE)
        close(array->fd);
    else
        pages_free(array->data, max_u64(tensor_bytes(array), 1));
}

/* Takes the space at once where the file system can, so that the next array sees what is left. */
static Status reserve_disk(int fd, uint64_t bytes)
{
    struct statvfs disk;
    if (fstatvfs(fd, &disk) != 0 || !disk.f_blocks ||
        bytes <= (uint64_t)disk.f_bavail * disk.f_frsize) {
        if (fallocate(fd, 0, 0, (off_t)bytes) != 0 && ftruncate(fd, (off_t)bytes) != 0)
            return FAIL_ERRNO(STATUS_FAILED, "cannot write a temporary file");
        return STATUS_OK;
    }
    error_set(STATUS_FAILED,
              "a comparison holds whole arrays, and one of %s fits neither in memory nor among the "
              "temporary files; compare a smaller size, or set TMPDIR to a larger disk",
              size_text(bytes).text);
    return STATUS_FAILED;
}

Status array_store_add(ArrayStore *store, DType dtype, const Shape *shape, Tensor *array)
{
    *array = tensor_in_memory(dtype, shape, NULL);
    const uint64_t bytes = tensor_bytes(array);
    if (bytes > store->room && shape->rank > 0) {
        array->kind = STORAGE_FILE;
        array->path = "a temporary file";
        store->spilled = true;
        TRY(file_open_temporary(NULL, &array->fd));
    } else {
        store->room -= min_u64(bytes, store->room);
        if (!(array->data = pages_allocate(max_u64(bytes, 1))))
            return FAIL(STATUS_FAILED, "out of memory for the matrices; lower --memory");
    }
    if (LIST_PUSH(store->arrays, *array))
        return array->kind == STORAGE_FILE ? reserve_disk(array->fd, bytes) : STATUS_OK;
    release(array);
    return FAIL_NO_MEMORY();
}

Status array_store_read_in(ArrayStore *store, Tensor *array, Poll poll)
{
    uint64_t span = tensor_bytes(array) ? dtype_size(array->dtype) : 0;
    for (int axis = 0; span && axis < array->shape.rank; axis++)
        span += (array->shape.dims[axis] - 1) * (uint64_t)array->strides[axis];
    if (span > store->room) {
        store->spilled = true;
        return STATUS_OK;
    }
    Tensor copy;
    TRY(array_store_add(store, DTYPE_UINT8, &(Shape){1, {span}}, &copy));
    for (uint64_t at = 0; at < span; at += READ_PIECE) {
        TRY(poll_caller(poll));
        TRY(tensor_read(array, (int64_t)at, (char *)copy.data + at,
                        min_u64(READ_PIECE, span - at)));
    }
    array->kind = STORAGE_HOST;
    array->data = copy.data;
    return STATUS_OK;
}

void array_store_clear(ArrayStore *store)
{
    for (size_t i = 0; i < store->arrays.count; i++)
        release(&store->arrays.items[i]);
    free(store->arrays.items);
    *store = (ArrayStore){0};
}
