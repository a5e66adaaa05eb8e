#include "runtime/image.h"
#include "runtime/run.h"

#include <stdlib.h>

/* Half of a smaller budget might be too little for a product's panels. */
#define LEAST_MEMORY_FOR_IMAGES (8 * MIB)

static Heap *heap_of(const KeptArray *kept)
{
    return &kept->executor->heap;
}

static uint64_t host_bytes(const Tensor *host)
{
    return max_u64(tensor_bytes(host), 1);
}

Status kept_create_over(Executor *executor, const Tensor *host, KeptArray **kept)
{
    KeptArray *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_NO_MEMORY();
    *made = (KeptArray){.executor = executor, .host = *host};
    made->host.kept = made;
    executor->kept_count++;
    *kept = made;
    return STATUS_OK;
}

Status kept_create(Executor *executor, DType dtype, const Shape *shape, KeptArray **kept)
{
    Tensor host = tensor_in_memory(dtype, shape, NULL);
    if (!(host.data = pages_allocate(host_bytes(&host))))
        return FAIL(STATUS_FAILED, "out of memory for a kept array; stream it from a file instead");
    const Status status = kept_create_over(executor, &host, kept);
    if (status == STATUS_OK)
        (*kept)->owns_host = true;
    else
        pages_free(host.data, host_bytes(&host));
    return status;
}

/* Takes NULL for the one to spare. */
static void drop_images(KeptArray *kept, Image *spared)
{
    for (Image *image = kept->images, *next; image; image = next) {
        next = image->next;
        image->next = NULL;
        if (image != spared) {
            heap_free(heap_of(kept), &image->block);
            free(image);
        }
    }
    kept->images = spared;
    kept->host_is_stale = false;
    kept->is_being_written = spared != NULL;
}

void kept_forget(KeptArray *kept)
{
    drop_images(kept, NULL);
}

void kept_free(KeptArray *kept)
{
    if (!kept)
        return;
    kept_forget(kept);
    heap_trim(heap_of(kept));
    kept->executor->kept_count--;
    if (kept->owns_host)
        pages_free(kept->host.data, host_bytes(&kept->host));
    free(kept);
}

const Tensor *kept_array(const KeptArray *kept)
{
    return &kept->host;
}

static bool lay_out(DType dtype, const IndexMap *map, Axes row_axes, ImageForm *form)
{
    *form = (ImageForm){*map,
                        {map->shape, .row_axes = row_axes},
                        .tensor = {STORAGE_DEVICE, dtype, .shape.rank = map->shape.rank}};
    Layout *layout = &form->layout;
    layout->rows = shape_extent(&layout->shape, row_axes);
    layout->columns = shape_extent(&layout->shape, layout_column_axes(layout));
    form->pitch = padded_line_bytes(layout->columns, dtype_size(dtype));

    /* The tensor's axes are the view's, in order of falling step. */
    int order[MAX_RANK] = {0};
    int64_t down = (int64_t)form->pitch, across = (int64_t)dtype_size(dtype);
    for (int axis = map->shape.rank - 1; axis >= 0; axis--) {
        int place = 0;
        for (int other = 0; other < map->shape.rank; other++)
            place += map->steps[other] > map->steps[axis] ||
                     (map->steps[other] == map->steps[axis] && other < axis);
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): ranks are small */
        int64_t *stride = row_axes >> axis & 1 ? &down : &across;
        order[place] = axis;
        form->tensor.shape.dims[place] = map->shape.dims[axis];
        form->tensor.strides[place] = *stride;
        *stride *= (int64_t)map->shape.dims[axis];
    }
    const IndexMap sorted = index_map_permute(map, order);
    return index_map_is_dense(&sorted);
}

bool image_form_of_view(const Tensor *array, const IndexMap *map, Axes row_axes, ImageForm *form)
{
    return shape_size(&map->shape) == shape_size(&array->shape) &&
           lay_out(array->dtype, map, row_axes, form);
}

ImageForm image_form_of_rows(const Tensor *array, uint64_t rows)
{
    const IndexMap map = index_map_dense(&(Shape){2, {rows, shape_size(&array->shape) / rows}});
    ImageForm form;
    lay_out(array->dtype, &map, 1, &form);
    return form;
}

