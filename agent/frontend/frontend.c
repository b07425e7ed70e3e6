/* The table of front ends. */
#include "agent/frontend/frontend.h"

#include "agent/frontend/text/manifest.h"
#include "agent/frontend/torch/torch.h"
#include "base/file.h"
#include "base/text.h"
#include "compiler/ir/reference.h"
#include "compiler/lift/lift.h"
#include "eval/reference_code.h"
#include "kernel/gpu.h"
#include "kernel/reference.h"

#include <stdlib.h>
#include <string.h>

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
static int accept_cuda(struct frontend *frontend, const struct frontend_spec *spec,
                       const char *text, struct error *err)
{
    (void)spec;
    return frontend->toolchain.nvidia || strstr(text, "hip/hip_")
               ? 0
               : toolchain_accept_cuda(&frontend->toolchain, false, err);
}

static int load_ir(struct frontend *frontend, const struct frontend_spec *spec, const char *text,
                   struct error *err)
{
    return ir_reference_load(text, spec->clauses, spec->gpu, &frontend->kernel, &frontend->contract,
                             err);
}

static const struct kind {
    const char *extensions; /* each followed by a space */
    bool is_cpp;
    /* What is done with the file's text, if anything, and the most that it may have. */
    int (*read)(struct frontend *frontend, const struct frontend_spec *spec, const char *text,
                struct error *err);
    size_t limit;
} kinds[] = {
    {".txt .md ", false, text_reference_load, LONGEST_MANIFEST},
    {".hip .cpp .cc .cxx .h .hpp ", true},
    {".cu .cuh ", true, accept_cuda, 256 << 20},
    {".gir ", false, load_ir, IR_MAX_TEXT},
    {".py ", false, torch_reference_load, 16 << 20},
};

static const struct kind *find_kind(const char *path, struct error *err)
{
    const struct kind *found = NULL;
    SCOPED(buf) known = {0};
    SCOPED_TEXT *word = xasprintf("%s ", path_extension(path));
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        found = *word == '.' && strcasestr(kinds[i].extensions, word) ? &kinds[i] : found;
        buf_puts(&known, kinds[i].extensions);
    }
    if (!found)
        error_set(err, ERROR_INPUT,
                  "cannot tell what '%s' is; a reference's name ends in one of %.*s", path,
                  (int)known.len - 1, known.data);
    return found;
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
    const struct kind *kind = find_kind(spec->path, err);
    SCOPED(buf) text = {0};
    int status = kind->read ? file_read_text(spec->path, kind->limit, &text, err) : 0;
    if (status == 0 && kind->read && kind->read(frontend, spec, buf_str(&text), err) < 0)
        status = error_prefix(err, "%s", spec->path);
    return status == 0 && kind->is_cpp ? load_hip(frontend, spec, err) : status;
}

void frontend_release(struct frontend *frontend)
{
    contract_release(&frontend->contract);
    kernel_release(&frontend->kernel);
    toolchain_release(&frontend->toolchain);
    json_decref(frontend->report);
}
