#include "native.h"

#include <pthread.h>
#include <time.h>

#define POLL_SECONDS 0.1
#define BRIEF_SECONDS 50e-6
enum { WAIT_MICROSECONDS = 100000 };

unsigned long process_generation;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

void unlocked_begin(Unlocked *unlocked)
{
    unlocked->thread = PyEval_SaveThread();
    unlocked->since = now();
}

double unlocked_end(Unlocked *unlocked)
{
    const double seconds = now() - unlocked->since;
    PyEval_RestoreThread(unlocked->thread);
    unlocked->thread = NULL;
    return seconds;
}

bool unlocked_poll(Unlocked *unlocked, bool urgent)
{
    if (!unlocked->thread || (!urgent && now() - unlocked->since < POLL_SECONDS))
        return true;
    unlocked_end(unlocked);
    const bool calm = !PyErr_Occurred() && PyErr_CheckSignals() == 0;
    unlocked_begin(unlocked);
    return calm;
}

static void count_fork(void)
{
    process_generation++;
}

bool device_watch_forks(void)
{
    return pthread_atfork(NULL, NULL, count_fork) == 0 || PyErr_NoMemory();
}

static void free_holder(Holder *holder)
{
    offload_data_free(holder->data);
    offload_formula_free(holder->formula);
    offload_gemm_free(holder->gemm);
    offload_mlp_free(holder->mlp);
    PyObject_Free(holder);
}

static void free_dead(Device *device)
{
    for (Holder *holder; (holder = device->dead); free_holder(holder))
        device->dead = holder->next_dead;
}

void holder_dealloc(PyObject *self)
{
    Holder *holder = (Holder *)self;
    Device *device = holder->device;
    Py_CLEAR(holder->reader);
    holder->next_dead = device->dead;
    device->dead = holder;
    if (!device->users)
        free_dead(device);
    Py_DECREF(device);
}

static bool wait_for_turn(Device *device)
{
    PyLockStatus status = PyThread_acquire_lock_timed(device->turn, 0, 0);
    while (status != PY_LOCK_ACQUIRED && PyErr_CheckSignals() == 0) {
        PyThreadState *thread = PyEval_SaveThread();
        status = PyThread_acquire_lock_timed(device->turn, WAIT_MICROSECONDS, 1);
        PyEval_RestoreThread(thread);
    }
    return status == PY_LOCK_ACQUIRED;
}

bool device_enter(Device *device)
{
    const unsigned long thread = PyThread_get_thread_ident();
    if (device_is_lost(device)) {
        PyErr_SetString(PyExc_RuntimeError, "another thread was using this device at the fork; "
                                            "make the array or network again in this process");
        return false;
    }
    if (device_waits_for_caller(device)) {
        PyErr_SetString(PyExc_RuntimeError,
                        "this device is waiting for the array that is being read, and so cannot "
                        "help to compute it; use no kept arrays in the outer call, or compute the "
                        "array first");
        return false;
    }
    if (device->owner == thread) {
        PyErr_SetString(PyExc_RuntimeError, "a signal handler cannot use the device that it has "
                                            "interrupted; set a flag there instead");
        return false;
    }
    device->users++;
    if (!wait_for_turn(device)) {
        device->users--;
        return false;
    }
    device->owner = thread;
    unlocked_begin(&device->unlocked);
    return true;
}

static bool end_turn(Device *device, offload_status status)
{
    const bool fine = succeeded(status);
    free_dead(device);
    device->owner = 0;
    device->users--;
    PyThread_release_lock(device->turn);
    return fine;
}

bool device_leave(Device *device, offload_status status)
{
    unlocked_end(&device->unlocked);
    return end_turn(device, status);
}

Holder *holder_begin(PyTypeObject *type, Device *device)
{
    Holder *holder = (Holder *)type->tp_alloc(type, 0);
    if (!holder)
        return NULL;
    holder->device = (Device *)Py_NewRef(device);
    if (!device_enter(device))
        Py_CLEAR(holder);
    return holder;
}

PyObject *holder_finish(Holder *holder, offload_status status)
{
    if (!device_leave(holder->device, status))
        Py_CLEAR(holder);
    return (PyObject *)holder;
}

bool device_run(Device *device, Work *work, void *context, bool *brief)
{
    if (*brief && !device->users) {
        const offload_status status = work(context);
        return status == OFFLOAD_OK || succeeded(status);
    }
    if (!device_enter(device))
        return false;
    const double start = device->unlocked.since;
    const offload_status status = work(context);
    const bool polled = device->unlocked.since != start;
    if (unlocked_end(&device->unlocked) < BRIEF_SECONDS && !polled && status == OFFLOAD_OK)
        *brief = strcmp(offload_device_describe(device->handle)->kind, "cpu") == 0;
    return end_turn(device, status);
}

static bool keep_going(void *context)
{
    Device *device = context;
    return device->service ? service_goes_on(device->service)
                           : unlocked_poll(&device->unlocked, false);
}

static bool open_handle(Device *device, const char *name, PyObject *pairs)
{
    device->turn = PyThread_allocate_lock();
    if (!device->turn)
        return PyErr_NoMemory();
    offload_options *options = options_from(pairs);
    if (!options)
        return false;
    unlocked_begin(&device->unlocked);
    const offload_status status = offload_device_open(name, options, &device->handle);
    unlocked_end(&device->unlocked);
    offload_options_free(options);
    offload_device_set_poll(device->handle, keep_going, device);
    return succeeded(status);
}

static PyObject *device_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    const char *name;
    PyObject *pairs;
    if (!PyArg_ParseTuple(arguments, "sO!", &name, &PyTuple_Type, &pairs))
        return NULL;
    Device *device = (Device *)type->tp_alloc(type, 0);
    if (!device)
        return NULL;
    device->generation = process_generation;
    if (!open_handle(device, name, pairs))
        Py_CLEAR(device);
    return (PyObject *)device;
}

static void device_dealloc(PyObject *self)
{
    Device *device = (Device *)self;
    if (device->weak_references)
        PyObject_ClearWeakRefs(self);
    if (!device_is_lost(device)) {
        free_dead(device);
        offload_device_close(device->handle);
        if (device->turn)
            PyThread_free_lock(device->turn);
    }
    Py_TYPE(self)->tp_free(self);
}

static PyObject *device_notice(PyObject *self, PyObject *Py_UNUSED(unused))
{
    Device *device = (Device *)self;
    if (!device_enter(device))
        return NULL;
    unlocked_end(&device->unlocked);
    PyObject *notice = text_object(offload_device_notice(device->handle));
    end_turn(device, OFFLOAD_OK);
    return notice;
}

static PyObject *device_lost(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return PyBool_FromLong(device_is_lost((Device *)self));
}

static PyObject *device_id(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return text_object(offload_device_describe(((Device *)self)->handle)->id);
}

static PyObject *device_memory(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return PyLong_FromUnsignedLongLong(offload_device_memory_budget(((Device *)self)->handle));
}

static PyMethodDef methods[] = {
    {"memory", device_memory, METH_NOARGS, NULL},
    {"id", device_id, METH_NOARGS, NULL},
    {"notice", device_notice, METH_NOARGS, NULL},
    {"is_lost", device_lost, METH_NOARGS, NULL},
    {0},
};

PyTypeObject device_type = {
    TYPE_HEAD,
    .tp_name = "offload._native.OpenDevice",
    .tp_basicsize = sizeof(Device),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_weaklistoffset = offsetof(Device, weak_references),
    .tp_new = device_new,
    .tp_dealloc = device_dealloc,
    .tp_methods = methods,
};
