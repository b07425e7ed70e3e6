/* The tools of assets/tools.json. */
#include "agent/job.h"
#include "agent/mcp/mcp.h"
#include "agent/search/prompt.h"
#include "agent/tuning.h"
#include "base/asset.h"
#include "base/file.h"
#include "base/text.h"
#include "kernel/candidate.h"

#include <stdlib.h>
#include <string.h>

/* One reference, loaded and ready to judge against. It must not move. */
struct workbench {
    struct job job;
    struct frontend frontend;
    struct tune_request request;
    struct hash name;
    struct evaluator *evaluator;
    unsigned rejections;
};

json_t *tools_list(void)
{
    const char *text = asset_text("agent/mcp/assets/tools.json");
    json_auto_t *all = json_parse(text, strlen(text), NULL);
    json_t *tools = json_object_get(all, "tools");
    for (size_t i = 0; i < json_array_size(tools); i++)
        json_object_update(
            json_object_get(json_object_get(json_array_get(tools, i), "inputSchema"), "properties"),
            json_object_get(all, "shared"));
    return json_incref(tools);
}

/* A new reference to the description of a tool's arguments, or NULL. */
static json_t *find_properties(const char *name)
{
    json_auto_t *tools = tools_list();
    for (size_t i = 0; i < json_array_size(tools); i++) {
        const json_t *tool = json_array_get(tools, i);
        if (text_equal(json_get_text(tool, "name"), name))
            return json_incref(json_object_get(json_object_get(tool, "inputSchema"), "properties"));
    }
    return NULL;
}

bool tools_has(const char *name)
{
    json_auto_t *properties = find_properties(name);
    return properties != NULL;
}

static int check_arguments(const char *name, const json_t *arguments, struct error *err)
{
    json_auto_t *properties = find_properties(name);
    const char *key;
    const json_t *value;
    json_object_foreach((json_t *)arguments, key, value)
    {
        const char *type = json_get_text(json_object_get(properties, key), "type");
        if (!type)
            return error_set(err, ERROR_INPUT, "there is no argument called '%.60s'", key);
        if (!json_is_null(value) &&
            !(text_equal(type, "string") ? json_is_string(value) : json_is_boolean(value)))
            return error_set(err, ERROR_INPUT, "'%s' must be a %s", key, type);
    }
    return json_get_text(arguments, "reference")
               ? 0
               : error_set(err, ERROR_INPUT, "'reference' is required");
}

static void workbench_close(struct workbench *workbench)
{
    if (!workbench)
        return;
    evaluator_close(workbench->evaluator);
    frontend_release(&workbench->frontend);
    if (workbench->job.spec.cache)
        cache_close(workbench->job.spec.cache);
    settings_release(&workbench->job.settings);
    free(workbench);
}

static int workbench_load(struct workbench *workbench, const struct settings *flags,
                          const json_t *arguments, struct error *err)
{
    struct settings *settings = &workbench->job.settings;
    struct frontend_spec spec = {
        json_get_text(arguments, "reference"), json_get_text(arguments, "kernel"),
        json_get_text(arguments, "contract"), settings, .has_candidate = true};
    for (enum setting id = 0; id < SETTING_COUNT; id++)
        if (flags->values[id] && settings_set(settings, id, flags->values[id], err) < 0)
            return -1;
    if (frontend_check_path(spec.path, err) < 0 || settings_load(settings, spec.path, err) < 0)
        return -1;
    const char *gpu = json_get_text(arguments, "gpu");
    if (!gpu && !(gpu = settings_text(settings, SETTING_GPU)))
        return error_set(err, ERROR_INPUT, "'gpu' is required, since GAIA_GPU is not set");
    if (!(spec.gpu = workbench->job.spec.gpu = gpu_find(gpu, err)) ||
        !(spec.cache = workbench->job.spec.cache = cache_open(settings, err)) ||
        frontend_load(&workbench->frontend, &spec, err) < 0)
        return -1;
    workbench->request = job_request(&workbench->job, &workbench->frontend);
    const struct kernel *kernel = &workbench->frontend.kernel;
    if (kernel->unsupported)
        return error_set(err, ERROR_UNSUPPORTED, "%s", kernel->unsupported);
    SCOPED(buf) contract = {0};
    contract_format(&workbench->frontend.contract, &contract);
    workbench->name = kernel->key;
    hash_add(&workbench->name, &kernel->code_fingerprint, sizeof(struct hash));
    hash_add_text(&workbench->name, buf_str(&contract));
    hash_add_text(&workbench->name, spec.gpu->name);
    for (enum setting id = 0; id < SETTING_COUNT; id++)
        hash_add_text(&workbench->name, settings->values[id]);
    return 0;
}

/* The reference is read for every call, since the agent may have edited it. */
static int prepare(struct tools *tools, const json_t *arguments, struct error *err)
{
    struct workbench *fresh = xcalloc(1, sizeof(*fresh)), *unused = fresh;
    int status = workbench_load(fresh, tools->flags, arguments, err);
    if (status == 0 && !(tools->workbench && hash_equal(tools->workbench->name, fresh->name))) {
        fresh->evaluator = tuning_open_evaluator(&fresh->request, fresh->request.contract, err);
        status = fresh->evaluator ? 0 : -1;
    }
    if (fresh->evaluator) {
        unused = tools->workbench;
        tools->workbench = fresh;
    }
    workbench_close(unused);
    return status;
}

static int read_candidate(const json_t *arguments, struct buf *source, struct error *err)
{
    const char *text = json_get_text(arguments, "source"),
               *path = json_get_text(arguments, "candidate");
    if (!text == !path)
        return error_set(err, ERROR_INPUT, "give one of 'source' and 'candidate'");
    if (path)
        return file_read_text(path, CANDIDATE_MAX_BYTES, source, err);
    buf_puts(source, text);
    return 0;
}

static int evaluate(struct workbench *workbench, const char *source, bool quick, struct buf *out,
                    struct error *err)
{
    struct submission submission = {source, .is_answer = true, .draw = workbench->rejections};
    SCOPED(verdict) verdict = {0};
    (quick ? evaluator_judge : evaluator_admit)(workbench->evaluator, &submission, &verdict);
    if (verdict.status == VERDICT_FAILED)
        return error_set(err, verdict.cause, "could not evaluate: %s", verdict.reason);
    workbench->rejections += verdict.status == VERDICT_REJECTED;
    if (verdict.admitted)
        buf_printf(out, "Admitted. The verified contract is: %s\n", verdict.verified_contract);
    else if (!verdict.reason)
        buf_puts(out, "It passed the quick tests, but is not yet known to be correct.\n");
    verdict_describe(&verdict, workbench->request.gpu, out);
    for (size_t i = 0; !verdict.reason && i < verdict.notes.count; i++)
        buf_printf(out, "Note: %s.\n", verdict.notes.items[i]);
    return 0;
}

int tools_call(struct tools *tools, const char *name, const json_t *arguments, struct buf *out,
               struct error *err)
{
    bool describes = text_equal(name, "describe_kernel");
    SCOPED(buf) source = {0};
    if (check_arguments(name, arguments, err) < 0 ||
        (!describes && read_candidate(arguments, &source, err) < 0) ||
        prepare(tools, arguments, err) < 0)
        return -1;
    struct workbench *workbench = tools->workbench;
    return describes
               ? prompt_show_problem(&workbench->request, workbench->evaluator, out, err)
               : evaluate(workbench, buf_str(&source), json_get_bool(arguments, "quick"), out, err);
}

void tools_release(struct tools *tools)
{
    workbench_close(tools->workbench);
}
