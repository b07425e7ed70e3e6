/* `gaia record`: runs any command, and writes the contracts of the kernels that it launches. */
#include "cli/command.h"

#include "agent/sample.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "builder/program_file.h"
#include "cache/direct.h"
#include "cache/entry.h"
#include "eval/record/infer.h"
#include "kernel/code_object/demangle.h"
#include "kernel/recorded.h"
#include "wrapper/build.h"
#include "wrapper/manifest.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Unless it is named or marked, a kernel needs this share of the time to be worth a contract. */
#define LEAST_SHARE 0.01
#define MOST_UNNAMED 32

struct request {
    const char *output;
    struct strvec names, argv;
    struct settings settings;
    struct capture capture;
    struct buf text;    /* of the contracts' file */
    struct strvec done; /* the symbols that got a contract */
    struct program_file module;
    const char *module_path;
};

extern const struct command command_record;

static int slowest_first(const void *a, const void *b)
{
    const struct captured_kernel *x = a, *y = b;
    return x->seconds != y->seconds ? (x->seconds < y->seconds ? 1 : -1)
                                    : strcmp(x->symbol, y->symbol);
}

static bool is_called(const char *symbol, const char *name, const char *wanted)
{
    char *identifier = manifest_identifier(name), *plain = xmemdup(name, strcspn(name, "<"));
    bool same = text_equal(wanted, symbol) || text_equal(wanted, name) ||
                text_equal(wanted, plain) || text_equal(wanted, identifier);
    free(plain);
    free(identifier);
    return same;
}

static const struct program_file *module_of(struct request *request,
                                            const struct captured_kernel *kernel)
{
    if (!text_equal(request->module_path, kernel->module)) {
        program_file_release(&request->module);
        request->module_path = kernel->module;
        (void)program_file_read(&request->module, kernel->module, NULL);
    }
    return &request->module;
}

static bool is_wanted(struct request *request, size_t index, const char *name, double share)
{
    const struct captured_kernel *kernel = &request->capture.kernels[index];
    for (size_t i = 0; i < request->names.count; i++)
        if (is_called(kernel->symbol, name, request->names.items[i]))
            return true;
    return !request->names.count &&
           (request->capture.count <= MOST_UNNAMED ||
            (share >= LEAST_SHARE && index < MOST_UNNAMED) ||
            program_file_marks(module_of(request, kernel), kernel->symbol));
}

static int write_entry(struct request *request, const struct captured_kernel *kernel,
                       const char *name, struct error *err)
{
    struct signature signature = {0};
    struct buf body = {0};
    buf_printf(&body, "# %s\n", name);
    int status =
        program_file_signature(module_of(request, kernel), kernel->symbol, &signature, err);
    if (status == 0)
        status = infer_contract(kernel, &signature, &request->settings, &body, err);
    if (status == 0) {
        recorded_put(&request->text, kernel->symbol, body.data);
        strvec_push(&request->done, kernel->symbol);
    }
    buf_release(&body);
    signature_release(&signature);
    return status;
}

static void list_and_infer(struct request *request)
{
    struct capture *capture = &request->capture;
    double total = 0;
    qsort(capture->kernels, capture->count, sizeof *capture->kernels, slowest_first);
    for (size_t i = 0; i < capture->count; i++)
        total += capture->kernels[i].seconds;
    printf("\n%6s %12s %9s %7s  %s\n", "SHARE", capture->simulated ? "SIMULATED MS" : "MEASURED MS",
           "LAUNCHES", "SHAPES", "KERNEL");
    for (size_t i = 0; i < capture->count; i++) {
        const struct captured_kernel *kernel = &capture->kernels[i];
        char *name = demangle_kernel(kernel->symbol, NULL);
        double share = total > 0 ? kernel->seconds / total : 0;
        struct error err;
        bool failed =
            is_wanted(request, i, name, share) && write_entry(request, kernel, name, &err) < 0;
        printf("%5.1f%% %12.3f %9" PRIu64 " %7zu  %s%s%s\n", 100 * share, 1e3 * kernel->seconds,
               kernel->launches, kernel->shape_count, name, failed ? ": no contract: " : "",
               failed ? err.message : "");
        fflush(stdout);
        free(name);
    }
}

