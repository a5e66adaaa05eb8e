/* The call of a traced function. A Dispatcher tries its scripts in turn; each checks that its trace
 * still holds, runs the program, and puts the result together. A Script is one that
 * _jit/translate.py has written as instructions, which run without a Python frame. */
#include "native.h"

#include <structmember.h>

enum { MAX_REGISTERS = 256 };

/* As in translate.py. Those up to LAST_VALUE give the next register. The others are checks. */
typedef enum {
    ITEM,
    ATTRIBUTE,
    MEMBER,   /* an attribute whose name does not start with _ */
    CONTENTS, /* the attribute cell_contents */
    CODE,     /* the attribute __code__ */
    CALL,
    TUPLE,
    DICT,
    LAST_VALUE = DICT,
    IS,
    HAS_TYPE,
    HAS_LENGTH,
    IS_TRUE,
    IS_FALSE,
    RUN, /* a program, which is a check that gives a register for each result */
} Code;

typedef struct {
    Code code;
    int count;
    Py_ssize_t
        number; /* the last operand, if that is a constant int, or else -1; the results of RUN */
    const unsigned char *operands; /* registers */
    PyObject *on_error;            /* the miss; or what converts a ValueError; or None */
} Instruction;

/* Registers hold the constants, the call's tuple and dict, and then the values in order. */
typedef struct {
    PyObject ob_base;
    PyObject *miss, *constants, *listing; /* the instructions borrow from the last */
    Py_ssize_t count;
    Instruction *instructions;
    int result;
} Script;

static PyObject *make_dict(PyObject *const *pairs, int count)
{
    PyObject *dict = PyDict_New();
    for (int i = 0; dict && i + 1 < count; i += 2) {
        if (PyDict_SetItem(dict, pairs[i], pairs[i + 1]) < 0)
            Py_CLEAR(dict);
    }
    return dict;
}

static PyObject *get_item(PyObject *whole, PyObject *key, Py_ssize_t number)
{
    if (PyTuple_CheckExact(whole) && number >= 0 && number < PyTuple_GET_SIZE(whole))
        return Py_NewRef(PyTuple_GET_ITEM(whole, number));
    return PyObject_GetItem(whole, key);
}

/* Every call reads some functions of modules, and the code of each that it has traced. */
static PyObject *get_attribute(Code code, PyObject *owner, PyObject *name)
{
    PyObject *found = NULL;
    if (code == MEMBER && PyModule_CheckExact(owner))
        found = PyDict_GetItemWithError(PyModule_GetDict(owner), name);
    else if (code == CONTENTS && PyCell_Check(owner))
        found = PyCell_GET(owner);
    else if (code == CODE && PyFunction_Check(owner))
        found = PyFunction_GET_CODE(owner);
    if (found)
        return Py_NewRef(found);
    return PyErr_Occurred() ? NULL : PyObject_GetAttr(owner, name);
}

static PyObject *compute(const Instruction *instruction, PyObject *const *registers)
{
    const unsigned char *at = instruction->operands;
    const int count = instruction->count;
    if (instruction->code == ITEM)
        return get_item(registers[at[0]], registers[at[1]], instruction->number);
    if (instruction->code <= CODE)
        return get_attribute(instruction->code, registers[at[0]], registers[at[1]]);
    if (instruction->code == TUPLE) {
        PyObject *tuple = PyTuple_New(count);
        for (int i = 0; tuple && i < count; i++)
            PyTuple_SET_ITEM(tuple, i, Py_NewRef(registers[at[i]]));
        return tuple;
    }
    PyObject *operands[MAX_REGISTERS];
    for (int i = 0; i < count; i++)
        operands[i] = registers[at[i]];
    if (instruction->code == DICT)
        return make_dict(operands, count);
    return PyObject_Vectorcall(registers[at[0]], operands + 1, (size_t)count - 1, NULL);
}

/* 1 if it holds, 0 if not, and -1 for an exception. */
static int check(const Instruction *instruction, PyObject *const *registers)
{
    PyObject *first = registers[instruction->operands[0]];
    PyObject *last = registers[instruction->operands[instruction->count - 1]];
    switch (instruction->code) {
    case IS: return first == last;
    case HAS_TYPE: return (PyObject *)Py_TYPE(first) == last;
    case IS_TRUE: return PyObject_IsTrue(first);
    case IS_FALSE: return PyDict_CheckExact(first) ? !PyDict_GET_SIZE(first) : PyObject_Not(first);
    default: break;
    }
    const Py_ssize_t length =
        PyTuple_CheckExact(first) ? PyTuple_GET_SIZE(first) : PyObject_Size(first);
    return length < 0 ? -1 : length == instruction->number;
}

