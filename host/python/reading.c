/* Calls whose inputs Python reads. The library works on a thread of its own meanwhile, and the
 * calling thread reads the boxes that it asks for. So readers run under the caller's locks and
 * context, get its signals, and need not be thread-safe; and no other thread enters Python. */
#include "native.h"

#include <pthread.h>
#include <time.h>

enum { NANOSECONDS = 1000000000, POLL_NANOSECONDS = 100000000, GATHER_NANOSECONDS = 200000 };

/* It lies on the stack of the thread that waits for it. */
typedef struct Request {
    Holder *data;
    const int64_t *first, *count;
    void *elements;
    bool is_done;
    struct Request *next;
} Request;

typedef struct Service {
    pthread_mutex_t mutex;
    pthread_cond_t asked, answered;
    Request *requests;
    /* Only the calling thread stops it. It touches no request afterwards. */
    bool is_stopped, is_finished;
    Device *device;
    pthread_t thread;
    Work *work;
    void *context;
    offload_status status;
    ErrorText error;
} Service;

PyObject *reading_devices;

/* The library's side */

bool request_box(void *context, const int64_t *first, const int64_t *count, void *elements)
{
    Request request = {.data = context, .first = first, .count = count, .elements = elements};
    Service *service = request.data->service;
    if (!service)
        return false;
    pthread_mutex_lock(&service->mutex);
    if (!service->is_stopped) {
        Request **end = &service->requests;
        while (*end)
            end = &(*end)->next;
        *end = &request;
        pthread_cond_signal(&service->asked);
    }
    while (!request.is_done && !service->is_stopped)
        pthread_cond_wait(&service->answered, &service->mutex);
    pthread_mutex_unlock(&service->mutex);
    return request.is_done;
}

bool service_goes_on(Service *service)
{
    pthread_mutex_lock(&service->mutex);
    const bool goes_on = !service->is_stopped;
    pthread_mutex_unlock(&service->mutex);
    return goes_on;
}

static void *do_work(void *context)
{
    Service *service = context;
    service->status = service->work(service->context);
    if (service->status != OFFLOAD_OK)
        service->error = last_error_text();
    pthread_mutex_lock(&service->mutex);
    service->is_finished = true;
    pthread_cond_signal(&service->asked);
    pthread_mutex_unlock(&service->mutex);
    return NULL;
}

/* The caller's side */

/* Takes all the requests for the array that was asked for first. With the mutex held. */
static Request *take_requests(Service *service)
{
    Request *taken = NULL, **end = &taken;
    for (Request **link = &service->requests; *link;) {
        Request *request = *link;
        if (taken && request->data != taken->data) {
            link = &request->next;
            continue;
        }
        *link = request->next;
        request->next = NULL;
        *end = request;
        end = &request->next;
    }
    return taken;
}

/* False once the work has ended. There may be no requests, so that signals are seen to. */
static bool wait_for_requests(Service *service, Request **taken)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += (until.tv_nsec + POLL_NANOSECONDS) / NANOSECONDS;
    until.tv_nsec = (until.tv_nsec + POLL_NANOSECONDS) % NANOSECONDS;
    pthread_mutex_lock(&service->mutex);
    if (!service->requests && !service->is_finished)
        pthread_cond_timedwait(&service->asked, &service->mutex, &until);
    if (service->requests && service->requests->data->reads_many) {
        pthread_mutex_unlock(&service->mutex);
        nanosleep(&(struct timespec){.tv_nsec = GATHER_NANOSECONDS}, NULL);
        pthread_mutex_lock(&service->mutex);
    }
    *taken = take_requests(service);
    const bool is_finished = service->is_finished;
    pthread_mutex_unlock(&service->mutex);
    return !is_finished;
}

static PyObject *boxes_of(const Request *requests, int rank)
{
    PyObject *boxes = PyList_New(0);
    for (const Request *request = requests; boxes && request; request = request->next) {
        PyObject *box =
            Py_BuildValue("NN", PyArray_IntTupleFromIntp(rank, (const npy_intp *)request->first),
                          PyArray_IntTupleFromIntp(rank, (const npy_intp *)request->count));
        if (!box || PyList_Append(boxes, box) < 0)
            Py_CLEAR(boxes);
        Py_XDECREF(box);
    }
    return boxes;
}

