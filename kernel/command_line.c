/*
 * The table lists the options that Gaia acts on, and those whose value is a separate word, which
 * would otherwise pass for an input. Every other option is carried along unread.
 */
#include "kernel/command_line.h"

#include "base/file.h"
#include "base/text.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

enum form {
    ALONE,    /* -c */
    JOINED,   /* --offload-arch=gfx90a */
    SEPARATE, /* -Xclang VALUE */
    EITHER,   /* -Idir or -I dir */
    BOTH,     /* -Xarch_device VALUE */
    PATTERN,  /* a shell's, for an option with no value */
};

struct option_kind {
    const char *name;
    enum form form;
    enum role role;
    enum action action;
};

/* The first that matches counts. */
// clang-format off
static const struct option_kind options[] = {
    {"-c", ALONE, ROLE_ACTION, ACTION_COMPILE}, {"--compile", ALONE, ROLE_ACTION, ACTION_COMPILE},
    {"-E", ALONE, ROLE_ACTION, ACTION_PREPROCESS},
#define OTHER(name, form) {name, form, ROLE_ACTION, ACTION_OTHER}
    OTHER("-S", ALONE), OTHER("-M", ALONE), OTHER("-MM", ALONE), OTHER("-###", ALONE),
    OTHER("-fsyntax-only", ALONE), OTHER("-emit-llvm", ALONE), OTHER("-emit-ast", ALONE),
    OTHER("--genco", ALONE), OTHER("--cuda-device-only", ALONE), OTHER("--cuda-host-only", ALONE),
    OTHER("--offload-device-only", ALONE), OTHER("--offload-host-only", ALONE),
    OTHER("--analyze", ALONE), OTHER("--precompile", ALONE), OTHER("-cc1", JOINED),
    OTHER("--version", ALONE), OTHER("--short-version", ALONE), OTHER("--help", JOINED),
    OTHER("--cxxflags", ALONE), OTHER("--ldflags", ALONE), OTHER("-dumpversion", ALONE),
    OTHER("-dumpmachine", ALONE), OTHER("-print-", JOINED), OTHER("--print-", JOINED),

    {"--output=", JOINED, ROLE_OUTPUT}, {"--output", SEPARATE, ROLE_OUTPUT},
    {"-object-file-name", SEPARATE}, {"-offload-", JOINED}, {"-o", EITHER, ROLE_OUTPUT},
    {"-x", EITHER, ROLE_LANGUAGE}, {"--language=", JOINED, ROLE_LANGUAGE},
    {"--offload-arch=", JOINED, ROLE_TARGET}, {"--amdgpu-target=", JOINED, ROLE_TARGET},
    {"--cuda-gpu-arch=", JOINED, ROLE_TARGET}, {"--no-offload-arch=", JOINED, ROLE_NOT_TARGET},

    {"-MD", ALONE, ROLE_DEPFILE}, {"-MMD", ALONE, ROLE_DEPFILE}, {"-MP", ALONE, ROLE_DEPFILE},
    {"-MG", ALONE, ROLE_DEPFILE}, {"-MF", EITHER, ROLE_DEPFILE}, {"-MT", EITHER, ROLE_DEPFILE},
    {"-MQ", EITHER, ROLE_DEPFILE}, {"-Wp,-MD,", JOINED, ROLE_DEPFILE},
    {"-Wp,-MMD,", JOINED, ROLE_DEPFILE},

#define BY_PRODUCT(name, form) {name, form, ROLE_BY_PRODUCT}
    BY_PRODUCT("-MJ", EITHER), BY_PRODUCT("-v", ALONE), BY_PRODUCT("-H", ALONE),
    BY_PRODUCT("-save-temps", JOINED), BY_PRODUCT("--save-temps", JOINED),
    BY_PRODUCT("-ftime-", JOINED), BY_PRODUCT("-Rpass", JOINED), BY_PRODUCT("-gsplit-dwarf", JOINED),
    BY_PRODUCT("-fsave-optimization-record", JOINED), BY_PRODUCT("-fstack-usage", ALONE),
    BY_PRODUCT("--serialize-diagnostics", SEPARATE), BY_PRODUCT("-fcolor-diagnostics", ALONE),
    BY_PRODUCT("-fdiagnostics-", JOINED), BY_PRODUCT("--coverage", ALONE),
    BY_PRODUCT("-ftest-coverage", ALONE),

    {"-I", EITHER, ROLE_INCLUDE_DIR}, {"-iquote", EITHER, ROLE_INCLUDE_DIR},
    {"-isystem-after", EITHER, ROLE_INCLUDE_DIR}, {"-isystem", EITHER, ROLE_INCLUDE_DIR},
    {"-cxx-isystem", EITHER, ROLE_INCLUDE_DIR}, {"-idirafter", EITHER, ROLE_INCLUDE_DIR},
    {"--include-directory-after=", JOINED, ROLE_INCLUDE_DIR},
    {"--include-directory=", JOINED, ROLE_INCLUDE_DIR},
    {"--include-directory", SEPARATE, ROLE_INCLUDE_DIR}, {"-include-pch", SEPARATE},
    {"-include", EITHER, ROLE_INCLUDE}, {"--include=", JOINED, ROLE_INCLUDE},
    {"--include", SEPARATE, ROLE_INCLUDE}, {"-imacros", EITHER, ROLE_INCLUDE},

#define SEMANTIC(pattern) {pattern, PATTERN, ROLE_SEMANTIC}
    SEMANTIC("-f*fast-math"), SEMANTIC("-ffp-contract=*"), SEMANTIC("-f*finite-math-only"),
    SEMANTIC("-f*unsafe-math-optimizations"), SEMANTIC("-f*flush-denormals-to-zero"),
    SEMANTIC("-f*approx-transcendentals"), SEMANTIC("-fdenormal-fp-math*"),
    SEMANTIC("-f*hip-fp32-correctly-rounded-divide-sqrt"), SEMANTIC("-f*reciprocal-math"),
    SEMANTIC("-f*associative-math"), SEMANTIC("-f*signed-zeros"), SEMANTIC("-f*honor-nans"),
    SEMANTIC("-f*honor-infinities"), SEMANTIC("-f*signed-char"), SEMANTIC("-fshort-enums"),
    SEMANTIC("-fwrapv"), SEMANTIC("-fno-strict-aliasing"), SEMANTIC("-m*unsafe-fp-atomics"),
    SEMANTIC("-m*wavefrontsize64"), SEMANTIC("-m*cumode"), SEMANTIC("-mcode-object-version=*"),
    SEMANTIC("-std=*++2?"),

    {"--hip-version=", JOINED, ROLE_LOCATOR}, {"-stdlib=", JOINED, ROLE_LOCATOR},
    {"--target=", JOINED, ROLE_LOCATOR}, {"-B/", JOINED, ROLE_LOCATOR},
#define LOCATION(name) {name, JOINED, ROLE_LOCATION}
    LOCATION("--rocm-path="), LOCATION("--hip-path="), LOCATION("--hip-device-lib-path="),
    LOCATION("--rocm-device-lib-path="), LOCATION("--gcc-toolchain="),
    LOCATION("--gcc-install-dir="), LOCATION("--sysroot="), LOCATION("-resource-dir="),

#define PACKAGING(start) {start, JOINED, ROLE_PACKAGING}
    PACKAGING("--hipcc"), PACKAGING("-use-staticlib"), PACKAGING("-use-sharedlib"),
    PACKAGING("-fgpu-rdc"), PACKAGING("-flto"), PACKAGING("-foffload-lto"), PACKAGING("-fprofile-"),
    PACKAGING("-fcoverage-mapping"), PACKAGING("-fsanitize"), PACKAGING("--offload-compress"),
    PACKAGING("--offload-new-driver"),

    {"-L", EITHER, ROLE_LIBRARY_DIR}, {"-l", EITHER, ROLE_LIBRARY},
#define LINK(name, form) {name, form, ROLE_LINK_FLAG}
    LINK("-Wl,", JOINED), LINK("-Xlinker", SEPARATE), LINK("-Xoffload-linker", BOTH),
    LINK("-z", SEPARATE), LINK("-T", EITHER), LINK("-u", SEPARATE), LINK("-e", SEPARATE),
    LINK("-rpath", SEPARATE), LINK("-shared", JOINED), LINK("--shared", ALONE), LINK("-r", ALONE),
    LINK("--emit-static-lib", ALONE), LINK("-static", JOINED), LINK("-rdynamic", ALONE),
    LINK("-pie", ALONE), LINK("-no-pie", ALONE), LINK("-s", ALONE), LINK("--hip-link", ALONE),
    LINK("-fuse-ld=", JOINED), LINK("--ld-path=", JOINED), LINK("--rtlib=", JOINED),
    LINK("--unwindlib=", JOINED), LINK("-nostdlib", ALONE), LINK("-nostartfiles", ALONE),

    {"-Xclang=", JOINED}, {"-X", BOTH}, {"-mllvm", SEPARATE},
    {"-D", EITHER}, {"-U", EITHER}, {"-B", EITHER}, {"-F", EITHER}, {"-isysroot", EITHER},
    {"-iprefix", EITHER}, {"-iwithprefixbefore", EITHER}, {"-iwithprefix", EITHER},
    {"-ivfsoverlay", EITHER}, {"-target", SEPARATE}, {"-arch", SEPARATE}, {"--sysroot", SEPARATE},
    {"--param", SEPARATE}, {"--std", SEPARATE}, {"--config", SEPARATE}, {"-resource-dir", SEPARATE},
    {"--define-macro", SEPARATE}, {"--undefine-macro", SEPARATE}, {"-gcc-toolchain", SEPARATE},
    {"-fdebug-compilation-dir", SEPARATE}, {"-working-directory", SEPARATE},
};
// clang-format on