static Outcome run_program(const Instruction *instruction, PyObject **registers, Py_ssize_t *used)
{
    PyObject *program = registers[instruction->operands[0]], *inputs[MAX_REGISTERS];
    for (int i = 1; i < instruction->count; i++)
        inputs[i - 1] = registers[instruction->operands[i]];
    const Outcome outcome = program_run(program, inputs, instruction->count - 1, registers + *used);
    if (outcome == DONE)
        *used += instruction->number;
    return outcome;
}

static PyObject *handle_error(const Script *script, PyObject *on_error)
{
    if (on_error == script->miss && PyErr_ExceptionMatches(PyExc_Exception)) {
        PyErr_Clear();
        return Py_NewRef(script->miss);
    }
    if (on_error == script->miss || on_error == Py_None ||
        !PyErr_ExceptionMatches(PyExc_ValueError))
        return NULL;
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    PyObject *converted = PyObject_CallOneArg(on_error, error);
    if (converted)
        PyErr_SetObject((PyObject *)Py_TYPE(converted), converted);
    Py_XDECREF(converted);
    Py_DECREF(type);
    Py_DECREF(error);
    Py_XDECREF(traceback);
    return NULL;
}

static PyObject *script_run(const Script *script, PyObject *arguments, PyObject *keywords)
{
    PyObject *registers[MAX_REGISTERS];
    Py_ssize_t used = PyTuple_GET_SIZE(script->constants);
    memcpy(registers, PySequence_Fast_ITEMS(script->constants), (size_t)used * sizeof(PyObject *));
    registers[used++] = arguments;
    registers[used++] = keywords;
    const Py_ssize_t borrowed = used;
    const Instruction *instruction = script->instructions;
    int holds = 1;
    for (; holds == 1 && instruction < script->instructions + script->count; instruction++) {
        if (instruction->code == RUN)
            holds = run_program(instruction, registers, &used);
        else if (instruction->code > LAST_VALUE)
            holds = check(instruction, registers);
        else if ((registers[used] = compute(instruction, registers)))
            used++;
        else
            holds = -1;
    }
    PyObject *result = holds < 0 ? handle_error(script, instruction[-1].on_error)
                                 : Py_NewRef(holds ? registers[script->result] : script->miss);
    while (used > borrowed)
        Py_DECREF(registers[--used]);
    return result;
}

static bool read_number(const Script *script, Instruction *instruction)
{
    const bool runs = instruction->code == RUN;
    const int place = instruction->count ? instruction->operands[runs ? 0 : instruction->count - 1]
                                         : MAX_REGISTERS;
    PyObject *constant = place < PyTuple_GET_SIZE(script->constants)
                             ? PyTuple_GET_ITEM(script->constants, place)
                             : Py_None;
    int overflow;
    instruction->number = Py_IS_TYPE(constant, &program_type) ? program_result_count(constant)
                          : PyLong_CheckExact(constant)
                              ? PyLong_AsLongAndOverflow(constant, &overflow)
                              : -1;
    return !runs || Py_IS_TYPE(constant, &program_type);
}

/* Each reads only registers that are set. */
static bool read_instructions(Script *script)
{
    Py_ssize_t used = PyTuple_GET_SIZE(script->constants) + 2;
    bool is_right = true;
    for (Py_ssize_t i = 0; i < script->count; i++) {
        Instruction *instruction = &script->instructions[i];
        int code;
        Py_ssize_t count;
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(script->listing, i), "iy#O", &code,
                              &instruction->operands, &count, &instruction->on_error))
            return false;
        instruction->code = (Code)code;
        instruction->count = (int)count;
        is_right &= count <= MAX_REGISTERS && code >= 0 &&
                    count >= (code <= CODE ? 2 : code != TUPLE && code != DICT);
        for (Py_ssize_t k = 0; k < count; k++)
            is_right &= instruction->operands[k] < used;
        is_right &= read_number(script, instruction);
        used += code == RUN ? instruction->number : code <= LAST_VALUE;
    }
    if (is_right && used <= MAX_REGISTERS && script->result >= 0 && script->result < used)
        return true;
    PyErr_SetString(PyExc_ValueError, "a script reads a register that it has not set");
    return false;
}

