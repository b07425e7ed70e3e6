/* What a command line for hipcc or clang asks for, and the commands that Gaia derives from it. */
#ifndef GAIA_KERNEL_COMMAND_LINE_H
#define GAIA_KERNEL_COMMAND_LINE_H

#include "base/error.h"
#include "base/strvec.h"

enum {
    COMMAND_LINE_MAX_WORDS = 200000, /* with response files expanded */
    RESPONSE_FILE_MAX_BYTES = 16 << 20,
    RESPONSE_FILE_MAX_DEPTH = 16,
    RESPONSE_FILE_MAX_COUNT = 1024,
};

enum action {
    ACTION_LINK,       /* which may compile sources first */
    ACTION_COMPILE,    /* to host objects */
    ACTION_PREPROCESS, /* -E */
    ACTION_OTHER,      /* anything else that makes no host object */
};

enum role {
    /* Those before ROLE_ACTION decide the code that a source gives for one target. */
    ROLE_FLAG,        /* any option not named below */
    ROLE_INCLUDE_DIR, /* -I, -isystem and their kin */
    ROLE_INCLUDE,     /* -include and -imacros */
    ROLE_SEMANTIC,    /* changes what device code computes, or how it is called */
    ROLE_LOCATOR,     /* chooses among the toolchain's parts */
    ROLE_LOCATION,    /* the same, by a path */
    ROLE_PACKAGING,   /* only hipcc knows it, or it puts something else in place of device code */
    ROLE_ACTION,
    ROLE_OUTPUT,
    ROLE_LANGUAGE,
    ROLE_TARGET,
    ROLE_NOT_TARGET,
    ROLE_DEPFILE,    /* -MD and its kin */
    ROLE_BY_PRODUCT, /* asks for further files or messages, and changes no code */
    ROLE_LINK_FLAG,
    ROLE_LIBRARY_DIR,
    ROLE_LIBRARY,
    ROLE_HIP_SOURCE,
    ROLE_OTHER_SOURCE,
    ROLE_LINK_INPUT,
};

#define ROLE_BIT(role) (1U << (role))
#define ROLES_CODE (ROLE_BIT(ROLE_ACTION) - 1)
#define ROLES_SOURCE (ROLE_BIT(ROLE_HIP_SOURCE) | ROLE_BIT(ROLE_OTHER_SOURCE))
#define ROLES_TARGET (ROLE_BIT(ROLE_TARGET) | ROLE_BIT(ROLE_NOT_TARGET))

/* An option with its value, or an input. */
struct argument {
    enum role role;
    size_t first, count;  /* its words */
    const char *value;    /* points into them; "" where there is none */
    const char *language; /* of a source that follows -x; else NULL */
};

struct command_line {
    struct strvec compiler; /* any launchers, then the compiler */
    const char *program;    /* the last of those, or "" */
    struct strvec words;    /* the rest, with response files expanded */
    struct argument *arguments;
    size_t count;

    enum action action;
    const char *output; /* NULL without -o */
    bool is_hipcc;
    bool lto, rdc;
    bool links_library; /* -shared or -r: the output cannot be run */
};

/*
 * Both lists are copied. Beyond the limits above the line is an ERROR_UNSUPPORTED, and there is
 * nothing to release.
 */
int command_line_parse(struct command_line *line, const struct strvec *compiler, char *const *words,
                       struct error *err);
void command_line_release(struct command_line *line);

enum role command_line_role(const char *option);
size_t command_line_count(const struct command_line *line, unsigned roles);
/* Appends the words of one argument, or of all that have one of `roles`. */
void command_line_add(const struct command_line *line, const struct argument *argument,
                      struct strvec *out);
void command_line_select(const struct command_line *line, unsigned roles, struct strvec *out);

/* Appends the words that hipcc takes from its environment, if `program` is hipcc. */
void command_line_appended(const char *program, struct strvec *words);
/* The options that the preprocessor gets: those that -Xclang and its kin pass on stand bare, and
 * hipcc's environment is added. Fails as command_line_parse() does. */
int command_line_unwrap(const struct command_line *line, struct command_line *unwrapped);
/* Whether a compiler and its flags would find other headers in another working folder. */
bool command_line_depends_on_dir(const struct strvec *command);
/* Appends the targets that the line or hipcc's environment names, features included. */
void command_line_targets(const struct command_line *line, struct strvec *targets);
/* The object that compiling `source` with this line gives. Caller frees. */
char *command_line_object(const struct command_line *line, const struct argument *source);
/* The depfile that it writes for `source`, or NULL. Caller frees. */
char *command_line_depfile(const struct command_line *line, const struct argument *source);

/* Appends the words that compile one source of a line that also links. */
void command_line_split_compile(const struct command_line *line, const struct argument *source,
                                const char *object, struct strvec *out);
/*
 * Appends the words that only link. `objects` has a list for each argument: a source is
 * replaced by its list, as is an object, and any other argument comes after its list.
 */
void command_line_split_link(const struct command_line *line, const struct strvec *objects,
                             struct strvec *out);

#endif