static int expand(struct strvec *out, char *const *words, unsigned depth, unsigned *files,
                  struct error *err)
{
    for (; words && *words; words++) {
        if (out->count == COMMAND_LINE_MAX_WORDS)
            return error_set(err, ERROR_UNSUPPORTED, "the command has more than %d words",
                             COMMAND_LINE_MAX_WORDS);
        /* As for clang, a response file that is not there is an ordinary word. */
        if (**words != '@' || !file_exists(*words + 1)) {
            strvec_push(out, *words);
            continue;
        }
        if (depth == RESPONSE_FILE_MAX_DEPTH || ++*files > RESPONSE_FILE_MAX_COUNT)
            return error_set(err, ERROR_UNSUPPORTED, "too many response files at '%s'", *words);
        SCOPED(buf) text = {0};
        SCOPED(strvec) inner = {0};
        if (file_read_text(*words + 1, RESPONSE_FILE_MAX_BYTES, &text, err) < 0)
            return -1;
        if (!strvec_split_words(&inner, buf_str(&text)))
            return error_set(err, ERROR_UNSUPPORTED, "'%s' leaves a quote open", *words + 1);
        if (expand(out, inner.items, depth + 1, files, err) < 0)
            return -1;
    }
    return 0;
}

static const struct option_kind *find_option(const char *word)
{
    for (const struct option_kind *option = options; option < options + ARRAY_SIZE(options);
         option++) {
        if (word[0] != '-' || word[1] != option->name[1])
            continue;
        const char *rest = text_after(word, option->name);
        if (option->form == PATTERN
                ? fnmatch(option->name, word, 0) == 0
                : rest && (!*rest || (option->form != ALONE && option->form != SEPARATE)))
            return option;
    }
    return NULL;
}