/* Whether every element has the same place in both. */
static bool forms_equal(const ImageForm *a, const ImageForm *b)
{
    const IndexMap whole = index_map_dense(&a->tensor.shape), in_a = tensor_memory(&a->tensor);
    IndexMap in_b = tensor_memory(&b->tensor);
    return a->converted == b->converted && a->precision == b->precision &&
           image_form_bytes(a) == image_form_bytes(b) && index_map_compose(&whole, &in_b, &in_b) &&
           index_map_equal(&in_a, &in_b);
}

static BlockRows rows_of_image(const Image *image)
{
    const ImageForm *form = &image->form;
    return (BlockRows){image->block.address, form->pitch, form->layout.rows, form->layout.columns,
                       dtype_size(form->tensor.dtype)};
}

static View view_in_form(const Tensor *array, const ImageForm *form)
{
    View view;
    view_init(&view, array, &form->map, dtype_size(array->dtype), &form->layout);
    return view;
}

static Status gather_rows(Executor *executor, const View *view, const Rectangle *piece, char *rows,
                          uint64_t pitch)
{
    TRY(gather_add(&executor->gather, view, piece, rows, pitch));
    return gather_run(&executor->gather, executor->pool);
}

static Status fill_piece(void *context, const Rectangle *piece, char *rows, uint64_t pitch)
{
    const View *view = context;
    return gather_rows(view->array->kept->executor, view, piece, rows, pitch);
}

static Status take_piece(void *context, const Rectangle *piece, char *rows, uint64_t pitch)
{
    return scatter_rows(context, piece, rows, pitch);
}

/* Between an image and the host's copy. */
static Status move_image(const Image *image, bool uploads, RunCounters *counters)
{
    const KeptArray *kept = image->kept;
    const BlockRows rows = rows_of_image(image);
    const ImageForm flat = image_form_of_rows(&kept->host, 1);
    if (kept->host.kind == STORAGE_HOST && forms_equal(&image->form, &flat))
        return heap_copy(heap_of(kept), rows.address, kept->host.data, tensor_bytes(&kept->host),
                         uploads, counters);
    View view = view_in_form(&kept->host, &image->form);
    return uploads ? heap_upload(heap_of(kept), &rows, (PieceVisitor){fill_piece, &view}, counters)
                   : heap_launch_and_download(heap_of(kept), NULL, 0, &rows,
                                              (PieceVisitor){take_piece, &view}, counters);
}

/* The image with the array's own values that was used last; or NULL. */
static Image *latest_image(const KeptArray *kept)
{
    Image *latest = NULL;
    for (Image *image = kept->images; image; image = image->next) {
        if (image_has_values(image) && (!latest || image->block.last_use > latest->block.last_use))
            latest = image;
    }
    return latest;
}

Status kept_fetch(KeptArray *kept, RunCounters *counters)
{
    if (kept->host_is_stale)
        TRY(move_image(latest_image(kept), false, counters));
    kept->host_is_stale = false;
    return STATUS_OK;
}

/* The latest image answers for the others. */
static Status save_image(Block *block, RunCounters *counters)
{
    const Image *image = (Image *)block;
    return image == latest_image(image->kept) ? kept_fetch(image->kept, counters) : STATUS_OK;
}

static Image *find_image(const KeptArray *kept, const ImageForm *form)
{
    Image *image = kept->images;
    while (image && !forms_equal(&image->form, form))
        image = image->next;
    return image;
}

/* Where the image's block is new, the caller fills it or frees it. */
static Status place_image(KeptArray *kept, const ImageForm *form, RunCounters *counters,
                          Image **placed)
{
    Heap *heap = heap_of(kept);
    *placed = NULL;
    if (heap->passage.bytes) {
        TRY(heap_pin(heap, &heap->passage, counters));
        if (!heap->passage.is_placed)
            return STATUS_OK;
        kept->passage_pins++;
    }
    Image *image = find_image(kept, form);
    if (!image) {
        if (!(image = malloc(sizeof *image)))
            return FAIL_NO_MEMORY();
        *image = (Image){{.bytes = image_form_bytes(form)}, kept, *form, kept->images};
        image->block.save = form->converted ? NULL : save_image;
        kept->images = image;
    }
    TRY(heap_pin(heap, &image->block, counters));
    if (image->block.is_placed)
        *placed = image;
    else if (heap->passage.bytes) {
        heap_unpin(&heap->passage);
        kept->passage_pins--;
    }
    return STATUS_OK;
}

