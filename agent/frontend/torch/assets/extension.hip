// A PyTorch extension that exports forward(). It needs only Python's headers, so one build serves
// every version of PyTorch.
#include <Python.h>

@SOURCE@
#ifndef TORCH_EXTENSION_NAME
#define TORCH_EXTENSION_NAME @MODULE@
#endif
#define GAIA_GLUE_NOW(a, b) a##b
#define GAIA_GLUE(a, b) GAIA_GLUE_NOW(a, b)
#define GAIA_QUOTE_NOW(a) #a
#define GAIA_QUOTE(a) GAIA_QUOTE_NOW(a)

namespace gaia_extension {

// Python gives each size and each address as an integer. Only braces evaluate arguments in order.
template <class Result, class... Parameters>
static Result call(Result (*function)(Parameters...), PyObject *const *words)
{
    struct ordered {
        Result result;
        ordered(Result (*callee)(Parameters...), Parameters... values) : result(callee(values...)) {}
    };
    return ordered{function, (Parameters)PyLong_AsUnsignedLongLongMask(*words++)...}.result;
}

static PyObject *check(PyObject *, PyObject *const *sizes, Py_ssize_t)
{
    return Py_BuildValue("z", call(@ENTRY@_check, sizes));
}

// Takes the device, and then the entry point's arguments.
static PyObject *launch(PyObject *, PyObject *const *words, Py_ssize_t)
{
    int before = 0;
    (void)hipGetDevice(&before);
    (void)hipSetDevice((int)PyLong_AsLong(words[0]));
    const int error = call(@ENTRY@_launch, words + 1);
    (void)hipSetDevice(before);
    return Py_BuildValue("z", error ? hipGetErrorString((hipError_t)error) : nullptr);
}

} // namespace gaia_extension

PyMODINIT_FUNC GAIA_GLUE(PyInit_, TORCH_EXTENSION_NAME)(void)
{
    static PyMethodDef methods[] = {
        {"_check", (PyCFunction)(void (*)(void))gaia_extension::check, METH_FASTCALL, nullptr},
        {"_launch", (PyCFunction)(void (*)(void))gaia_extension::launch, METH_FASTCALL, nullptr},
        {nullptr, nullptr, 0, nullptr},
    };
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, GAIA_QUOTE(TORCH_EXTENSION_NAME), nullptr, -1, methods};
    PyObject *module = PyModule_Create(&definition), *names = module ? PyModule_GetDict(module) : nullptr;
    if (!module || PyDict_SetItemString(names, "__builtins__", PyEval_GetBuiltins()) < 0 ||
        PyModule_AddStringConstant(module, "_INTERFACE", @INTERFACE@) < 0)
        return nullptr;
    return PyRun_String(R"python(
@BINDING@)python", Py_file_input, names, names) ? module : nullptr;
}
