// A PyTorch extension that exports forward(@USAGE@).
// It needs only Python's headers, so one build serves every version of PyTorch.
#include <Python.h>

@SOURCE@
#include <stdexcept>
#include <string>
#include <vector>

#ifndef TORCH_EXTENSION_NAME
#define TORCH_EXTENSION_NAME @MODULE@
#endif
#define GAIA_JOIN_NOW(a, b) a##b
#define GAIA_JOIN(a, b) GAIA_JOIN_NOW(a, b)
#define GAIA_QUOTE_NOW(a) #a
#define GAIA_QUOTE(a) GAIA_QUOTE_NOW(a)

namespace gaia_extension {

// Where a tensor of lower rank gets axes of length 1.
enum padding { EXACT, LEADING, TRAILING };

struct python_error {};

inline long min(long a, long b) { return a < b ? a : b; }
inline long max(long a, long b) { return a < b ? b : a; }

struct tensor {
    const char *name;
    PyObject *object;
    std::vector<long> sizes;
    void *data;
};

static PyObject *torch;

// One call of forward(), which owns every reference that it makes.
struct invocation {
    PyObject *const *arguments;
    std::vector<tensor> tensors;
    std::vector<PyObject *> owned;
    size_t given = 0, added = 0;
    long device = 0;

    explicit invocation(PyObject *const *list) : arguments(list) {}
    ~invocation()
    {
        for (PyObject *object : owned)
            Py_DECREF(object);
    }

    PyObject *own(PyObject *object)
    {
        if (!object)
            throw python_error();
        owned.push_back(object);
        return object;
    }
    PyObject *attribute(PyObject *object, const char *name) { return own(PyObject_GetAttrString(object, name)); }
    PyObject *call(PyObject *object, const char *name) { return own(PyObject_CallMethod(object, name, nullptr)); }
    void *address(PyObject *object) { return PyLong_AsVoidPtr(call(object, "data_ptr")); }

    void take(const char *name, const char *type, size_t rank, padding side)
    {
        PyObject *object = arguments[given];
        const std::string quoted = std::string("'") + name + "'";
        if (PyObject_IsInstance(object, attribute(torch, "Tensor")) != 1 || attribute(object, "dtype") != attribute(torch, type))
            throw std::invalid_argument(quoted + " must be a tensor of " + type);
        const long own_device = PyLong_AsLong(call(object, "get_device"));
        if (own_device < 0 || (given++ && own_device != device))
            throw std::invalid_argument(quoted + " must be on the GPU, and on the same one as the other tensors");
        device = own_device;
        object = call(object, "contiguous");
        if ((uintptr_t)address(object) % 16)
            object = call(object, "clone");

        PyObject *shape = attribute(object, "shape");
        std::vector<long> sizes;
        for (Py_ssize_t axis = 0; axis < PyTuple_Size(shape); axis++)
            sizes.push_back(PyLong_AsLong(PyTuple_GetItem(shape, axis)));
        if (sizes.size() > rank || (sizes.size() < rank && side == EXACT))
            throw std::invalid_argument(quoted + " must have " + std::to_string(rank) + " axes");
        // The results lose as many axes as the first input gains.
        added = given == 1 ? rank - sizes.size() : added;
        sizes.insert(side == LEADING ? sizes.begin() : sizes.end(), rank - sizes.size(), 1);
        tensors.push_back({name, object, sizes, address(object)});
    }

    void expect(size_t position, const std::vector<long> &sizes)
    {
        std::string text;
        for (size_t axis = 0; tensors[position].sizes != sizes && axis < sizes.size(); axis++)
            text += (axis ? ", " : "") + std::to_string(sizes[axis]);
        if (!text.empty())
            throw std::invalid_argument(std::string("'") + tensors[position].name + "' must have the shape [" + text + "]");
    }

    void make(const char *type, std::vector<long> sizes, padding side)
    {
        for (size_t i = 0; i < added && !sizes.empty() && (side == LEADING ? sizes.front() : sizes.back()) == 1; i++)
            sizes.erase(side == LEADING ? sizes.begin() : sizes.end() - 1);
        PyObject *shape = own(PyTuple_New(sizes.size()));
        for (size_t axis = 0; axis < sizes.size(); axis++)
            PyTuple_SetItem(shape, axis, PyLong_FromLong(sizes[axis]));
        PyObject *object = own(PyObject_Call(attribute(tensors[0].object, "new_empty"), own(PyTuple_Pack(1, shape)),
                                             own(Py_BuildValue("{sO}", "dtype", attribute(torch, type)))));
        tensors.push_back({"", object, sizes, address(object)});
    }

    void *stream()
    {
        return PyLong_AsVoidPtr(own(PyObject_CallMethod(attribute(torch, "_C"), "_cuda_getCurrentRawStream", "l", device)));
    }

    PyObject *results()
    {
        PyObject *all = own(PyTuple_New(tensors.size() - given));
        for (size_t i = given; i < tensors.size(); i++) {
            Py_INCREF(tensors[i].object);
            PyTuple_SetItem(all, i - given, tensors[i].object);
        }
        PyObject *result = tensors.size() == given + 1 ? tensors.back().object : all;
        Py_INCREF(result);
        return result;
    }
};

static PyObject *run(invocation &call)
{
@TAKE@@SIZES@@CHECK@    if (const char *gaia_why = @ENTRY@_check(@SIZE_NAMES@))
        throw std::invalid_argument(std::string("the kernel is not verified for these sizes: ") + gaia_why);
@MAKE@    void *const gaia_stream = call.stream();
    int gaia_device = 0;
    (void)hipGetDevice(&gaia_device);
    (void)hipSetDevice((int)call.device);
    const int gaia_error = @ENTRY@_launch(@ARGUMENTS@gaia_stream);
    (void)hipSetDevice(gaia_device);
    if (gaia_error)
        throw std::runtime_error(hipGetErrorString((hipError_t)gaia_error));
    return call.results();
}

static PyObject *forward(PyObject *, PyObject *const *arguments, Py_ssize_t count)
{
    if (count != @COUNT@)
        return PyErr_Format(PyExc_TypeError, "forward(@USAGE@) takes @COUNT@ tensors, not %zd", count);
    try {
        invocation call(arguments);
        return run(call);
    } catch (const std::invalid_argument &error) {
        PyErr_SetString(PyExc_ValueError, error.what());
    } catch (const std::exception &error) {
        PyErr_SetString(PyExc_RuntimeError, error.what());
    } catch (const python_error &) {
    }
    return nullptr;
}

} // namespace gaia_extension

PyMODINIT_FUNC GAIA_JOIN(PyInit_, TORCH_EXTENSION_NAME)(void)
{
    static PyMethodDef methods[] = {
        {"forward", (PyCFunction)(void (*)(void))gaia_extension::forward, METH_FASTCALL, "forward(@USAGE@)"},
        {nullptr, nullptr, 0, nullptr},
    };
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, GAIA_QUOTE(TORCH_EXTENSION_NAME), nullptr, -1, methods};
    gaia_extension::torch = PyImport_ImportModule("torch");
    return gaia_extension::torch ? PyModule_Create(&module) : nullptr;
}
