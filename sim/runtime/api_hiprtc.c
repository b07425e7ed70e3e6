/*
 * Compilation at run time, which HIP 5 keeps inside libamdhip64. It is done here by the compiler
 * that Gaia itself uses. Later releases have a separate libhiprtc, which needs no GPU.
 */
#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "kernel/code_object/bundle.h"
#include "kernel/toolchain.h"
#include "sim/runtime/program.h"

#include <stdlib.h>
#include <string.h>

#define COMPILE_TIMEOUT_SECONDS 600
#define NAME_VARIABLE "gaia_name_expression_%zu"

enum rtc_result {
    RTC_OK = 0,
    RTC_INVALID_INPUT = 3,
    RTC_INVALID_PROGRAM = 4,
    RTC_COMPILATION = 6,
    RTC_UNKNOWN_NAME = 10,
};

struct rtc_program {
    struct strvec file_names, file_texts; /* the source, then its headers */
    struct strvec expressions, lowered_names;
    struct buf log, code;
};

#define RTC_API(name, ...) HIP_FUNCTION(enum rtc_result, name, __VA_ARGS__)

HIP_FUNCTION(const char *, hiprtcGetErrorString, enum rtc_result result)
{
    static const char *const names[] = {
        [RTC_OK] = "HIPRTC_SUCCESS",
        [RTC_INVALID_INPUT] = "HIPRTC_ERROR_INVALID_INPUT",
        [RTC_INVALID_PROGRAM] = "HIPRTC_ERROR_INVALID_PROGRAM",
        [RTC_COMPILATION] = "HIPRTC_ERROR_COMPILATION",
        [RTC_UNKNOWN_NAME] = "HIPRTC_ERROR_NAME_EXPRESSION_NOT_VALID",
    };
    return result < ARRAY_SIZE(names) && names[result] ? names[result]
                                                       : "Invalid HIPRTC error code";
}

RTC_API(hiprtcVersion, int *major, int *minor)
{
    if (!major || !minor)
        return RTC_INVALID_INPUT;
    *major = 9;
    *minor = 0;
    return RTC_OK;
}

RTC_API(hiprtcCreateProgram, struct rtc_program **out, const char *source, const char *name,
        int header_count, const char **headers, const char **header_names)
{
    if (!out || !source || (header_count > 0 && (!headers || !header_names)))
        return RTC_INVALID_INPUT;
    struct rtc_program *program = *out = xcalloc(1, sizeof *program);
    strvec_pushf(&program->file_names, "./%s", name && *name ? path_base(name) : "source.hip");
    strvec_push(&program->file_texts, source);
    for (int i = 0; i < header_count; i++) {
        strvec_push(&program->file_names, header_names[i]);
        strvec_push(&program->file_texts, headers[i]);
    }
    return RTC_OK;
}

RTC_API(hiprtcDestroyProgram, struct rtc_program **handle)
{
    if (!handle || !*handle)
        return RTC_INVALID_PROGRAM;
    struct rtc_program *program = *handle;
    strvec_release(&program->file_names);
    strvec_release(&program->file_texts);
    strvec_release(&program->expressions);
    strvec_release(&program->lowered_names);
    buf_release(&program->log);
    buf_release(&program->code);
    free(program);
    *handle = NULL;
    return RTC_OK;
}

RTC_API(hiprtcAddNameExpression, struct rtc_program *program, const char *expression)
{
    if (!program || !expression)
        return RTC_INVALID_INPUT;
    strvec_push(&program->expressions, expression);
    return RTC_OK;
}

static int write_file(const char *dir, const char *name, const char *text, struct error *err)
{
    if (strstr(name, "../"))
        return error_set(err, ERROR_INPUT, "the header name '%s' leaves its folder", name);
    SCOPED_TEXT *path = xasprintf("%s/%s", dir, name);
    SCOPED_TEXT *parent = path_dir(path);
    return dir_make(parent, err) < 0 ? -1 : file_write(path, text, strlen(text), err);
}

/* Each name expression initialises a variable, whose relocation then tells its symbol. */
static int write_files(const struct rtc_program *program, const char *dir, struct error *err)
{
    SCOPED(buf) source = {0};
    buf_puts(&source, program->file_texts.items[0]);
    for (size_t i = 0; i < program->expressions.count; i++)
        buf_printf(&source, "\n__device__ auto *" NAME_VARIABLE " = %s;", i,
                   program->expressions.items[i]);
    int status = 0;
    for (size_t i = 0; status == 0 && i < program->file_names.count; i++)
        status = write_file(dir, program->file_names.items[i],
                            i ? program->file_texts.items[i] : buf_str(&source), err);
    return status;
}

static const char *lowered_name(const struct code_object *object, size_t index)
{
    const struct code_symbol *variable =
        code_object_symbol(object, phrase(NAME_VARIABLE, index).text);
    for (size_t i = 0; variable && i < object->relocation_count; i++) {
        if (object->relocations[i].offset != variable->offset)
            continue;
        for (size_t j = 0; j < object->symbol_count; j++)
            if (object->symbols[j].offset == object->relocations[i].addend)
                return object->symbols[j].name;
    }
    return "";
}

