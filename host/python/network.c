/* A network. _mlp.py sees to it that the arrays are dense and native, and of its widths. */
#include "native.h"

static bool read_settings(PyObject *pairs, offload_mlp_setting *settings)
{
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(pairs); i++) {
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(pairs, i), "sy", &settings[i].name,
                              &settings[i].value))
            return false;
    }
    return true;
}

static offload_dtype dtype_of(PyArrayObject *array)
{
    Operand operand;
    /* The library refuses bools. */
    return operand_describe((PyObject *)array, &operand) ? operand.kind.dtype : OFFLOAD_BOOL;
}

/* From (operation, name) or (operation, name, matrix). */
static bool read_step(PyObject *tuple, offload_mlp_step *step)
{
    PyArrayObject *matrix = NULL;
    if (!PyArg_ParseTuple(tuple, "sy|O!", &step->operation, &step->name, &PyArray_Type, &matrix))
        return false;
    if (matrix && PyArray_NDIM(matrix) == 2) {
        step->values = PyArray_DATA(matrix);
        step->dtype = dtype_of(matrix);
        step->rows = PyArray_DIM(matrix, 0);
        step->columns = PyArray_DIM(matrix, 1);
    }
    return true;
}

/* `given` is what Source.for_library gives. */
static PyObject *import_network(PyTypeObject *type, Device *device, PyObject *given,
                                const offload_mlp_setting *settings, size_t count)
{
    offload_mlp_source source = {0};
    PyObject *tuples, *texts;
    PyArrayObject *numbers;
    int gives_vector;
    if (!PyArg_ParseTuple(given, "sO!O!O!p", &source.name, &PyTuple_Type, &tuples, &PyTuple_Type,
                          &texts, &PyArray_Type, &numbers, &gives_vector))
        return NULL;
    SCOPED_MEMORY offload_mlp_step *steps = allocate(PyTuple_GET_SIZE(tuples), sizeof *steps);
    SCOPED_MEMORY const char **names = steps ? strings_of(texts, "y") : NULL;
    if (!names)
        return NULL;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(tuples); i++) {
        if (!read_step(PyTuple_GET_ITEM(tuples, i), &steps[source.step_count++]))
            return NULL;
    }
    source.steps = steps;
    source.gives_vector = gives_vector;
    source.class_names = names;
    source.class_numbers = PyArray_SIZE(numbers) ? PyArray_DATA(numbers) : NULL;
    source.class_count = (size_t)(PyTuple_GET_SIZE(texts) + PyArray_SIZE(numbers));
    Holder *network = holder_begin(type, device);
    if (!network)
        return NULL;
    return holder_finish(
        network, offload_mlp_import(device->handle, &source, settings, count, &network->mlp));
}

static PyObject *network_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    Device *device;
    PyObject *file, *pairs;
    const char *path = NULL;
    if (!PyArg_ParseTuple(arguments, "O!OO!", &device_type, &device, &file, &PyTuple_Type,
                          &pairs) ||
        (file != Py_None && !PyTuple_Check(file) && !PyArg_Parse(file, "y", &path)))
        return NULL;
    const size_t count = (size_t)PyTuple_GET_SIZE(pairs);
    SCOPED_MEMORY offload_mlp_setting *settings =
        allocate(PyTuple_GET_SIZE(pairs), sizeof *settings);
    if (!settings || !read_settings(pairs, settings))
        return NULL;
    if (PyTuple_Check(file))
        return import_network(type, device, file, settings, count);
    Holder *network = holder_begin(type, device);
    if (!network)
        return NULL;
    return holder_finish(
        network, path ? offload_mlp_load(device->handle, path, settings, count, &network->mlp)
                      : offload_mlp_create(device->handle, settings, count, &network->mlp));
}

typedef struct {
    offload_typed_samples typed;
    offload_data *file; /* in place of x; or NULL */
} Samples;

/* For PyArg_ParseTuple: a pair of inputs, and a vector of labels or a matrix of targets. */
static int read_samples(PyObject *pair, void *samples)
{
    PyObject *given;
    PyArrayObject *y;
    offload_argument x = {0};
    if (!PyArg_ParseTuple(pair, "OO!", &given, &PyArray_Type, &y) || !read_argument(given, &x))
        return false;
    const offload_typed_samples typed = {.rows = PyArray_DIM(y, 0),
                                         .x = x.elements,
                                         .labels = PyArray_NDIM(y) == 1 ? PyArray_DATA(y) : NULL,
                                         .targets = PyArray_NDIM(y) == 1 ? NULL : PyArray_DATA(y),
                                         .x_dtype = x.data ? OFFLOAD_FLOAT32
                                                           : dtype_of((PyArrayObject *)given),
                                         .targets_dtype = dtype_of(y)};
    *(Samples *)samples = (Samples){typed, x.data};
    return true;
}

