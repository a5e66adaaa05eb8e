/* What the parts of the extension module offload._native share. As in CPython, a function that
 * returns NULL or false has raised an exception, unless it says otherwise. */
#ifndef OFFLOAD_PYTHON_NATIVE_H
#define OFFLOAD_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL offload_numpy_api
#ifndef DEFINE_NUMPY_API
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>
#include <numpy/arrayscalars.h>
#if NPY_ABI_VERSION < 0x02000000
#error "The module is built with NumPy 2, and then runs with NumPy 1 too. These are older headers."
#endif

#include <offload.h>

/* The first member of a static type, in a form that clang-format leaves on its own line. */
#define TYPE_HEAD .ob_base = {PyObject_HEAD_INIT(NULL) 0}

extern PyTypeObject data_type, device_type, dispatcher_type, formula_type, graph_type, network_type,
    plan_type, product_type, program_type, script_type;

/* For memory from `allocate` that is freed at the end of its block. */
#define SCOPED_MEMORY __attribute__((cleanup(release_memory)))
void release_memory(void *address_of_pointer);
/* Zeroed, for PyMem_Free. */
void *allocate(Py_ssize_t count, size_t size);
/* The items of a tuple, which it borrows from, by PyArg_Parse's "s" or "y". For PyMem_Free. */
const char **strings_of(PyObject *tuple, const char *format);

typedef struct {
    char text[4096];
} ErrorText;

/* The thread's last error, as the command prints it. It needs no GIL. */
ErrorText last_error_text(void);
void raise_error(offload_status status, const ErrorText *error);
/* Raises the library's last error, if it failed and no exception has stopped it. */
bool succeeded(offload_status status);
/* Text from the library, which may quote a file name that is not UTF-8. None for NULL. */
PyObject *text_object(const char *text);
/* From a tuple of (name, value) pairs. */
offload_options *options_from(PyObject *pairs);

/* Time spent in the library without the GIL, during which Python's signal handlers still run. */
typedef struct {
    PyThreadState *thread; /* NULL while it holds the GIL */
    double since;
} Unlocked;

void unlocked_begin(Unlocked *unlocked);
/* Takes the GIL back, and returns the seconds that it was away. */
double unlocked_end(Unlocked *unlocked);
/* Runs the handlers of pending signals; false if one has raised an exception. Unless it is
 * `urgent`, it does so only now and then, since it may have to wait for the GIL. */
bool unlocked_poll(Unlocked *unlocked, bool urgent);

typedef struct Holder Holder;

/* An open device, at which Python's threads take turns. The GIL guards it. */
typedef struct {
    PyObject ob_base;
    offload_device *handle;
    unsigned long generation; /* of the process that it serves */
    PyThread_type_lock turn;
    int users;           /* threads that have the turn, or wait for it */
    unsigned long owner; /* the thread that has it, or 0 */
    Unlocked unlocked;
    struct Service *service; /* while Python reads the inputs of its call */
    Holder *dead;            /* those that wait for its turn to end, to be freed */
    PyObject *weak_references;
} Device;

/* Grows in each forked child. */
extern unsigned long process_generation;
bool device_watch_forks(void);

/* A forked child takes over a device, unless a thread was using it at the fork. */
static inline bool device_is_lost(Device *device)
{
    if (!device->users)
        device->generation = process_generation;
    return device->generation != process_generation;
}

/* Waits for the turn, and releases the GIL. */
bool device_enter(Device *device);
/* Undoes both, and raises what `status` calls for. */
bool device_leave(Device *device, offload_status status);

typedef offload_status Work(void *context);

/* Calls `work` in its turn. Once work on the cpu has proved so `*brief` that releasing the GIL
 * would cost as much, it keeps the GIL, which then keeps other threads out. */
bool device_run(Device *device, Work *work, void *context, bool *brief);

/* An object with a handle that was made from a device: an array, a plan, a product or a network. */
struct Holder {
    PyObject ob_base;
    Device *device;
    offload_data *data; /* it has one of these four */
    offload_formula *formula;
    offload_gemm *gemm;
    offload_mlp *mlp;
    bool brief;   /* see device_run */
    bool is_file; /* of data that is not kept */
    /* Of data that Python reads. It takes a list of boxes and the device, and gives arrays. */
    PyObject *reader;
    bool reads_many;         /* it is faster with several boxes at once */
    struct Service *service; /* during a call */
    Holder *next_dead;
};

/* A new object, whose device is entered so that its handle can be made. */
Holder *holder_begin(PyTypeObject *type, Device *device);
/* Leaves the device, and gives the object unless the status is a failure. */
PyObject *holder_finish(Holder *holder, offload_status status);
/* The handle is freed as soon as no thread is using the device. */
void holder_dealloc(PyObject *self);