enum role command_line_role(const char *option)
{
    const struct option_kind *kind = find_option(option);
    return kind ? kind->role : ROLE_FLAG;
}

static void note_switch(struct command_line *line, const char *word)
{
    if (text_starts_with(word, "-flto") || text_equal(word, "-fno-lto"))
        line->lto = word[2] == 'l';
    else if (text_equal(word, "-fgpu-rdc") || text_equal(word, "-fno-gpu-rdc"))
        line->rdc = word[2] == 'g';
    else if (TEXT_MATCHES(word, "-shared", "--shared", "-r", "--emit-static-lib"))
        line->links_library = true;
}

static void read_option(struct command_line *line, struct argument *argument)
{
    const char *word = line->words.items[argument->first];
    const char *next = line->words.items[argument->first + 1];
    const struct option_kind *option = find_option(word);
    note_switch(line, word);
    if (!option)
        return;
    argument->role = option->role;
    argument->value = option->form == PATTERN ? "" : word + strlen(option->name);
    if (option->action > line->action)
        line->action = option->action;
    if (option->form == SEPARATE || option->form == BOTH ||
        (option->form == EITHER && !*argument->value)) {
        /* A missing value is the compiler's to report. */
        if (!next)
            line->action = ACTION_OTHER;
        argument->value = next ? next : "";
        argument->count += next != NULL;
    }
}

static enum role input_role(const struct command_line *line, const char *path, const char *language)
{
    const char *extension = path_extension(path);
    if (language)
        return text_equal(language, "hip") && !text_equal(path, "-") ? ROLE_HIP_SOURCE
                                                                     : ROLE_OTHER_SOURCE;
    bool as_hip = line->is_hipcc && !text_equal(getenv("HIP_COMPILE_CXX_AS_HIP"), "0");
    if (text_equal(extension, ".hip"))
        return ROLE_HIP_SOURCE;
    /* hipcc compiles these as HIP too, but clang does not. */
    if (TEXT_MATCHES(extension, ".cpp", ".cxx", ".cc", ".C", ".cu", ".cuh"))
        return as_hip ? ROLE_HIP_SOURCE : ROLE_OTHER_SOURCE;
    return TEXT_MATCHES(extension, ".[chimsS]", ".c++", ".cp", ".CPP", ".ii", ".ll", ".mm", ".hpp")
               ? ROLE_OTHER_SOURCE
               : ROLE_LINK_INPUT;
}

