#ifndef GAIA_KERNEL_CODE_OBJECT_DEMANGLE_H
#define GAIA_KERNEL_CODE_OBJECT_DEMANGLE_H

/*
 * A kernel's name for people, such as "blas::axpy<float>"; the symbol itself where it is not
 * mangled or the C++ library is missing. `parameters` (may be NULL) gets the list of types between
 * the parentheses, or NULL where that is unknown. The caller frees both.
 */
char *demangle_kernel(const char *symbol, char **parameters);

#endif
