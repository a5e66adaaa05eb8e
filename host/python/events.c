/* Jobs and device listings. Their events reach Python as JSON, but results as NumPy values. */
#include "native.h"

static bool append(const char *bytes, size_t length, void *json)
{
    const Py_ssize_t used = PyByteArray_GET_SIZE(json);
    if (PyByteArray_Resize(json, used + (Py_ssize_t)length) < 0)
        return false;
    memcpy(PyByteArray_AS_STRING(json) + used, bytes, length);
    return true;
}

static PyObject *copy_of(const offload_value *value)
{
    PyArrayObject *array = (PyArrayObject *)array_of_form(&value->form, false);
    if (array && PyArray_NBYTES(array))
        memcpy(PyArray_DATA(array), value->data, (size_t)PyArray_NBYTES(array));
    return array ? PyArray_Return(array) : NULL;
}

static PyObject *values_of(const offload_result *result)
{
    PyObject *values = PyDict_New();
    for (size_t i = 0; values && i < result->value_count; i++) {
        PyObject *value = copy_of(result->values[i]);
        if (!value || PyDict_SetItemString(values, result->values[i]->form.name, value) < 0)
            Py_CLEAR(values);
        Py_XDECREF(value);
    }
    return values;
}

static bool deliver(PyObject *function, offload_event event)
{
    offload_result result = event.result ? *event.result : (offload_result){0};
    PyObject *values = values_of(&result);
    result.value_count = 0;
    if (event.result)
        event.result = &result;
    PyObject *json = values ? PyByteArray_FromStringAndSize("", 0) : NULL, *reply = NULL;
    if (json && succeeded(offload_event_write_json(&event, append, json)))
        reply = PyObject_CallFunctionObjArgs(function, json, values, NULL);
    const bool delivered = reply;
    Py_XDECREF(values);
    Py_XDECREF(json);
    Py_XDECREF(reply);
    return delivered;
}

bool forward_event(const offload_event *event, void *context)
{
    Listener *listener = context;
    /* A live stream has no progress, and may go straight back to waiting for a frame. */
    if (event->kind == OFFLOAD_EVENT_PROGRESS)
        return unlocked_poll(listener->unlocked, !event->progress);
    unlocked_end(listener->unlocked);
    const bool delivered = !PyErr_Occurred() && deliver(listener->deliver, *event);
    unlocked_begin(listener->unlocked);
    return delivered;
}

static bool apply_settings(offload_job *job, PyObject *pairs)
{
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(pairs); i++) {
        const char *path, *value;
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(pairs, i), "sy", &path, &value) ||
            !succeeded(offload_job_set(job, path, value)))
            return false;
    }
    return true;
}

PyObject *run_job(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *path;
    PyObject *settings, *pairs;
    Unlocked unlocked;
    Listener listener = {.unlocked = &unlocked};
    if (!PyArg_ParseTuple(arguments, "yO!O!O", &path, &PyTuple_Type, &settings, &PyTuple_Type,
                          &pairs, &listener.deliver))
        return NULL;
    offload_job *job = NULL;
    offload_options *options = options_from(pairs);
    bool fine = options && succeeded(offload_job_open(path, &job)) && apply_settings(job, settings);
    if (fine) {
        unlocked_begin(&unlocked);
        const offload_status status = offload_job_run(job, options, forward_event, &listener);
        unlocked_end(&unlocked);
        fine = succeeded(status);
    }
    offload_job_free(job);
    offload_options_free(options);
    return fine ? Py_NewRef(Py_None) : NULL;
}

PyObject *list_devices(PyObject *Py_UNUSED(module), PyObject *function)
{
    offload_device_list *list;
    Unlocked unlocked;
    unlocked_begin(&unlocked);
    const offload_status status = offload_device_list_create(&list);
    unlocked_end(&unlocked);
    if (!succeeded(status))
        return NULL;
    bool fine = true;
    for (size_t i = 0; fine && i < offload_device_list_count(list); i++)
        fine = deliver(function, (offload_event){.kind = OFFLOAD_EVENT_DEVICE,
                                                 .device = offload_device_list_get(list, i)});
    offload_device_list_free(list);
    return fine ? Py_NewRef(Py_None) : NULL;
}