static void read_arguments(struct command_line *line)
{
    const char *language = NULL;
    for (size_t at = 0; at < line->words.count;) {
        const char *word = line->words.items[at];
        struct argument *argument = ARRAY_PUSH(line->arguments, line->count);
        *argument = (struct argument){.first = at, .count = 1, .value = ""};
        if (word[0] == '-' && word[1]) {
            read_option(line, argument);
        } else if (*word) {
            argument->role = input_role(line, word, language);
            argument->value = word;
            argument->language = language;
        }
        if (argument->role == ROLE_LANGUAGE)
            language = text_equal(argument->value, "none") ? NULL : argument->value;
        if (argument->role == ROLE_OUTPUT)
            line->output = argument->value;
        at += argument->count;
    }
}

/* A site's own script around hipcc may have any name. */
static bool is_hipcc(const char *program)
{
    return strstr(path_base(program), "hipcc") ||
           !TEXT_MATCHES(path_base(program), "*clang*", "*++*", "*cc*", "*CC*");
}

int command_line_parse(struct command_line *line, const struct strvec *compiler, char *const *words,
                       struct error *err)
{
    *line = (struct command_line){0};
    unsigned files = 0;
    if (expand(&line->words, words, 0, &files, err) < 0) {
        command_line_release(line);
        if (err)
            err->kind = ERROR_UNSUPPORTED;
        return -1;
    }
    strvec_extend(&line->compiler, compiler);
    line->program = compiler->count ? line->compiler.items[compiler->count - 1] : "";
    line->is_hipcc = is_hipcc(line->program);
    read_arguments(line);
    return 0;
}

void command_line_release(struct command_line *line)
{
    strvec_release(&line->compiler);
    strvec_release(&line->words);
    free(line->arguments);
    *line = (struct command_line){0};
}

size_t command_line_count(const struct command_line *line, unsigned roles)
{
    size_t count = 0;
    for (size_t i = 0; i < line->count; i++)
        count += (ROLE_BIT(line->arguments[i].role) & roles) != 0;
    return count;
}

void command_line_add(const struct command_line *line, const struct argument *argument,
                      struct strvec *out)
{
    for (size_t i = 0; i < argument->count; i++)
        strvec_push(out, line->words.items[argument->first + i]);
}

void command_line_select(const struct command_line *line, unsigned roles, struct strvec *out)
{
    for (size_t i = 0; i < line->count; i++)
        if (ROLE_BIT(line->arguments[i].role) & roles)
            command_line_add(line, &line->arguments[i], out);
}

void command_line_appended(const char *program, struct strvec *words)
{
    const char *appended = getenv("HIPCC_COMPILE_FLAGS_APPEND");
    if (appended && is_hipcc(program))
        strvec_split_words(words, appended);
}

int command_line_unwrap(const struct command_line *line, struct command_line *unwrapped)
{
    SCOPED(strvec) given = {0}, words = {0};
    command_line_select(line, ROLES_CODE, &given);
    command_line_appended(line->program, &given);
    for (size_t i = 0; i < given.count; i++) {
        const char *word = given.items[i];
        if (text_starts_with(word, "-Wp,"))
            strvec_split(&words, word + strlen("-Wp,"), ",");
        else if (!text_starts_with(word, "-X"))
            strvec_push(&words, word);
    }
    return command_line_parse(unwrapped, &line->compiler, words.items, NULL);
}

bool command_line_depends_on_dir(const struct strvec *command)
{
    SCOPED(command_line) line = {0}, unwrapped = {0};
    bool depends = getenv("CPATH") || getenv("CPLUS_INCLUDE_PATH") ||
                   command_line_parse(&line, &(struct strvec){command->items, 1},
                                      command->items + 1, NULL) < 0 ||
                   command_line_unwrap(&line, &unwrapped) < 0;
    for (size_t i = 0; i < unwrapped.count && !depends; i++) {
        const struct argument *argument = &unwrapped.arguments[i];
        depends = *argument->value != '/' &&
                  (argument->role == ROLE_INCLUDE_DIR || argument->role == ROLE_INCLUDE ||
                   argument->role == ROLE_LOCATION ||
                   text_starts_with(unwrapped.words.items[argument->first], "-i"));
    }
    return depends;
}

