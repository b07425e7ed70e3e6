/* A kernel's slice, cut where the rewrites need it cut. All text is preprocessed. */
#ifndef GAIA_KERNEL_ANALYSIS_SYNTAX_H
#define GAIA_KERNEL_ANALYSIS_SYNTAX_H

#include "base/json.h"
#include "base/strvec.h"

struct kernel_syntax {
    char *before;        /* includes, what the kernel uses, and the opening of its namespaces */
    char *template_head; /* "template <class T>", or "" */
    char *parameters;    /* between the brackets */
    char *body;          /* with its braces */
    char *after;         /* the closing of its namespaces, and what it uses from further down */
    char *scope;         /* "blas::", or "" */
    char *arguments;     /* of the template: "<float>", or "" */
    /* Something other than the body itself may ask which thread or block it is in. */
    bool helpers_read_position;
    json_t *variables; /* the text that defines each device variable, by its symbol */
    /* It includes a library, whose functions may have the names of HIP's. */
    bool uses_libraries;
    struct strvec listing_argv; /* compiles stdin, behind HIP's runtime, to LLVM IR as text */
    json_t *function;           /* clang's tree of the kernel, or of the template's instance */
    json_t *callees; /* the trees of the user's functions and constants that it uses, by id */
    json_t *pieces;  /* for each piece of the slice: ["blas::", the trees of what it declares] */
    json_t *lines;   /* for each of theirs: [offset, its number in the trees, user's file, line] */
};

/* Whether the text may learn its position by other means than threadIdx and its kin. */
bool syntax_asks_library_for_position(const char *text);

#endif
