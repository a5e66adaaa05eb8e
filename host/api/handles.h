/* What lies behind the public handles, and what the parts of the API share. */
#ifndef OFFLOAD_API_HANDLES_H
#define OFFLOAD_API_HANDLES_H

#include "core/float_mode.h"
#include "events/events.h"
#include "io/array_file.h"
#include "language/formula.h"
#include "runtime/kept.h"
#include "session/device.h"

struct offload_data {
    Tensor array;
    offload_array form;
    ArrayFile file; /* with `path`, unless it is kept */
    char *path;
    bool has_reader; /* the caller's, in place of the file; it then owns the chunked array */
    Names columns;   /* of a table */
    Text notice;
    ChangeWatch watch;  /* of the file, during a run */
    struct stat before; /* that run */
    bool defers_checks; /* until offload_data_end_reading */
    KeptArray *kept;    /* with `device`; or NULL */
    offload_device *device;
};

/* Fills in `spec`, which is zeroed but for any reader of tables. It is of no use afterwards. */
Status data_open_file(offload_data *data, const char *path, const char *settings, Poll poll,
                      ArrayFileSpec *spec);
/* Ends a public call that makes data: gives it its form and hands it over, or frees it. */
offload_status data_hand_over(Status status, offload_data *made, offload_data **data);

/* Call these around a run that reads the data. The second fails if its file was written to
 * meanwhile, or is damaged. They take NULL. */
Status data_begin_reading(offload_data *data);
Status data_end_reading(offload_data *data, Poll poll);

/* Refuses a file, and an array that is kept on any other device. */
Status data_check_kept(const offload_data *data, const offload_device *device, const char *name);
/* A kept array as a matrix of this shape. Axes of length 1 do not count. */
Status data_as_matrix(const offload_data *data, const offload_device *device, const char *name,
                      const Shape *shape, Tensor *matrix);

/* Returns from a public function if a pointer argument is NULL. */
#define REQUIRE(argument) REQUIRE_IN(__func__, argument)
#define REQUIRE_IN(function, argument)                                                             \
    do {                                                                                           \
        if (!(argument))                                                                           \
            return public_status(FAIL(STATUS_INVALID, "%s: %s is NULL", function, #argument));     \
    } while (0)

/* The same for the place of a new handle, which is NULL from then on unless the call succeeds. */
#define REQUIRE_PLACE(handle)                                                                      \
    REQUIRE(handle);                                                                               \
    *(handle) = NULL

/* Fills zeroed options. Call options_clear whether or not it succeeds. */
Status options_copy(const offload_options *from, offload_options *to);
void options_clear(offload_options *options);

/* Checks a caller's form, and describes it as an array in memory, with no data yet. */
Status tensor_of_form(const offload_array *form, Tensor *array);

/* Checks a formula's input, and describes it in both ways. The type borrows its name. */
Status input_type_of_form(const offload_array *form, InputType *type, Tensor *array);

/* The arguments of offload_formula_compile and its kin. */
typedef struct {
    offload_device *device; /* or NULL */
    const offload_array *inputs;
    size_t input_count;
    const char *const *outputs;
    size_t output_count;
    bool any_order;
    bool only_checks; /* as it does with no device too */
    bool measures;    /* lengths, from `arguments`, which take the place of `values` */
    const void *const *values;
    const offload_argument *arguments;
    const InputType *types; /* of the inputs, or NULL if their forms tell all */
    Formula *parsed;
} FormulaRequest;

/* Takes over `parsed`, even if it fails. */
Status formula_handle_create(const FormulaRequest *request, offload_formula **formula);

/* Asks the caller's poll whether to go on. `device` may be NULL. */
Poll device_handle_poll(offload_device *device);

#endif
