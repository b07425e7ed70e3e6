#include "sim/runtime/program.h"

#include "base/strvec.h"
#include "base/text.h"
#include "kernel/code_object/bundle.h"
#include "sim/environment.h"
#include "sim/runtime/handle.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_TARGET "gfx90a"

static struct program **programs; /* oldest first */
static size_t program_count;
static const struct gpu *likely_gpu; /* NULL after any change to the list */

/* Older compilers may know only a target's prototypes. */
static const struct bundle_entry *code_for(const struct gpu *gpu, const struct bundle *bundle)
{
    const struct bundle_entry *entry = bundle_find(bundle, gpu->target);
    for (size_t i = 0; !entry && gpu_target_at(i); i++)
        if (text_equal(gpu_target_at(i)->reads_as, gpu->target))
            entry = bundle_find(bundle, gpu_target_at(i)->name);
    return entry;
}

static bool can_run(const struct gpu *gpu, const struct bundle *bundle)
{
    return gpu && gpu_is_simulated(gpu) && code_for(gpu, bundle);
}

/* NULL if the bundle has no code that the simulator can run. */
static const struct gpu *gpu_for_bundle(const struct bundle *bundle)
{
    const char *name = getenv(SIM_ENV_PREFERRED);
    const struct gpu *gpu = name ? gpu_find(name, NULL) : NULL;
    if (!can_run(gpu, bundle))
        gpu = gpu_for_target(DEFAULT_TARGET, NULL);
    for (size_t i = 0; !can_run(gpu, bundle); i++) {
        if (!gpu_at(i))
            return NULL;
        gpu = gpu_for_target(gpu_at(i)->target, NULL);
    }
    return gpu;
}

const struct gpu *program_gpu(void)
{
    if (runtime.gpu)
        return runtime.gpu;
    /* The executable registers its code after its libraries, which often have every target. */
    for (size_t i = program_count; !likely_gpu && i-- > 0;) {
        struct bundle bundle;
        if (bundle_parse(&bundle, programs[i]->image, BUNDLE_SIZE_UNKNOWN, NULL) == 0)
            likely_gpu = gpu_for_bundle(&bundle);
        bundle_release(&bundle);
    }
    if (!likely_gpu)
        likely_gpu = gpu_for_target(DEFAULT_TARGET, getenv(SIM_ENV_PREFERRED));
    return likely_gpu;
}

static enum hip_error report_no_code(const struct bundle *bundle)
{
    SCOPED(strvec) built = {0};
    SCOPED(strvec) simulated = {0};
    for (size_t i = 0; i < bundle->count; i++)
        strvec_push_unique(&built, bundle->entries[i].target);
    for (size_t i = 0; gpu_at(i); i++)
        if (runtime.gpu ? gpu_at(i) == runtime.gpu : gpu_is_simulated(gpu_at(i)))
            strvec_push_unique(&simulated, gpu_at(i)->target);

    SCOPED(buf) text = {0};
    buf_puts(&text, built.count ? "the code was built for " : "the code was built for no AMD GPU");
    strvec_join(&built, ", ", &text);
    buf_puts(&text, runtime.gpu ? ", but the simulated GPU is " : ", but the simulator runs ");
    strvec_join(&simulated, ", ", &text);
    return runtime_unsupported(HIP_NO_BINARY, "%s; build it with --offload-arch=%s", text.data,
                               program_gpu()->target);
}

/* A program can recover from a bad module, but not from a bad fat binary. */
static enum hip_error report_bad_image(const struct program *program, const struct error *err)
{
    if (program->image || err->kind != ERROR_INPUT)
        return runtime_unsupported(HIP_INVALID_IMAGE, "%s", err->message);
    return runtime_misuse(HIP_INVALID_IMAGE, "invalid-image", "%s", err->message);
}

/* Device code reaches a __managed__ variable through a pointer of the same name. */
static void bind_managed_variables(const struct program *program)
{
    const struct sim_module *module = program->module;
    for (size_t i = 0; i < program->symbol_count; i++) {
        const struct symbol *variable = program->symbols[i];
        const struct code_symbol *pointer =
            variable->managed_size ? code_object_symbol(&module->object, variable->name) : NULL;
        if (pointer && pointer->size == sizeof variable->host)
            memcpy(module->image->host + pointer->offset, &variable->host, pointer->size);
    }
}

static enum hip_error load_image(struct program *program, const void *image, size_t size)
{
    struct bundle bundle;
    struct error err;
    if (bundle_parse(&bundle, image, size, &err) < 0)
        return report_bad_image(program, &err);
    const struct gpu *gpu = program_gpu();
    if (!runtime.gpu && !can_run(gpu, &bundle))
        gpu = gpu_for_bundle(&bundle);
    const struct bundle_entry *entry = can_run(gpu, &bundle) ? code_for(gpu, &bundle) : NULL;
    enum hip_error status = entry ? HIP_OK : report_no_code(&bundle);
    if (entry && !(program->module = sim_module_load(entry->data, entry->size, &err)))
        status = report_bad_image(program, &err);
    bundle_release(&bundle);
    if (status == HIP_OK) {
        runtime.gpu = gpu;
        bind_managed_variables(program);
    }
    return status;
}