static PyObject *script_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    PyObject *miss, *constants, *listing;
    int result;
    if (!PyArg_ParseTuple(arguments, "OO!O!i", &miss, &PyTuple_Type, &constants, &PyTuple_Type,
                          &listing, &result))
        return NULL;
    Script *script = (Script *)type->tp_alloc(type, 0);
    if (!script)
        return NULL;
    script->miss = Py_NewRef(miss);
    script->constants = Py_NewRef(constants);
    script->listing = Py_NewRef(listing);
    script->count = PyTuple_GET_SIZE(listing);
    script->result = result;
    script->instructions = allocate(script->count, sizeof *script->instructions);
    if (!script->instructions || !read_instructions(script))
        Py_CLEAR(script);
    return (PyObject *)script;
}

/* It never changes, so any cycle through it is broken elsewhere. */
static int script_traverse(PyObject *self, visitproc visit, void *arg)
{
    const Script *script = (Script *)self;
    Py_VISIT(script->miss);
    Py_VISIT(script->constants);
    Py_VISIT(script->listing);
    return 0;
}

static void script_dealloc(PyObject *self)
{
    Script *script = (Script *)self;
    PyObject_GC_UnTrack(self);
    Py_DECREF(script->miss);
    Py_DECREF(script->constants);
    Py_DECREF(script->listing);
    PyMem_Free(script->instructions);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *script_call(PyObject *self, PyObject *given, PyObject *Py_UNUSED(unused))
{
    PyObject *arguments, *keywords;
    if (!PyArg_ParseTuple(given, "OO", &arguments, &keywords))
        return NULL;
    return script_run((Script *)self, arguments, keywords);
}

PyTypeObject script_type = {
    TYPE_HEAD,
    .tp_name = "offload._native.Script",
    .tp_basicsize = sizeof(Script),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_new = script_new,
    .tp_call = script_call,
    .tp_traverse = script_traverse,
    .tp_dealloc = script_dealloc,
};

/* The base of offload.Jit, which has the methods _put_first and _trace_and_run. */
typedef struct {
    PyObject ob_base;
    PyObject *runs, *miss;
} Dispatcher;

static PyObject *try_runs(PyObject *self, PyObject *runs, PyObject *arguments, PyObject *keywords)
{
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(runs); i++) {
        PyObject *run = PyTuple_GET_ITEM(runs, i);
        PyObject *result = Py_IS_TYPE(run, &script_type)
                               ? script_run((Script *)run, arguments, keywords)
                               : PyObject_CallFunctionObjArgs(run, arguments, keywords, NULL);
        if (result && result == ((Dispatcher *)self)->miss) {
            Py_DECREF(result);
            continue;
        }
        if (result && i > 0) {
            PyObject *none = PyObject_CallMethod(self, "_put_first", "(O)", run);
            if (!none)
                Py_CLEAR(result);
            Py_XDECREF(none);
        }
        return result;
    }
    return PyObject_CallMethod(self, "_trace_and_run", "OO", arguments, keywords);
}

static PyObject *dispatcher_call(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    static PyObject *no_keywords; /* which no script changes */
    PyObject *runs = ((Dispatcher *)self)->runs;
    if (!runs || !PyTuple_Check(runs))
        return PyErr_Format(PyExc_TypeError, "this function has not been initialised");
    if (!no_keywords && !(no_keywords = PyDict_New()))
        return NULL;
    Py_INCREF(runs); /* another thread may replace them */
    PyObject *result = try_runs(self, runs, arguments, keywords ? keywords : no_keywords);
    Py_DECREF(runs);
    return result;
}

static int dispatcher_traverse(PyObject *self, visitproc visit, void *arg)
{
    Py_VISIT(((Dispatcher *)self)->runs);
    Py_VISIT(((Dispatcher *)self)->miss);
    return 0;
}

static int dispatcher_clear(PyObject *self)
{
    Py_CLEAR(((Dispatcher *)self)->runs);
    Py_CLEAR(((Dispatcher *)self)->miss);
    return 0;
}

static void dispatcher_dealloc(PyObject *self)
{
    PyObject_GC_UnTrack(self);
    dispatcher_clear(self);
    Py_TYPE(self)->tp_free(self);
}

static PyMemberDef members[] = {
    {"_runs", T_OBJECT_EX, offsetof(Dispatcher, runs), 0, "A tuple of run(args, kwargs)."},
    {"_miss", T_OBJECT_EX, offsetof(Dispatcher, miss), 0, "What one gives if it does not fit."},
    {0},
};

PyTypeObject dispatcher_type = {
    TYPE_HEAD,
    .tp_name = "offload._native.Dispatcher",
    .tp_basicsize = sizeof(Dispatcher),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
    .tp_new = PyType_GenericNew,
    .tp_call = dispatcher_call,
    .tp_traverse = dispatcher_traverse,
    .tp_clear = dispatcher_clear,
    .tp_dealloc = dispatcher_dealloc,
    .tp_members = members,
};