static int read_output(struct rtc_program *program, const char *path, struct error *err)
{
    struct bundle bundle;
    struct code_object object;
    if (file_read(path, SIZE_MAX, &program->code, err) < 0 ||
        bundle_parse(&bundle, program->code.data, program->code.len, err) < 0)
        return -1;
    int status = bundle.count
                     ? code_object_parse(&object, bundle.entries->data, bundle.entries->size, err)
                     : error_set(err, ERROR_INPUT, "it has no code for any AMD GPU");
    bundle_release(&bundle);
    buf_release(&program->code);
    if (status < 0)
        return -1;
    buf_add(&program->code, object.file, object.file_size);
    for (size_t i = 0; i < program->expressions.count; i++)
        strvec_push(&program->lowered_names, lowered_name(&object, i));
    code_object_release(&object);
    return 0;
}

static int run_compiler(struct rtc_program *program, struct strvec *argv, const char *dir,
                        struct error *err)
{
    SCOPED_TEXT *source = path_join(dir, program->file_names.items[0]);
    SCOPED_TEXT *output = xasprintf("%s.hsaco", source);
    strvec_pushl(argv, "--cuda-device-only", "-include", "hip/hip_runtime.h", "-I", dir, source,
                 "-o", output, NULL);
    struct process_spec spec = {.argv = argv->items, .timeout = COMPILE_TIMEOUT_SECONDS};
    struct process_result result;
    int status = process_run(&spec, &result, err);
    buf_puts(&program->log, buf_str(&result.err));
    if (status == 0)
        status = result.exit_code == 0 ? read_output(program, output, err)
                                       : error_set(err, ERROR_INPUT, "compilation failed");
    process_result_release(&result);
    return status;
}

/* Whatever architecture the options name, the code is for the simulated GPU. */
static int make_command(struct strvec *argv, int count, const char **options, struct error *err)
{
    runtime_enter(__func__);
    const char *target = program_gpu()->target;
    runtime_leave(HIP_OK);

    SCOPED(settings) settings = {0};
    struct toolchain toolchain;
    int status = settings_load(&settings, NULL, err);
    if (status == 0)
        status = toolchain_open(&toolchain, &settings, target, NULL, err);
    if (status < 0)
        return -1;
    strvec_extend(argv, &toolchain.candidate_argv);
    toolchain_release(&toolchain);
    for (int i = 0; i < count; i++)
        if (!text_starts_with(options[i], "--gpu-architecture=") &&
            !text_starts_with(options[i], "--offload-arch="))
            strvec_push(argv, options[i]);
    return 0;
}

/* Not tempdir_make(), which would install signal handlers in someone else's program. */
static int compile(struct rtc_program *program, struct strvec *argv, struct error *err)
{
    const char *parent = getenv("TMPDIR");
    SCOPED_TEXT *dir = path_join(parent && *parent ? parent : "/tmp", "gaia-rtc-XXXXXX");
    if (!mkdtemp(dir))
        return error_errno(err, "cannot make '%s'", dir);
    int status = write_files(program, dir, err) < 0 ? -1 : run_compiler(program, argv, dir, err);
    dir_remove(dir);
    return status;
}

RTC_API(hiprtcCompileProgram, struct rtc_program *program, int option_count, const char **options)
{
    if (!program)
        return RTC_INVALID_PROGRAM;
    buf_release(&program->log);
    buf_release(&program->code);
    strvec_release(&program->lowered_names);

    SCOPED(strvec) argv = {0};
    struct error err;
    if (make_command(&argv, option_count, options, &err) == 0 && compile(program, &argv, &err) == 0)
        return RTC_OK;
    buf_printf(&program->log, "gaia: %s\n", err.message);
    return RTC_COMPILATION;
}

RTC_API(hiprtcGetLoweredName, const struct rtc_program *program, const char *expression,
        const char **name)
{
    for (size_t i = 0; program && name && i < program->lowered_names.count; i++) {
        if (text_equal(program->expressions.items[i], expression)) {
            *name = program->lowered_names.items[i];
            return RTC_OK;
        }
    }
    return RTC_UNKNOWN_NAME;
}

#define OUTPUT_CALLS(name, member)                                       \
    RTC_API(name##Size, const struct rtc_program *program, size_t *size) \
    {                                                                    \
        if (!program || !size)                                           \
            return RTC_INVALID_INPUT;                                    \
        *size = program->member.len;                                     \
        return RTC_OK;                                                   \
    }                                                                    \
    RTC_API(name, const struct rtc_program *program, char *out)          \
    {                                                                    \
        if (!program || !out)                                            \
            return RTC_INVALID_INPUT;                                    \
        memcpy(out, buf_str(&program->member), program->member.len);     \
        return RTC_OK;                                                   \
    }

OUTPUT_CALLS(hiprtcGetProgramLog, log)
OUTPUT_CALLS(hiprtcGetCode, code)