void kept_unpin(KeptArray *kept)
{
    if (!kept)
        return;
    kept->host_is_stale |= kept->is_being_written && kept->images->block.is_placed;
    kept->is_being_written = false;
    for (Image *image = kept->images; image; image = image->next)
        image->block.pins = 0;
    for (; kept->passage_pins; kept->passage_pins--)
        heap_unpin(&heap_of(kept)->passage);
}

/* An image from which the device can make that form, and the copy that does it; or NULL. */
static Image *find_source(const KeptArray *kept, const ImageForm *form, DeviceCopy *copy)
{
    const Rectangle whole = {0, 0, form->layout.rows, form->layout.columns};
    for (Image *image = kept->images; image; image = image->next) {
        const Tensor *from = &image->form.tensor;
        View view;
        if (!image_has_values(image) || form == &image->form ||
            !view_init(&view, from, &form->map, dtype_size(from->dtype), &form->layout))
            continue;
        *copy = view_copy(&view, &whole, 0, form->pitch);
        copy->from += image->block.address;
        if (device_can_copy(kept->executor->device, copy))
            return image;
    }
    return NULL;
}

static Status fill_image(Image *image, RunCounters *counters)
{
    Heap *heap = heap_of(image->kept);
    DeviceCopy copy;
    if (find_source(image->kept, &image->form, &copy)) {
        copy.to = image->block.address;
        return heap_finish(heap, heap->device->backend->copy(heap->device, 0, heap->main, &copy),
                           counters);
    }
    image->block.last_use = 0; /* so that it is not the one fetched */
    TRY(kept_fetch(image->kept, counters));
    image->block.last_use = heap->clock;
    return move_image(image, true, counters);
}

/* The host does the arithmetic on single numbers. */
static bool belongs_on_device(const KeptArray *kept)
{
    return heap_of(kept)->passage.bytes && shape_size(&kept->host.shape) > 1;
}

static Status pin_filled(KeptArray *kept, const ImageForm *form, RunCounters *counters,
                         Image **image)
{
    TRY(place_image(kept, form, counters, image));
    const Status status =
        *image && (*image)->block.is_new ? fill_image(*image, counters) : STATUS_OK;
    if (status != STATUS_OK)
        heap_free(heap_of(kept), &(*image)->block);
    return status;
}

/* Has an image ready, if it can, from which the device makes that form. No strides lead from some
 * forms to others, but they lead to a single row, and from there. */
static Status prepare_source(KeptArray *kept, const ImageForm *form, RunCounters *counters,
                             Image **source)
{
    const ImageForm flat = image_form_of_rows(&kept->host, 1);
    DeviceCopy copy;
    *source = find_source(kept, form, &copy);
    if (*source) { /* the last to be evicted for the new one */
        (*source)->block.last_use = ++heap_of(kept)->clock;
    } else if (find_source(kept, &flat, &copy)) {
        TRY(pin_filled(kept, &flat, counters, source));
        if (*source)
            heap_unpin(&(*source)->block);
        *source = find_source(kept, form, &copy);
    }
    return STATUS_OK;
}

Status image_pin(KeptArray *kept, const ImageForm *form, Fill fill, RunCounters *counters,
                 Image **image)
{
    Image *found = find_image(kept, form), *source = found && found->block.is_placed ? found : NULL;
    *image = NULL;
    if (fill == FILL_NOT)
        drop_images(kept, source);
    if (!belongs_on_device(kept))
        return STATUS_OK;
    if (fill == FILL_NOT) {
        TRY(place_image(kept, form, counters, image));
        drop_images(kept, *image);
        return STATUS_OK;
    }
    if (!source)
        TRY(prepare_source(kept, form, counters, &source));
    return source || fill == FILL_ANYHOW ? pin_filled(kept, form, counters, image) : STATUS_OK;
}

/* The new values are laid out as the old ones were last used. */
Status kept_write(KeptArray *kept, const Tensor *from)
{
    const Image *latest = latest_image(kept);
    const ImageForm form = latest ? latest->form : image_form_of_rows(&kept->host, 1);
    const Layout flat = {.shape = from->shape, .rows = 1, .columns = shape_size(&from->shape)};
    kept_forget(kept);
    if (!flat.columns)
        return STATUS_OK;
    View view;
    view_init(&view, from, NULL, dtype_size(from->dtype), &flat);
    TRY(gather_rows(kept->executor, &view, &(Rectangle){0, 0, 1, flat.columns}, kept->host.data,
                    tensor_bytes(from)));
    Image *image;
    const Status status = image_pin(kept, &form, FILL_ANYHOW, &(RunCounters){0}, &image);
    kept_unpin(kept);
    return status;
}