static void apply_targets(struct strvec *targets, const char *list, bool adding)
{
    SCOPED(strvec) named = {0};
    struct strvec kept = {0};
    strvec_split(&named, list ? list : "", ",");
    for (size_t i = 0; i < targets->count; i++)
        if (adding || !(strvec_contains(&named, targets->items[i]) || text_equal(list, "all")))
            strvec_push(&kept, targets->items[i]);
    for (size_t i = 0; adding && i < named.count; i++)
        strvec_push_unique(&kept, named.items[i]);
    strvec_release(targets);
    *targets = kept;
}

static void add_targets(const struct command_line *line, struct strvec *targets)
{
    for (size_t i = 0; i < line->count; i++)
        if (ROLE_BIT(line->arguments[i].role) & ROLES_TARGET)
            apply_targets(targets, line->arguments[i].value,
                          line->arguments[i].role == ROLE_TARGET);
}

void command_line_targets(const struct command_line *line, struct strvec *targets)
{
    add_targets(line, targets);
    if (line->is_hipcc && !targets->count)
        apply_targets(targets, getenv("HCC_AMDGPU_TARGET"), true);
    SCOPED(strvec) words = {0};
    SCOPED(command_line) appended = {0};
    command_line_appended(line->program, &words);
    (void)command_line_parse(&appended, &line->compiler, words.items, NULL);
    add_targets(&appended, targets);
}

static char *with_extension(const char *path, const char *extension)
{
    return xasprintf("%.*s%s", (int)(strlen(path) - strlen(path_extension(path))), path, extension);
}

char *command_line_object(const struct command_line *line, const struct argument *source)
{
    return line->output ? xstrdup(line->output) : with_extension(path_base(source->value), ".o");
}

static const struct argument *find_depfile_option(const struct command_line *line,
                                                  const char *start)
{
    for (size_t i = line->count; i-- > 0;)
        if (line->arguments[i].role == ROLE_DEPFILE &&
            text_starts_with(line->words.items[line->arguments[i].first], start))
            return &line->arguments[i];
    return NULL;
}

char *command_line_depfile(const struct command_line *line, const struct argument *source)
{
    const struct argument *named = find_depfile_option(line, "-Wp,");
    if (!named && !find_depfile_option(line, "-MD") && !find_depfile_option(line, "-MMD"))
        return NULL;
    if (!named)
        named = find_depfile_option(line, "-MF");
    return named ? xstrdup(named->value)
                 : with_extension(line->output ? line->output : path_base(source->value), ".d");
}

/* Each half of a split line has options that only the other uses, and -Werror may be on. */
#define IGNORE_UNUSED "-Wno-unused-command-line-argument"

void command_line_split_compile(const struct command_line *line, const struct argument *source,
                                const char *object, struct strvec *out)
{
    command_line_select(
        line, ROLES_CODE | ROLES_TARGET | ROLE_BIT(ROLE_DEPFILE) | ROLE_BIT(ROLE_BY_PRODUCT), out);
    SCOPED_TEXT *product = command_line_object(line, source);
    SCOPED_TEXT *depfile = command_line_depfile(line, source);
    if (depfile) {
        strvec_pushl(out, "-MF", depfile, NULL);
        if (!find_depfile_option(line, "-MT") && !find_depfile_option(line, "-MQ"))
            strvec_pushl(out, "-MQ", product, NULL);
    }
    strvec_pushl(out, IGNORE_UNUSED, "-c", "-o", object, NULL);
    if (source->language)
        strvec_pushl(out, "-x", source->language, NULL);
    strvec_push(out, source->value);
}

void command_line_split_link(const struct command_line *line, const struct strvec *objects,
                             struct strvec *out)
{
    for (size_t i = 0; i < line->count; i++) {
        const struct argument *argument = &line->arguments[i];
        bool is_archive = text_ends_with(argument->value, ".a");
        bool is_replaced = (ROLE_BIT(argument->role) & ROLES_SOURCE) ||
                           (argument->role == ROLE_LINK_INPUT && objects[i].count && !is_archive);
        strvec_extend(out, &objects[i]);
        if (!is_replaced && argument->role != ROLE_LANGUAGE && argument->role != ROLE_DEPFILE)
            command_line_add(line, argument, out);
    }
    if (command_line_count(line, ROLE_BIT(ROLE_HIP_SOURCE)) && (line->rdc || !line->is_hipcc))
        strvec_push(out, "--hip-link");
    strvec_push(out, IGNORE_UNUSED);
}