static enum hip_error ensure_loaded(struct program *program)
{
    return program->module ? HIP_OK : load_image(program, program->image, BUNDLE_SIZE_UNKNOWN);
}

struct program *program_register(const void *image)
{
    struct program *program = handle_new(HANDLE_PROGRAM, sizeof *program);
    program->image = image;
    *ARRAY_PUSH(programs, program_count) = program;
    likely_gpu = NULL;
    return program;
}

enum hip_error program_load_module(struct program **program, const void *image, size_t size)
{
    struct program *loaded = handle_new(HANDLE_PROGRAM, sizeof *loaded);
    enum hip_error status = load_image(loaded, image, size);
    if (status == HIP_OK)
        *program = loaded;
    else
        program_destroy(loaded);
    return status;
}

void program_destroy(struct program *program)
{
    size_t kept = 0;
    for (size_t i = 0; i < program_count; i++)
        if (programs[i] != program)
            programs[kept++] = programs[i];
    program_count = kept;
    likely_gpu = NULL;

    for (size_t i = 0; i < program->symbol_count; i++) {
        free(program->symbols[i]->name);
        handle_free(HANDLE_SYMBOL, program->symbols[i]);
    }
    free(program->symbols);
    sim_module_unload(program->module);
    handle_free(HANDLE_PROGRAM, program);
}

struct symbol *program_add(struct program *program, const void *host, const char *name)
{
    struct symbol *symbol = handle_new(HANDLE_SYMBOL, sizeof *symbol);
    *symbol = (struct symbol){program, host, xstrdup(name)};
    return *ARRAY_PUSH(program->symbols, program->symbol_count) = symbol;
}

static struct symbol *symbol_at(const void *host)
{
    if (handle_is(HANDLE_SYMBOL, host))
        return (struct symbol *)host;
    for (size_t i = 0; i < program_count; i++)
        for (size_t j = 0; j < programs[i]->symbol_count; j++)
            if (programs[i]->symbols[j]->host == host)
                return programs[i]->symbols[j];
    return NULL;
}

enum hip_error program_find_kernel(const void *stub, struct symbol **function)
{
    struct symbol *found = *function = symbol_at(stub);
    if (!found)
        return runtime_misuse(HIP_INVALID_FUNCTION, "illegal-launch", "%p is not a kernel", stub);
    enum hip_error status = ensure_loaded(found->program);
    if (status != HIP_OK)
        return status;
    if (!found->kernel)
        found->kernel = code_object_kernel(&found->program->module->object, found->name);
    if (!found->kernel)
        return runtime_misuse(HIP_INVALID_FUNCTION, "illegal-launch",
                              "no device code was compiled for kernel '%s'", found->name);
    return HIP_OK;
}

enum hip_error program_find_named_kernel(struct program *program, const char *name,
                                         struct symbol **function)
{
    for (size_t i = 0; i < program->symbol_count; i++)
        if (text_equal(program->symbols[i]->name, name))
            return program_find_kernel(program->symbols[i], function);
    enum hip_error status = ensure_loaded(program);
    if (status != HIP_OK)
        return status;
    if (!code_object_kernel(&program->module->object, name))
        return HIP_NOT_FOUND;
    return program_find_kernel(program_add(program, NULL, name), function);
}

enum hip_error program_find_named_variable(struct program *program, const char *name,
                                           void **address, size_t *size)
{
    enum hip_error status = ensure_loaded(program);
    if (status != HIP_OK)
        return status;
    const struct code_symbol *symbol = code_object_symbol(&program->module->object, name);
    if (!symbol || symbol->is_function)
        return HIP_NOT_FOUND;
    HIP_OFFER(address, sim_memory_pointer(program->module->image->base + symbol->offset));
    return HIP_OFFER(size, symbol->size);
}

enum hip_error program_find_variable(const void *host, void **address, size_t *size)
{
    const struct symbol *variable = symbol_at(host);
    if (variable && variable->managed_size) {
        HIP_OFFER(address, (void *)host);
        return HIP_OFFER(size, variable->managed_size);
    }
    enum hip_error status =
        variable ? program_find_named_variable(variable->program, variable->name, address, size)
                 : HIP_NOT_FOUND;
    return status == HIP_NOT_FOUND ? HIP_INVALID_SYMBOL : status;
}

bool program_images_changed(void)
{
    bool changed = false;
    for (size_t i = 0; i < program_count && !changed; i++) {
        const struct sim_module *module = programs[i]->module;
        if (!module)
            continue;
        uint8_t *pristine = xcalloc(module->object.image_size + 1, 1);
        code_object_load(&module->object, pristine, module->image->base);
        changed = memcmp(pristine, module->image->host, module->object.image_size) != 0;
        free(pristine);
    }
    return changed;
}

void program_reset_all(void)
{
    for (size_t i = 0; i < program_count; i++) {
        sim_module_unload(programs[i]->module);
        programs[i]->module = NULL;
        for (size_t j = 0; j < programs[i]->symbol_count; j++)
            programs[i]->symbols[j]->kernel = NULL;
    }
}