/* Python never sees the library's memory, since a traceback could keep a view of it. */
static bool copy_next(PyObject *arrays, const offload_array *form, const Request *request)
{
    PyObject *array = PyIter_Next(arrays), *room = NULL;
    if (array && PyArray_CheckExact(array))
        room = PyArray_NewFromDescr(&PyArray_Type, numpy_dtype(form->dtype), form->rank,
                                    (const npy_intp *)request->count, NULL, request->elements,
                                    NPY_ARRAY_WRITEABLE, NULL);
    else if (!PyErr_Occurred())
        PyErr_SetString(PyExc_TypeError, "a reader must give an array for each box");
    const bool fine = room && PyArray_CopyInto((PyArrayObject *)room, (PyArrayObject *)array) == 0;
    Py_XDECREF(room);
    Py_XDECREF(array);
    return fine;
}

static bool answer(Service *service, Request *requests)
{
    const Holder *data = requests->data;
    const offload_array *form = offload_data_form(data->data);
    PyObject *boxes = boxes_of(requests, form->rank);
    PyObject *given =
        boxes ? PyObject_CallFunction(data->reader, "OO", boxes, service->device) : NULL;
    PyObject *arrays = given ? PyObject_GetIter(given) : NULL;
    while (arrays && requests && copy_next(arrays, form, requests)) {
        Request *request = requests;
        requests = request->next;
        pthread_mutex_lock(&service->mutex);
        request->is_done = true;
        pthread_cond_broadcast(&service->answered);
        pthread_mutex_unlock(&service->mutex);
    }
    Py_XDECREF(arrays);
    Py_XDECREF(given);
    Py_XDECREF(boxes);
    return !requests;
}

static __attribute__((noinline)) void answer_all(Service *service, Unlocked *unlocked)
{
    bool fine = true;
    for (Request *requests; fine && wait_for_requests(service, &requests);) {
        unlocked_end(unlocked);
        fine = PyErr_CheckSignals() == 0 && (!requests || answer(service, requests));
        unlocked_begin(unlocked);
    }
}

static void stop(void *context)
{
    Service *service = context;
    pthread_mutex_lock(&service->mutex);
    service->is_stopped = true;
    service->requests = NULL;
    pthread_cond_broadcast(&service->answered);
    pthread_mutex_unlock(&service->mutex);
    pthread_join(service->thread, NULL);
}

/* At its exit Python ends a daemon thread where it asks for the GIL. The work uses that thread's
 * stack, so it is stopped then too. */
static __attribute__((noinline)) void serve(Service *service, Unlocked *unlocked)
{
    pthread_cleanup_push(stop, service);
    answer_all(service, unlocked);
    pthread_cleanup_pop(true);
}

static void attach(Service *service, Device *device, PyObject *const *inputs, Py_ssize_t count)
{
    device->service = service;
    for (Py_ssize_t i = 0; i < count; i++) {
        if (is_read_by_python(inputs[i]))
            ((Holder *)inputs[i])->service = service;
    }
}

static bool run_served(Service *service, PyObject *const *inputs, Py_ssize_t count)
{
    Device *device = service->device;
    if (!device_enter(device))
        return false;
    attach(service, device, inputs, count);
    const bool started = pthread_create(&service->thread, NULL, do_work, service) == 0;
    if (started)
        serve(service, &device->unlocked);
    attach(NULL, device, inputs, count);
    if (!device_leave(device, OFFLOAD_OK))
        return false;
    if (!started)
        PyErr_SetString(PyExc_RuntimeError, "cannot start a thread");
    else if (service->status != OFFLOAD_OK)
        raise_error(service->status, &service->error);
    return !PyErr_Occurred();
}

bool device_waits_for_caller(Device *device)
{
    PyObject *devices;
    if (!device->users || PyContextVar_Get(reading_devices, NULL, &devices) < 0)
        return false;
    const bool waits = PySequence_Contains(devices, (PyObject *)device) > 0;
    Py_DECREF(devices);
    return waits;
}

bool device_run_reading(Device *device, Work *work, void *context, PyObject *const *inputs,
                        Py_ssize_t count)
{
    bool reads = false;
    for (Py_ssize_t i = 0; i < count; i++)
        reads |= is_read_by_python(inputs[i]);
    if (!reads)
        return device_enter(device) && device_leave(device, work(context));
    Service service = {.mutex = PTHREAD_MUTEX_INITIALIZER,
                       .answered = PTHREAD_COND_INITIALIZER,
                       .device = device,
                       .work = work,
                       .context = context};
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&service.asked, &attributes);
    pthread_condattr_destroy(&attributes);
    const bool fine = run_served(&service, inputs, count);
    pthread_cond_destroy(&service.asked);
    return fine;
}