/* The contracts serve without these, so a cache that cannot be opened is no fault. */
static void keep_samples(const struct request *request)
{
    struct error ignored;
    struct cache *cache = cache_open(&request->settings, &ignored);
    if (!cache)
        return;
    for (size_t i = 0; i < request->done.count; i++)
        sample_store(cache, capture_find(&request->capture, request->done.items[i]));
    cache_close(cache);
}

/* Objects that were built without these contracts become out of date. */
static void announce(const struct request *request)
{
    char *cache_dir = settings_cache_dir(&request->settings);
    for (size_t i = 0; i < request->done.count && cache_dir; i++) {
        const char *symbol = request->done.items[i];
        struct hash key = hash_bytes(symbol, strlen(symbol));
        direct_announce_change(cache_dir, entry_place_of(key, BUILD_CONTRACT_TARGET).text);
    }
    free(cache_dir);
}

static int record(struct request *request, const char *path, struct error *err)
{
    if (!request->argv.count)
        return error_set(err, ERROR_INPUT, "no command to run; try 'gaia record -- ./app'");
    char *program = path_find_program(request->argv.items[0]);
    free(program);
    if (!program)
        return error_set(err, ERROR_INPUT, "cannot find the program '%s'", request->argv.items[0]);
    if (file_exists(path) && file_read_text(path, RECORDED_MAX_BYTES, &request->text, err) < 0)
        return -1;
    struct capture_run run = {.settings = &request->settings,
                              .argv = request->argv.items,
                              .simulated = access("/dev/kfd", R_OK | W_OK) != 0};
    struct buf ending = {0};
    int status = capture_run(&request->capture, &run, &ending, err);
    if (status > 0)
        log_warning("the command ended with %s; keeping what it launched until then", ending.data);
    buf_release(&ending);
    if (status < 0)
        return -1;
    if (!request->capture.count)
        return error_set(err, ERROR_UNSUPPORTED, "the command launched no kernel");
    list_and_infer(request);
    if (!request->done.count)
        return error_set(err, request->names.count ? ERROR_INPUT : ERROR_UNSUPPORTED,
                         "no kernel%s got a contract", request->names.count ? " of that name" : "");
    if (file_write(path, request->text.data, request->text.len, err) < 0)
        return -1;
    keep_samples(request);
    announce(request);
    log_note("wrote %zu contract%s to '%s'", request->done.count,
             request->done.count > 1 ? "s" : "", path);
    return 0;
}

static int run(int argc, char **argv)
{
    struct request request = {0};
    const struct option options[] = {
        {"output", "FILE", "by default the nearest " RECORDED_FILE ", or a new one here",
         .value = &request.output},
        {"kernel", "NAME", "write only this kernel's contract; repeatable",
         .values = &request.names},
        {0},
    };
    command_parse(&command_record, argc, argv, options, &request.settings, &request.argv);
    char *nearest = recorded_locate(".");
    const char *path = request.output ? request.output : nearest ? nearest : RECORDED_FILE;
    struct error err;
    int status =
        settings_load(&request.settings, NULL, &err) < 0 || record(&request, path, &err) < 0
            ? error_report(&err)
            : STATUS_OK;
    free(nearest);
    strvec_release(&request.names);
    strvec_release(&request.argv);
    strvec_release(&request.done);
    settings_release(&request.settings);
    capture_release(&request.capture);
    program_file_release(&request.module);
    buf_release(&request.text);
    return status;
}

const struct command command_record = {
    .name = "record",
    .summary = "run a program, list its kernels by time, and write their contracts",
    .usage = "[--output FILE] [--kernel NAME]... -- COMMAND [ARGUMENTS]",
    .examples = "gaia record -- ./app --size 512\n"
                "gaia record --kernel matmul -- mpirun -n 4 ./solver\n"
                "gaia record --output ../gaia.contracts -- python3 train.py",
    .run = run,
};