/* Of the host's copy, if there is no image. */
static Tensor matrix_of(const KeptArray *kept, uint64_t rows, const Image *image)
{
    const Shape shape = {2, {rows, shape_size(&kept->host.shape) / rows}};
    if (!image)
        return tensor_in_memory(kept->host.dtype, &shape, kept->host.data);
    Tensor matrix = tensor_in_memory(image->form.tensor.dtype, &shape, block_memory(&image->block));
    if (heap_of(kept)->main) {
        matrix.kind = STORAGE_DEVICE;
        matrix.strides[0] = (int64_t)padded_line_bytes(shape.dims[1], dtype_size(matrix.dtype));
    }
    return matrix;
}

/* The host converts what the device cannot, and names a number that overflows. */
static Status convert(Image *image, const Image *wide, View on_host, RunCounters *counters)
{
    bool overflows = false;
    if (wide)
        TRY(image_round(wide, image, counters, &overflows));
    if (wide && !overflows)
        return STATUS_OK;
    TRY(kept_fetch(image->kept, counters));
    const BlockRows rows = rows_of_image(image);
    return heap_upload(heap_of(image->kept), &rows, (PieceVisitor){fill_piece, &on_host}, counters);
}

/* In host memory, such images leave half of the budget to the step. */
static bool has_room_to_convert(const KeptArray *kept, const ImageForm *form)
{
    const Heap *heap = heap_of(kept);
    const uint64_t half = heap_share(heap, 2).host;
    if (heap->passage.bytes)
        return belongs_on_device(kept);
    return 2 * half >= LEAST_MEMORY_FOR_IMAGES &&
           half + image_form_bytes(form) <= heap_block_room(heap);
}

static Status pin_converted(KeptArray *kept, uint64_t rows, const View *conversion,
                            RunCounters *counters, Image **image)
{
    Heap *heap = heap_of(kept);
    const bool narrows = precision_size(conversion->precision) < sizeof(float);
    const Tensor converted = tensor_in_memory(
        narrows ? DTYPE_UINT16 : precision_dtype(conversion->precision), &kept->host.shape, NULL);
    ImageForm form = image_form_of_rows(&converted, rows);
    form.converted = true;
    form.precision = conversion->precision;
    if (!heap->passage.bytes)
        form.pitch = tensor_bytes(&converted) / rows;
    const Image *found = find_image(kept, &form);
    *image = NULL;
    if ((found && found->block.is_placed) || has_room_to_convert(kept, &form))
        TRY(place_image(kept, &form, counters, image));
    if (!*image || !(*image)->block.is_new)
        return STATUS_OK;
    const ImageForm wide_form = image_form_of_rows(&kept->host, rows);
    Image *wide = NULL;
    Status status = narrows && kept->host.dtype == DTYPE_FLOAT32
                        ? image_pin(kept, &wide_form, FILL_ON_DEVICE, counters, &wide)
                        : STATUS_OK;
    if (status == STATUS_OK)
        status = convert(*image, wide, *conversion, counters);
    if (wide)
        heap_unpin(&wide->block);
    if (status != STATUS_OK)
        heap_free(heap, &(*image)->block);
    return status;
}

Status kept_pin_input(KeptArray *kept, uint64_t rows, const View *conversion, RunCounters *counters,
                      Tensor *matrix)
{
    const ImageForm form = image_form_of_rows(&kept->host, rows);
    Image *image;
    TRY(conversion ? pin_converted(kept, rows, conversion, counters, &image)
                   : image_pin(kept, &form, FILL_ANYHOW, counters, &image));
    *matrix = matrix_of(kept, rows, image);
    return image ? STATUS_OK : kept_fetch(kept, counters);
}

Status kept_pin_output(KeptArray *kept, uint64_t rows, RunCounters *counters, Tensor *matrix)
{
    const ImageForm form = image_form_of_rows(&kept->host, rows);
    Image *image;
    TRY(image_pin(kept, &form, FILL_NOT, counters, &image));
    *matrix = matrix_of(kept, rows, image);
    return STATUS_OK;
}
