/* Makes a manifest runnable: through the IR's interpreter, or as plain C in the sandbox. */
#include "agent/frontend/text/manifest.h"
#include "agent/frontend/text/plain.h"
#include "compiler/ir/ir.h"
#include "compiler/ir/reference.h"

#include <stdlib.h>

/* The words help the model that writes kernels. The examples are tests, so they stay out. */
static void explain_source(struct kernel *kernel, const struct text_manifest *manifest)
{
    if (!manifest->algorithm)
        return;
    char *source = xasprintf("// %s\n%s", manifest->algorithm, kernel->source);
    free(kernel->source);
    kernel->source = source;
}

static int open_plain(struct reading *reading, const struct text_manifest *manifest,
                      const struct frontend_spec *spec, const struct toolchain *toolchain,
                      struct error *err)
{
    struct kernel *kernel = reading->kernel;
    if (reading->ir->statement_count)
        return error_set(err, ERROR_INPUT, "with a c block, the ir block must have no statements");
    kernel->name = xstrdup(reading->ir->name);
    ir_reference_signature(reading->ir, &kernel->signature);
    if (ir_reference_contract(reading->ir, &kernel->signature, spec->clauses, reading->contract,
                              err) < 0 ||
        plain_load(kernel, manifest, toolchain, spec->settings, err) < 0)
        return -1;
    return reading->only_to_run ? 0 : plain_add_baseline(reading, manifest->c, toolchain, err);
}

int reading_open(struct reading *reading, const struct text_manifest *manifest,
                 const struct frontend_spec *spec, const struct toolchain *toolchain,
                 struct error *err)
{
    reading->ir = (manifest->c ? ir_parse_interface : ir_parse)(manifest->ir, err);
    if (!reading->ir)
        return -1;
    int status = manifest->c ? open_plain(reading, manifest, spec, toolchain, err)
                             : ir_reference_load(manifest->ir, spec->clauses, spec->gpu,
                                                 reading->kernel, reading->contract, err);
    if (status == 0)
        explain_source(reading->kernel, manifest);
    return status;
}

void reading_release(struct reading *reading)
{
    contract_release(reading->contract);
    kernel_release(reading->kernel);
    ir_free(reading->ir);
    *reading->contract = (struct contract){0};
    *reading->kernel = (struct kernel){0};
    reading->ir = NULL;
}
