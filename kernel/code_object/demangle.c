#include "kernel/code_object/demangle.h"

#include "base/text.h"

#include <dlfcn.h>
#include <string.h>

typedef char *(*demangler)(const char *name, char *buffer, size_t *length, int *status);

static char *demangle(const char *mangled)
{
    void *library = text_starts_with(mangled, "_Z") ? dlopen("libstdc++.so.6", RTLD_LAZY) : NULL;
    demangler function = library ? (demangler)dlsym(library, "__cxa_demangle") : NULL;
    int status;
    return function ? function(mangled, NULL, NULL, &status) : NULL;
}

/* The parenthesis that opens a declaration's list of parameters, or NULL. */
static const char *find_parameters(const char *declaration)
{
    int depth = 0;
    for (size_t at = strlen(declaration); at-- > 0;) {
        depth += declaration[at] == ')';
        if (declaration[at] == '(' && --depth == 0)
            return declaration + at;
    }
    return NULL;
}

char *demangle_kernel(const char *symbol, char **parameters)
{
    SCOPED_TEXT *plain = demangle(symbol);
    const char *start = plain ? plain : symbol;
    if (text_starts_with(start, "void "))
        start += strlen("void ");
    const char *open = find_parameters(start);
    if (parameters)
        *parameters = open ? xmemdup(open + 1, (size_t)(strrchr(open, ')') - open - 1)) : NULL;
    return xmemdup(start, open ? (size_t)(open - start) : strlen(start));
}