static PyObject *leave(Holder *network, offload_status status)
{
    return device_leave(network->device, status) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *network_train(PyObject *self, PyObject *arguments)
{
    Holder *network = (Holder *)self;
    Samples train, test = {0};
    PyObject *pair;
    long long epochs;
    Listener listener = {.unlocked = &network->device->unlocked};
    if (!PyArg_ParseTuple(arguments, "O&OLO", read_samples, &train, &pair, &epochs,
                          &listener.deliver) ||
        (pair != Py_None && !read_samples(pair, &test)) || !device_enter(network->device))
        return NULL;
    return leave(network, offload_mlp_train_with(network->mlp, &train.typed, train.file,
                                                 pair != Py_None ? &test.typed : NULL, test.file,
                                                 epochs, forward_event, &listener));
}

static PyObject *network_test(PyObject *self, PyObject *pair)
{
    Holder *network = (Holder *)self;
    Samples samples;
    offload_test result;
    if (!read_samples(pair, &samples) || !device_enter(network->device) ||
        !device_leave(network->device,
                      offload_mlp_test_with(network->mlp, &samples.typed, samples.file, &result)))
        return NULL;
    const offload_regression *fit = offload_mlp_regression(network->mlp);
    return Py_BuildValue("Ldddd", (long long)result.rows, result.loss, result.accuracy, fit->r2,
                         fit->rmse);
}

static PyObject *network_predict(PyObject *self, PyObject *arguments)
{
    Holder *network = (Holder *)self;
    PyObject *given;
    long long rows;
    offload_argument x = {0}, outputs = {0};
    if (!PyArg_ParseTuple(arguments, "OLO&", &given, &rows, read_argument, &outputs) ||
        !read_argument(given, &x))
        return NULL;
    const offload_dtype dtype = x.data ? OFFLOAD_FLOAT32 : dtype_of((PyArrayObject *)given);
    if (!device_enter(network->device))
        return NULL;
    return leave(network, offload_mlp_predict_with(network->mlp, &x, dtype, rows, &outputs));
}

static PyObject *network_counters(PyObject *self, PyObject *Py_UNUSED(unused))
{
    const offload_counters *last = offload_mlp_counters(((Holder *)self)->mlp);
    return Py_BuildValue("{sksksksdsd}", "bytes_to_device", last->bytes_to_device,
                         "bytes_from_device", last->bytes_from_device, "launches", last->launches,
                         "kernel_seconds", last->kernel_seconds, "transfer_seconds",
                         last->transfer_seconds);
}

static PyObject *network_save(PyObject *self, PyObject *file)
{
    Holder *network = (Holder *)self;
    const char *path;
    if (!PyArg_Parse(file, "y", &path) || !device_enter(network->device))
        return NULL;
    return leave(network, offload_mlp_save(network->mlp, path));
}

static PyObject *network_widths(PyObject *self, PyObject *Py_UNUSED(unused))
{
    const offload_mlp_info *info = offload_mlp_describe(((Holder *)self)->mlp);
    return PyArray_IntTupleFromIntp((int)info->layer_count + 1, (const npy_intp *)info->widths);
}

/* `texts` has one for each input, or is NULL. */
static PyObject *input_texts(const offload_mlp_info *info, const char *const *texts)
{
    const Py_ssize_t count = texts ? info->widths[0] : 0;
    PyObject *names = PyTuple_New(count);
    for (Py_ssize_t i = 0; names && i < count; i++) {
        PyObject *name = text_object(texts[i]);
        if (name)
            PyTuple_SET_ITEM(names, i, name);
        else
            Py_CLEAR(names);
    }
    return names;
}

static PyObject *network_input_names(PyObject *self, PyObject *Py_UNUSED(unused))
{
    const offload_mlp_info *info = offload_mlp_describe(((Holder *)self)->mlp);
    return input_texts(info, info->input_names);
}

static PyObject *network_input_categories(PyObject *self, PyObject *Py_UNUSED(unused))
{
    const offload_mlp_info *info = offload_mlp_describe(((Holder *)self)->mlp);
    return input_texts(info, info->input_categories);
}

/* Takes a tuple of bytes. */
static PyObject *network_name_inputs(PyObject *self, PyObject *tuple)
{
    Holder *network = (Holder *)self;
    SCOPED_MEMORY const char **names = strings_of(tuple, "y");
    if (!names || !device_enter(network->device))
        return NULL;
    return leave(network,
                 offload_mlp_name_inputs(network->mlp, names, (size_t)PyTuple_GET_SIZE(tuple)));
}

static PyObject *network_table_columns(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return PyLong_FromLongLong(offload_mlp_describe(((Holder *)self)->mlp)->table_columns);
}

static PyObject *network_gives_vector(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return PyBool_FromLong(offload_mlp_describe(((Holder *)self)->mlp)->gives_vector);
}

static PyObject *network_notice(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return Py_BuildValue("z", offload_mlp_describe(((Holder *)self)->mlp)->notice);
}

static PyObject *network_classes(PyObject *self, PyObject *Py_UNUSED(unused))
{
    const offload_mlp_info *info = offload_mlp_describe(((Holder *)self)->mlp);
    if (!info->class_count)
        Py_RETURN_NONE;
    PyObject *labels = PyTuple_New(info->class_count);
    for (Py_ssize_t i = 0; labels && i < info->class_count; i++) {
        PyObject *label =
            info->class_names
                ? text_object(info->class_names[i])
                : PyLong_FromLongLong(info->class_numbers ? info->class_numbers[i] : i);
        if (label)
            PyTuple_SET_ITEM(labels, i, label);
        else
            Py_CLEAR(labels);
    }
    return labels;
}

/* Takes a tuple of bytes. */
static PyObject *network_name_classes(PyObject *self, PyObject *tuple)
{
    Holder *network = (Holder *)self;
    SCOPED_MEMORY const char **names = strings_of(tuple, "y");
    if (!names || !device_enter(network->device))
        return NULL;
    return leave(network,
                 offload_mlp_name_classes(network->mlp, names, (size_t)PyTuple_GET_SIZE(tuple)));
}

/* With a tuple of categories, rather than None, the network learns its inputs from the table. */
static PyObject *network_open_table(PyObject *self, PyObject *arguments)
{
    Holder *network = (Holder *)self;
    const char *path, *settings;
    PyObject *tuple;
    if (!PyArg_ParseTuple(arguments, "yyO", &path, &settings, &tuple))
        return NULL;
    SCOPED_MEMORY const char **categories = tuple == Py_None ? NULL : strings_of(tuple, "y");
    const size_t count = categories ? (size_t)PyTuple_GET_SIZE(tuple) : 0;
    Holder *data =
        categories || tuple == Py_None ? holder_begin(&data_type, network->device) : NULL;
    if (!data)
        return NULL;
    data->is_file = true;
    return holder_finish(
        data, categories ? offload_mlp_learn_table(network->mlp, path, settings, categories, count,
                                                   &data->data)
                         : offload_mlp_open_table(network->mlp, path, settings, &data->data));
}

static PyMethodDef methods[] = {
    {"train", network_train, METH_VARARGS, NULL},
    {"test", network_test, METH_O, NULL},
    {"predict", network_predict, METH_VARARGS, NULL},
    {"counters", network_counters, METH_NOARGS, NULL},
    {"save", network_save, METH_O, NULL},
    {"widths", network_widths, METH_NOARGS, NULL},
    {"input_names", network_input_names, METH_NOARGS, NULL},
    {"input_categories", network_input_categories, METH_NOARGS, NULL},
    {"name_inputs", network_name_inputs, METH_O, NULL},
    {"table_columns", network_table_columns, METH_NOARGS, NULL},
    {"gives_vector", network_gives_vector, METH_NOARGS, NULL},
    {"notice", network_notice, METH_NOARGS, NULL},
    {"classes", network_classes, METH_NOARGS, NULL},
    {"name_classes", network_name_classes, METH_O, NULL},
    {"open_table", network_open_table, METH_VARARGS, NULL},
    {0},
};

PyTypeObject network_type = {
    TYPE_HEAD,
    .tp_name = "offload._native.Network",
    .tp_basicsize = sizeof(Holder),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = network_new,
    .tp_dealloc = holder_dealloc,
    .tp_methods = methods,
};
