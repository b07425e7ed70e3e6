/* The table of front ends. */
#include "agent/frontend/frontend.h"

#include "agent/frontend/text/text.h"
#include "agent/frontend/torch/torch.h"
#include "base/file.h"
#include "compiler/ir/reference.h"
#include "compiler/lift/lift.h"
#include "eval/reference_code.h"
#include "kernel/gpu.h"
#include "kernel/reference.h"

#include <string.h>
#include <strings.h>

#define LONGEST_SOURCE (256 << 20)

static int load_hip(struct frontend *frontend, const struct frontend_spec *spec, struct error *err)
{
    if (reference_load(spec->path, spec->kernel_name, spec->clauses, &frontend->toolchain,
                       &frontend->kernel, &frontend->contract, err) < 0)
        return -1;
    reference_code_attach(&frontend->kernel, &frontend->toolchain);
    lift_attach(&frontend->kernel, &frontend->contract, spec->gpu);
    return 0;
}

/* A .cu file that is not written in HIP gets CUDA's names, whichever GPU it is tuned for. */
static int load_cuda(struct frontend *frontend, const struct frontend_spec *spec, struct error *err)
{
    struct buf text = {0};
    int status = file_read_text(spec->path, LONGEST_SOURCE, &text, err);
    if (status == 0 && !frontend->toolchain.nvidia && !strstr(buf_str(&text), "hip/hip_"))
        status = toolchain_accept_cuda(&frontend->toolchain, false, err);
    buf_release(&text);
    return status < 0 ? -1 : load_hip(frontend, spec, err);
}

static int load_ir(struct frontend *frontend, const struct frontend_spec *spec, struct error *err)
{
    struct buf text = {0};
    int status = file_read_text(spec->path, IR_MAX_TEXT, &text, err);
    if (status == 0 && ir_reference_load(buf_str(&text), spec->clauses, spec->gpu,
                                         &frontend->kernel, &frontend->contract, err) < 0)
        status = error_prefix(err, "%s", spec->path);
    buf_release(&text);
    return status;
}

static const struct kind {
    const char *extension;
    int (*load)(struct frontend *frontend, const struct frontend_spec *spec, struct error *err);
} kinds[] = {
    {".txt", text_reference_load},
    {".md", text_reference_load},
    {".hip", load_hip},
    {".cpp", load_hip},
    {".cc", load_hip},
    {".cxx", load_hip},
    {".cu", load_cuda},
    {".h", load_hip},
    {".hpp", load_hip},
    {".cuh", load_cuda},
    {".gir", load_ir},
    {".py", torch_reference_load},
};

static const struct kind *find_kind(const char *path, struct error *err)
{
    struct buf known = {0};
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        if (strcasecmp(path_extension(path), kinds[i].extension) == 0)
            return &kinds[i];
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        buf_printf(&known, " %s", kinds[i].extension);
    error_set(err, ERROR_INPUT, "cannot tell what '%s' is; a reference's name ends in one of%s",
              path, known.data);
    buf_release(&known);
    return NULL;
}

int frontend_check_path(const char *path, struct error *err)
{
    if (dir_exists(path))
        return error_set(err, ERROR_INPUT, "the reference '%s' is a folder; see 'gaia bench'",
                         path);
    if (!file_exists(path))
        return error_set(err, ERROR_INPUT, "the reference '%s' does not exist", path);
    return find_kind(path, err) ? 0 : -1;
}

int frontend_load(struct frontend *frontend, const struct frontend_spec *spec, struct error *err)
{
    *frontend = (struct frontend){.report = json_object()};
    if (frontend_check_path(spec->path, err) < 0 ||
        toolchain_open(&frontend->toolchain, spec->settings, spec->gpu->target, NULL, err) < 0)
        return -1;
    return find_kind(spec->path, err)->load(frontend, spec, err);
}

void frontend_release(struct frontend *frontend)
{
    contract_release(&frontend->contract);
    kernel_release(&frontend->kernel);
    toolchain_release(&frontend->toolchain);
    json_decref(frontend->report);
}
