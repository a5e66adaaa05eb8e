/* How a kept array lies on the device, and copying it there and back. */
#include "runtime/run.h"

#define MOST_PIECE_BYTES (8 * MIB)
/* A transposed layout has fewer, and is scattered with all of them at once. */
#define FEWEST_PIECE_ROWS 16

static Image lay_out(KeptArray *kept, Axes row_axes, uint64_t element_size)
{
    Image image = {.kept = kept, .element_size = element_size};
    Layout *layout = &image.layout;
    *layout = (Layout){.shape = shape_without_ones(&kept->host.shape), .row_axes = row_axes};
    layout->rows = shape_extent(&layout->shape, row_axes);
    layout->columns = shape_extent(&layout->shape, layout_column_axes(layout));
    image.pitch = padded_line_bytes(layout->columns, element_size);
    image.bytes = layout->rows * image.pitch;
    return image;
}

Image image_make(KeptArray *kept, Axes row_axes)
{
    return lay_out(kept, row_axes, dtype_size(kept->host.dtype));
}

/* Rows that need no padding lie end to end, as formulas also take them. */
Image image_make_matrix(KeptArray *kept, uint64_t rows)
{
    const Image image = image_make(kept, rows > 1);
    return image.bytes == tensor_bytes(&kept->host) ? image_make(kept, 0) : image;
}

Image image_make_converted(KeptArray *kept, uint64_t rows, Precision precision)
{
    Image image = lay_out(kept, rows > 1, precision_size(precision));
    image.converted = image.blank = true;
    image.precision = precision;
    return image;
}

Tensor image_array(const Image *image)
{
    const Layout *layout = &image->layout;
    Tensor array = {.kind = STORAGE_DEVICE,
                    .dtype = image->kept->host.dtype,
                    .shape = layout->shape,
                    .data = operand_host_memory(image->address)};
    int64_t down = (int64_t)image->pitch, across = (int64_t)dtype_size(array.dtype);
    for (int axis = layout->shape.rank - 1; axis >= 0; axis--) {
        int64_t *stride = layout->row_axes >> axis & 1 ? &down : &across;
        array.strides[axis] = *stride;
        *stride *= (int64_t)layout->shape.dims[axis];
    }
    return array;
}

typedef struct {
    const Image *image;
    bool uploads;
    ImageSource source; /* of an upload, unless that is of the host's copy */
    RunCounters *counters;
    char *rows; /* of the piece in hand */
    uint64_t pitch;
} Transfer;

static Status copy_bytes(const Transfer *transfer, uint64_t offset, char *host, uint64_t bytes)
{
    const Executor *executor = transfer->image->kept->executor;
    Device *device = executor->device;
    Buffer *buffer = executor->depot.buffer;
    RunCounters *counters = transfer->counters;
    offset += transfer->image->address;
    *(transfer->uploads ? &counters->bytes_to_device : &counters->bytes_from_device) += bytes;
    const Status queued = transfer->uploads
                              ? device->backend->write(device, 0, buffer, offset, host, bytes)
                              : device->backend->read(device, 0, buffer, offset, host, bytes);
    TRY(device->backend->wait(device, 0, &counters->times));
    return queued;
}

static Status copy_rows(const Transfer *transfer, const Rectangle *piece)
{
    const Image *image = transfer->image;
    const uint64_t size = image->element_size;
    const uint64_t start = piece->row * image->pitch + piece->column * size;
    if (transfer->pitch == image->pitch)
        return copy_bytes(transfer, start, transfer->rows, piece->rows * image->pitch);
    for (uint64_t row = 0; row < piece->rows; row++)
        TRY(copy_bytes(transfer, start + row * image->pitch, transfer->rows + row * transfer->pitch,
                       piece->columns * size));
    return STATUS_OK;
}

static Status move_piece(const Transfer *transfer, const Rectangle *piece)
{
    const Tensor *host = &transfer->image->kept->host;
    const Layout *layout = &transfer->image->layout;
    View view;
    view_init(&view, host, NULL, dtype_size(host->dtype), layout);
    if (!transfer->uploads) {
        TRY(copy_rows(transfer, piece));
        return scatter_rows(&view, piece, transfer->rows, transfer->pitch);
    }
    const ImageSource *source = &transfer->source;
    if (source->load) {
        TRY(source->load(source->context, piece, transfer->rows, transfer->pitch));
        return copy_rows(transfer, piece);
    }
    Executor *executor = transfer->image->kept->executor;
    TRY(gather_add(&executor->gather, &view, piece, transfer->rows, transfer->pitch));
    TRY(gather_run(&executor->gather, executor->pool));
    return copy_rows(transfer, piece);
}

static Status move_pieces(const Transfer *transfer, uint64_t most_rows)
{
    const Layout *layout = &transfer->image->layout;
    const uint64_t most_columns = transfer->pitch / transfer->image->element_size;
    for (uint64_t row = 0; row < layout->rows; row += most_rows) {
        for (uint64_t column = 0; column < layout->columns; column += most_columns)
            TRY(move_piece(transfer,
                           &(Rectangle){row, column, min_u64(most_rows, layout->rows - row),
                                        min_u64(most_columns, layout->columns - column)}));
    }
    return STATUS_OK;
}

static Status move_image(Transfer transfer)
{
    const Image *image = transfer.image;
    const Tensor *host = &image->kept->host;
    if (!image->layout.row_axes && !image->converted)
        return copy_bytes(&transfer, 0, host->data, tensor_bytes(host));
    transfer.pitch = min_u64(image->pitch, MOST_PIECE_BYTES / FEWEST_PIECE_ROWS);
    const uint64_t rows = min_u64(image->layout.rows, MOST_PIECE_BYTES / transfer.pitch);
    transfer.rows = pages_allocate(rows * transfer.pitch);
    const Status status = transfer.rows ? move_pieces(&transfer, rows) : FAIL_NO_MEMORY();
    pages_free(transfer.rows, rows * transfer.pitch);
    return status;
}

Status image_upload(const Image *image, RunCounters *counters)
{
    return move_image((Transfer){.image = image, .uploads = true, .counters = counters});
}

Status image_download(const Image *image, RunCounters *counters)
{
    return move_image((Transfer){.image = image, .counters = counters});
}

Status image_fill(Image *image, ImageSource source, RunCounters *counters)
{
    TRY(move_image(
        (Transfer){.image = image, .uploads = true, .source = source, .counters = counters}));
    image->blank = false;
    return STATUS_OK;
}