static inline bool is_file(PyObject *object)
{
    return Py_IS_TYPE(object, &data_type) && ((Holder *)object)->is_file;
}

static inline bool is_read_by_python(PyObject *object)
{
    return Py_IS_TYPE(object, &data_type) && ((Holder *)object)->reader;
}

/* reading.c */

/* A context variable: the tuple of devices whose calls wait for the code that is running. */
extern PyObject *reading_devices;

/* Like device_run, for work that may read these inputs, so it never keeps the GIL. */
bool device_run_reading(Device *device, Work *work, void *context, PyObject *const *inputs,
                        Py_ssize_t count);
/* Whether the device is in reading_devices, and so its turn would never come. Raises nothing. */
bool device_waits_for_caller(Device *device);
/* An offload_box_reader, whose context is a Holder. */
bool request_box(void *context, const int64_t *first, const int64_t *count, void *elements);
bool service_goes_on(struct Service *service);

/* A converter for PyArg_ParseTuple, from a NumPy array or a kept one to a zeroed offload_argument.
 */
int read_argument(PyObject *object, void *place);

typedef struct {
    PyObject *deliver; /* takes an event's JSON, and a dict of its values */
    Unlocked *unlocked;
} Listener;

/* An offload_listener, whose context is a Listener. */
bool forward_event(const offload_event *event, void *context);

/* operand.c: Python's values as the library's arrays */

/* What a plan depends on, besides the shape and the strides. */
typedef struct {
    uint8_t dtype, rank;
    bool constant;
} OperandKind;

/* It borrows from the object that it describes. */
typedef struct {
    OperandKind kind;
    const npy_intp *shape, *strides; /* the strides are NULL for C order */
    offload_argument argument;
    union {
        bool truth;
        int64_t whole;
        double parts[2];
    } number;
} Operand;

/* False, with no exception, for what must be converted first: all but a plain array, a NumPy
 * scalar, a Python number or data, of a type and rank that the library has. */
bool operand_describe(PyObject *object, Operand *operand);

/* Its one element, if it is a single number that can be read as it lies; or NULL. */
static inline const void *operand_value(const Operand *operand)
{
    return operand->kind.rank || operand->argument.swapped ? NULL : operand->argument.elements;
}

/* An input that a plan was made for. */
typedef struct {
    PyObject *name; /* interned; NULL in the plan of a graph */
    OperandKind kind;
    bool strided;
    bool is_fixed; /* the plan is for one value of it */
    int64_t shape[OFFLOAD_MAX_RANK], strides[OFFLOAD_MAX_RANK];
} OperandForm;

static inline bool operand_has_form(const Operand *operand, const OperandForm *form)
{
    if (memcmp(&operand->kind, &form->kind, sizeof form->kind) != 0 ||
        form->strided != (operand->strides != NULL))
        return false;
    for (int axis = 0; axis < form->kind.rank; axis++) {
        if (operand->shape[axis] != form->shape[axis] ||
            (operand->strides && operand->strides[axis] != form->strides[axis] &&
             form->shape[axis] > 1))
            return false;
    }
    return true;
}

/* The result borrows from `form`. */
offload_array operand_keep_form(const Operand *operand, OperandForm *form);

/* Whether the spans of memory of two arrays meet. */
bool arrays_may_overlap(PyArrayObject *first, PyArrayObject *second);

/* A new reference, which cannot fail. */
PyArray_Descr *numpy_dtype(offload_dtype dtype);
/* A converter for PyArg_ParseTuple, from a NumPy dtype to an offload_dtype. */
int read_dtype(PyObject *object, void *place);
/* A new array, whose elements are not set. */
PyObject *array_of_form(const offload_array *form, bool fortran_order);

/* Where a NumPy scalar holds its number. */
static inline void *scalar_data(PyObject *scalar)
{
    return &((PyDoubleScalarObject *)scalar)->obval;
}

/* program.c */

typedef enum { FAILED = -1, MISSED, DONE } Outcome; /* only the first has raised an exception */

Py_ssize_t program_result_count(PyObject *program);
/* Sets the results to new references, if it is DONE. */
Outcome program_run(PyObject *self, PyObject *const *inputs, Py_ssize_t count, PyObject **results);

/* The module's functions */

PyObject *open_file(PyObject *module, PyObject *arguments);
PyObject *open_reader(PyObject *module, PyObject *arguments);
PyObject *keep_array(PyObject *module, PyObject *arguments);
PyObject *keep_zeros(PyObject *module, PyObject *arguments);
PyObject *list_devices(PyObject *module, PyObject *function);
PyObject *run_job(PyObject *module, PyObject *arguments);

#endif
