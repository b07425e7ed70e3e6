/* The work behind gaia-cc's miss: from a marked source to the plan for its object. */
#include "builder/prepare.h"

#include "base/file.h"
#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "builder/outside.h"
#include "builder/preparation.h"
#include "builder/recording.h"
#include "builder/retreat.h"
#include "builder/winners.h"
#include "cache/cache.h"
#include "cache/direct.h"
#include "compiler/lift/lift.h"
#include "eval/record/capture_format.h"
#include "eval/record/signatures.h"
#include "kernel/gpu.h"
#include "kernel/toolchain.h"
#include "wrapper/jobserver.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define POLL_MICROSECONDS 10000

struct outcome *preparation_add_outcome(struct preparation *prep, const struct gpu *gpu)
{
    struct outcome *outcome = *prep->tail = xcalloc(1, sizeof *outcome);
    prep->tail = &outcome->next;
    outcome->gpu = gpu;
    return outcome;
}

void preparation_give_up(struct preparation *prep, const char *subject, const struct error *why)
{
    strvec_pushf(&prep->plan->messages, "%s: original kept: %.*s", subject,
                 (int)strcspn(why->message, "\n"), why->message);
    log_debug("%s", why->message);
    prep->plan->try_again |= error_tells_of_shortage(why->message);
    prep->incomplete = prep->may_differ = true;
}

/* The compiler may still be at work. If it fails, gaia-cc ends this process. */
int preparation_await_object(struct preparation *prep, struct error *err)
{
    while (prep->object && !file_exists(prep->object))
        usleep(POLL_MICROSECONDS);
    if (prep->object)
        (void)originals_read(&prep->originals, prep->object, prep->order, prep->settings,
                             &prep->unreadable);
    prep->object = NULL;
    const struct error *why = &prep->unreadable;
    return why->kind == ERROR_NONE ? 0 : error_set(err, ERROR_SYSTEM, "%s", why->message);
}

/* What `auto` has given the kernel, or the best that it has given a member; else 0. */
static double effort_for(const struct order *order, const struct outcome *outcome)
{
    const struct guard_sequence *sequence = outcome->variant.sequence;
    double most = 0;
    for (size_t i = 0; i < (sequence ? sequence->count : 1); i++) {
        const struct kernel *kernel = sequence ? sequence->members[i].kernel : &outcome->kernel;
        const char *effort = order_find_line(&order->efforts, kernel->symbol);
        most = fmax(most, effort ? strtod(effort, NULL) : 0);
    }
    return most;
}

static void lift(void *context)
{
    struct outcome *outcome = context;
    if (outcome->unlifted)
        lift_attach(&outcome->kernel, outcome->unlifted, outcome->gpu);
    outcome->unlifted = NULL;
}

/* What is proved of a kernel depends on its contract. */
static void unlift(void *context)
{
    struct outcome *outcome = context;
    lift_detach(&outcome->kernel);
    outcome->unlifted = outcome->retreat;
}

void preparation_tune(struct preparation *prep, struct outcome *outcome,
                      const struct contract *contract, const struct toolchain *toolchain)
{
    struct error err;
    if (preparation_await_object(prep, &err) < 0 ||
        (!outcome->sequence &&
         originals_attach(&prep->originals, toolchain, &outcome->kernel, &err) < 0)) {
        outcome->deferred = true;
        preparation_give_up(prep, outcome->kernel.name, &err);
        return;
    }
    struct tune_request request = {.settings = prep->settings,
                                   .kernel = &outcome->kernel,
                                   .contract = contract,
                                   .retreat = outcome->retreat,
                                   .gpu = outcome->gpu,
                                   .toolchain = toolchain,
                                   .cache = prep->cache,
                                   .quiet_on_hit = true,
                                   /* What only the cache supplies may have been recorded too. */
                                   .is_guess = outcome->is_guess || !contract,
                                   .has_guard = true,
                                   .effort = effort_for(prep->order, outcome),
                                   .before_evaluating = lift,
                                   .before_retreating = unlift,
                                   .context = outcome};
    outcome->unlifted = contract;
    tune(&request, &outcome->result);
    if (outcome->was_fetched && outcome->result.from_cache)
        cache_count(prep->cache, &(struct cache_query){&outcome->kernel, outcome->gpu->target},
                    CACHE_REMOTE_HITS);
    strvec_push(&prep->plan->places,
                entry_place_of(outcome->kernel.key, outcome->gpu->target).text);
    buf_release(&outcome->kernel.code);
    prep->plan->try_again |=
        outcome->result.starved || (outcome->result.status == TUNE_FAILED &&
                                    (outcome->result.error.kind == ERROR_SYSTEM ||
                                     error_tells_of_shortage(outcome->result.error.message)));
    if (outcome->result.status != TUNE_IMPROVED && outcome->result.status != TUNE_KEPT_ORIGINAL) {
        outcome->variant.absent =
            outcome->result.status == TUNE_MISS ? "nothing was cached" : "tuning failed";
        prep->incomplete = prep->may_differ = true;
        SCOPED_TEXT *why = tune_explain(&outcome->kernel, &outcome->result);
        if (outcome->result.error.kind == ERROR_INPUT)
            strvec_pushf(&prep->plan->messages, "%s: original kept: %s", outcome->kernel.name, why);
    } else if (winners_compile(&request, &outcome->result, &outcome->variant, &err) < 0) {
        outcome->variant.absent = "tuning failed";
        preparation_give_up(prep, outcome->kernel.name, &err);
    } else if (!outcome->variant.candidate_count) {
        outcome->variant.absent = "nothing faster was found";
    } else if (outcome->variant.untriable && !outcome->variant.is_measured) {
        strvec_pushf(&prep->plan->messages, "%s: original kept: %s:%u: %s; tune it on a GPU%s",
                     outcome->kernel.name, path_base(outcome->kernel.file), outcome->kernel.line,
                     outcome->variant.untriable,
                     outcome->variant.first_is_winner ? ", or run with GAIA_TRIAL=0" : "");
    }
    if (!outcome->result.entry_id)
        prep->may_differ = true;
}

static char *pending_name(const struct kernel *kernel)
{
    return xasprintf("%s %s", kernel->symbol, hash_hex(kernel->key).text);
}

static bool link_can_record(const struct preparation *prep)
{
    return !prep->order->at_link && !strvec_contains(&prep->order->manifest, MANIFEST_LIBRARY) &&
           settings_is(prep->settings, SETTING_MODE, "tune") &&
           settings_is(prep->settings, SETTING_RECORD, "auto");
}

bool preparation_defer(struct preparation *prep, const struct kernel *kernel)
{
    SCOPED_TEXT *name = pending_name(kernel);
    strvec_push_unique(&prep->plan->places, recording_place(kernel->symbol).text);
    if (link_can_record(prep))
        strvec_push_unique(&prep->plan->pending, name);
    return link_can_record(prep);
}

static void lack_contract(struct preparation *prep, struct outcome *outcome, const char *missing,
                          const struct toolchain *toolchain)
{
    const struct kernel *kernel = &outcome->kernel;
    if (preparation_defer(prep, kernel)) {
        outcome->deferred = true;
        if (!prep->order->chosen.count)
            strvec_pushf(&prep->plan->messages,
                         "%s: its contract will be recorded when gaia-cc links the program",
                         kernel->name);
    } else if (prep->order->recorded) {
        /* The recording has said why. */
        outcome->deferred = true;
    } else {
        bool was_incomplete = prep->incomplete;
        preparation_tune(prep, outcome, NULL, toolchain);
        outcome->lacks_contract = outcome->result.status == TUNE_MISS;
        prep->incomplete = outcome->lacks_contract ? was_incomplete : prep->incomplete;
        if (outcome->lacks_contract && prep->order->is_library)
            strvec_pushf(&prep->plan->messages,
                         "%s: no contract yet; have gaia-cc link a program that launches it, or "
                         "run 'gaia record -- PROGRAM'",
                         kernel->name);
        else if (outcome->lacks_contract)
            strvec_pushf(&prep->plan->messages,
                         "%s: no contract; run 'gaia record -- PROGRAM', or state %s", kernel->name,
                         missing);
    }
}

/* Has the object made again after a launch falls outside: to record it at the link, or to say so. */
static void heed_outside(struct preparation *prep, const struct outcome *outcome,
                         const struct contract *contract, enum contract_origin origin)
{
    struct hash key = outcome->kernel.key;
    bool is_pending = outcome->deferred && !contract && link_can_record(prep);
    if (!is_pending && !(contract && outcome->variant.candidate_count))
        return;
    SCOPED_TEXT *news = outside_watch(key);
    if (news)
        strvec_push_unique(&prep->plan->news, news);
    json_auto_t *notes = json_array();
    outside_load(key, notes);
    SCOPED_TEXT *advice = outside_advise(notes, outcome->result.entry_id, contract, origin);
    if (advice)
        strvec_pushf(&prep->plan->messages, "%s: %s", outcome->kernel.name, advice);
}

static int decide(struct preparation *prep, struct outcome *outcome,
                  const struct chosen_kernel *chosen, const struct toolchain *toolchain)
{
    const struct kernel *kernel = &outcome->kernel;
    if (kernel->unsupported) {
        outcome->variant.absent = kernel->unsupported;
        strvec_pushf(&prep->plan->messages, "%s: original kept: %s", kernel->name,
                     kernel->unsupported);
        prep->incomplete = true;
        return 0;
    }
    SCOPED(contract) contract = {0};
    SCOPED(buf) missing = {0};
    contract_init(&contract, &kernel->signature);
    enum contract_origin origin;
    int found =
        selection_contract(chosen, prep->order, kernel, &contract, &origin, &missing, prep->err);
    signatures_format(kernel, &prep->signatures);
    if (found > 0 && contract.inputs && strvec_push_unique(&prep->plan->inputs, contract.inputs))
        strvec_push(&prep->files, contract.inputs);
    SCOPED(contract) retreat = {0};
    outcome->is_guess = found > 0 && origin != ORIGIN_STATED;
    if (outcome->is_guess && retreat_contract(&retreat, &contract, kernel, prep->cache))
        outcome->retreat = &retreat;
    if (found > 0)
        preparation_tune(prep, outcome, &contract, toolchain);
    else if (found == 0)
        lack_contract(prep, outcome, buf_str(&missing), toolchain);
    heed_outside(prep, outcome, found > 0 ? &contract : NULL, origin);
    return found < 0 ? -1 : 0;
}

static bool was_pending(const struct order *order, const char *symbol)
{
    return order_find_line(&order->pending, symbol);
}

/*
 * Where no search will follow, a key under which nothing is cached is all that must be known of a
 * kernel. That saves a run of the compiler for each.
 */
static bool misses_by_key(struct preparation *prep, struct outcome *outcome)
{
    const struct kernel *kernel = &outcome->kernel;
    if (!settings_is(prep->settings, SETTING_MODE, "cached") || kernel->unsupported)
        return false;
    struct cache_query query = {kernel, outcome->gpu->target, .can_measure = true};
    struct cache_match match;
    bool found = cache_find(prep->cache, &query, &match);
    entry_release(&match.entry);
    outcome->was_fetched = match.remote;
    if (found)
        return false;
    cache_count(prep->cache, &query, CACHE_MISSES);
    strvec_push(&prep->plan->places, entry_place_of(kernel->key, query.target).text);
    strvec_pushf(&prep->plan->messages,
                 "%s on %s: not tuned: nothing usable is cached, and GAIA_MODE forbids tuning",
                 kernel->name, outcome->gpu->name);
    outcome->variant.absent = "nothing was cached";
    prep->may_differ = true;
    return true;
}

static int prepare_kernel(struct preparation *prep, const struct unit *unit,
                          const struct chosen_kernel *chosen, const struct gpu *gpu,
                          const struct toolchain *toolchain)
{
    const struct unit_kernel *found = &unit->kernels[chosen->index];
    const struct order *order = prep->order;
    bool is_only_chosen =
        chosen->statement_count == 1 && strvec_contains(&order->chosen, found->symbol);
    if (!order->at_link && order->chosen.count && !is_only_chosen &&
        !was_pending(order, found->symbol))
        strvec_pushf(&prep->plan->results, "%s 1 marked or named, so not counted", found->symbol);
    if (order->at_link ? !was_pending(order, found->symbol)
                       : order->chosen.count && !is_only_chosen)
        return 0;
    struct outcome *outcome = preparation_add_outcome(prep, gpu);
    struct error err;
    unit_identify(unit, chosen->index, &outcome->kernel);
    if (misses_by_key(prep, outcome))
        return 0;
    int status = unit_complete(unit, chosen->index, &outcome->kernel, &err);
    SCOPED_TEXT *name = status == 0 ? pending_name(&outcome->kernel) : NULL;
    if (status == 0 && prep->order->at_link && !strvec_contains(&prep->order->pending, name))
        status = error_set(&err, ERROR_SYSTEM, "its source has changed since it was compiled");
    if (status == 0)
        return decide(prep, outcome, chosen, toolchain);
    outcome->deferred = true;
    preparation_give_up(prep, found->name, &err);
    return 0;
}

static int prepare_unit(struct preparation *prep, struct unit *unit, const struct gpu *gpu,
                        const struct toolchain *toolchain)
{
    strvec_push_unique(&prep->files, toolchain->compiler);
    for (size_t i = 0; i < unit->files.count; i++)
        strvec_push_unique(&prep->files, unit->files.items[i]);
    SCOPED(selection) selection = {0};
    int status = selection_make(&selection, unit, prep->order, prep->plan, prep->err);
    for (size_t i = 0; i < selection.count && status == 0; i++)
        status = prepare_kernel(prep, unit, &selection.kernels[i], gpu, toolchain);
    return status < 0 ? -1 : prepare_sequences(prep, unit, &selection, gpu, toolchain);
}

/* Whether the same GPU is also built for with other features, as gfx90a:xnack+ and :xnack- are. */
static bool has_sibling(const struct strvec *targets, const char *target)
{
    size_t length = strcspn(target, ":"), count = 0;
    for (size_t i = 0; i < targets->count; i++)
        count += target[length] && strncmp(targets->items[i], target, length + 1) == 0;
    return count > 1;
}

static int prepare_target(struct preparation *prep, const char *target, const struct gpu *gpu)
{
    SCOPED(toolchain) toolchain = {0};
    struct unit unit = {0};
    struct error err;
    int status = 0;
    if (toolchain_open(&toolchain, prep->settings, target, &prep->order->command, &err) < 0 ||
        unit_open(&unit, prep->order->source, &toolchain, &err) < 0 ||
        (has_sibling(&prep->plan->targets, target) && unit_check_features(&unit, &err) < 0))
        preparation_give_up(prep, prep->order->source, &err);
    else
        status = prepare_unit(prep, &unit, gpu, &toolchain);
    unit_close(&unit);
    if (toolchain.compiler) {
        toolchain_release(&prep->toolchain);
        prep->toolchain = toolchain;
        toolchain = (struct toolchain){0};
    }
    return status;
}

/* Where the compiler chose the GPU, the object tells which. */
static void list_targets(struct preparation *prep)
{
    struct error err;
    strvec_extend(&prep->plan->targets, &prep->order->targets);
    if (!prep->order->targets.count && preparation_await_object(prep, &err) < 0)
        preparation_give_up(prep, prep->order->source, &err);
    for (size_t i = 0; !prep->order->targets.count && i < prep->originals.count; i++)
        strvec_push_unique(&prep->plan->targets, prep->originals.images[i].target);
}

/* Targets that differ only in their features share one winner. */
static int prepare_targets(struct preparation *prep)
{
    list_targets(prep);
    const struct strvec *targets = &prep->plan->targets;
    SCOPED(strvec) done = {0};
    SCOPED(buf) unknown = {0};
    int status = 0;
    for (size_t i = 0; i < targets->count && status == 0; i++) {
        const struct gpu *gpu =
            gpu_for_target(targets->items[i], settings_text(prep->settings, SETTING_GPU));
        if (!gpu)
            buf_printf(&unknown, "%s%s", unknown.len ? ", " : "", targets->items[i]);
        else if (strvec_push_unique(&done, gpu->target))
            status = prepare_target(prep, targets->items[i], gpu);
    }
    if (!done.count) {
        strvec_pushf(&prep->plan->messages,
                     "%s: compiled unchanged: no known GPU is named%s%s%s; add a flag such as "
                     "--offload-arch=gfx90a",
                     prep->order->source, unknown.len ? " (the target is " : "", buf_str(&unknown),
                     unknown.len ? ")" : "");
        prep->incomplete = true;
        struct named_kernel named;
        for (size_t at = 0; manifest_next(&prep->order->manifest, &at, &named);)
            strvec_push(&prep->plan->matched, named.name);
    } else if (unknown.len && prep->outcomes) {
        strvec_pushf(&prep->plan->messages, "%s: original kept on %s: unknown GPU",
                     prep->order->source, unknown.data);
    }
    return status;
}

/* The device may have instances of a template that the host's optimised code never launches. */
static bool host_can_launch(struct preparation *prep, const struct kernel *kernel)
{
    const struct originals *originals = &prep->originals;
    if (!kernel->symbol || preparation_await_object(prep, NULL) < 0)
        return true;
    return originals->compiled.bitcode.len
               ? strstr(buf_str(&originals->module.listing), kernel->symbol) != NULL
               : object_symbol(&originals->compiled.object, kernel->symbol) != NULL;
}

static void build_payload(struct preparation *prep)
{
    const struct guard_variant **variants = NULL;
    size_t count = 0;
    for (struct outcome *outcome = prep->outcomes; outcome; outcome = outcome->next) {
        outcome->variant.kernel = &outcome->kernel;
        outcome->variant.target = outcome->gpu->target;
        outcome->variant.entry_id = outcome->result.entry_id;
        if (!outcome->deferred && host_can_launch(prep, &outcome->kernel))
            *ARRAY_PUSH(variants, count) = &outcome->variant;
    }
    struct error err;
    if (count && guard_build(variants, count, &prep->toolchain, &prep->plan->payload, &err) < 0)
        preparation_give_up(prep, prep->order->source, &err);
    free(variants);
}

/* gaia-cc cannot edit bitcode, so the payload becomes the whole of it. */
static void merge_into_bitcode(struct preparation *prep)
{
    struct error err;
    const char *signatures = order_is_for_copy(prep->order) ? NULL : prep->signatures.data;
    if (!prep->plan->payload.len && !signatures)
        return;
    if (preparation_await_object(prep, &err) < 0)
        buf_release(&prep->plan->payload);
    else if (prep->originals.module.compiler &&
             module_merge(&prep->originals.module, prep->plan, signatures, &err) < 0)
        preparation_give_up(prep, prep->order->source, &err);
}

double outcome_gain(const struct outcome *outcome)
{
    const json_t *report = outcome->result.report;
    if (outcome->result.status != TUNE_IMPROVED)
        report = json_array_get(json_object_get(report, "contenders"), 0);
    return outcome->variant.absent ? 1 : json_get_number(report, "speedup", 1);
}

/* For the summary of `auto`. */
static void list_results(struct preparation *prep)
{
    for (const struct outcome *outcome = prep->outcomes; outcome; outcome = outcome->next) {
        const struct tune_result *result = &outcome->result;
        const struct guard_sequence *sequence = outcome->variant.sequence;
        const char *evidence = json_get_text(result->report, "evidence");
        const char *why = *result->error.message ? result->error.message : outcome->variant.absent;
        double gain = outcome_gain(outcome);
        SCOPED(buf) symbols = {0};
        for (size_t i = 0; sequence && !outcome->deferred && i < sequence->count; i++)
            buf_printf(&symbols, "%s%s", i ? "+" : "",
                       sequence->members[i].call == GUARD_LAUNCH
                           ? sequence->members[i].kernel->symbol
                           : CAPTURE_FILLS);
        if (symbols.len)
            strvec_pushf(&prep->plan->results, "%s %a %.2fx (%s), fused as %s", symbols.data, gain,
                         gain, evidence, outcome->kernel.name);
        if (outcome->deferred || !outcome->kernel.symbol)
            continue;
        if (gain > 1)
            strvec_pushf(&prep->plan->results, "%s %a %.2fx (%s)", outcome->kernel.symbol, gain,
                         gain, evidence);
        else
            strvec_pushf(&prep->plan->results, "%s 1 %.*s", outcome->kernel.symbol,
                         (int)strcspn(why ? why : "", "\n"), why ? why : "");
    }
}

static double spent(const struct outcome *outcome, const char *part, const char *unit)
{
    return json_get_number(json_object_get(outcome->result.report, part), unit, 0);
}

static void remember(const struct preparation *prep, int64_t started)
{
    struct direct_use *uses = NULL;
    struct direct_record record = {&prep->files, started, .blob = ""};
    direct_store(prep->settings, order_hash(prep->order, NULL), &record);
    size_t count = 0;
    for (const struct outcome *outcome = prep->outcomes; outcome; outcome = outcome->next)
        if (outcome->result.entry_id)
            *ARRAY_PUSH(uses, count) = (struct direct_use){
                outcome->kernel.key, outcome->gpu->target, outcome->kernel.name,
                spent(outcome, "search", "seconds"), spent(outcome, "model", "dollars")};
    SCOPED(buf) answer = {0};
    plan_format(prep->plan, &answer);
    record = (struct direct_record){&prep->files, started,          uses, count, answer.data,
                                    answer.len,   &prep->plan->news};
    direct_store(prep->settings, order_hash(prep->order, &prep->originals.compiled), &record);
    free(uses);
}

static void release(struct preparation *prep)
{
    for (struct outcome *outcome = prep->outcomes, *next; outcome; outcome = next) {
        next = outcome->next;
        guard_variant_release(&outcome->variant);
        tune_result_release(&outcome->result);
        if (outcome->sequence)
            sequence_release(outcome->sequence);
        free(outcome->sequence);
        kernel_release(&outcome->kernel);
        free(outcome);
    }
    member_kernels_release(prep->members);
    cache_close(prep->cache);
    originals_release(&prep->originals);
    toolchain_release(&prep->toolchain);
    strvec_release(&prep->files);
}

static int make_plan(struct preparation *prep)
{
    double stated = settings_number(prep->settings, SETTING_JOBS);
    SCOPED(jobserver) server = {.fd = -1};
    SCOPED_TEXT *jobs = xasprintf(
        "%u", jobserver_acquire(&server, isnan(stated) ? process_core_count() : (unsigned)stated));
    strvec_take(&prep->files, path_absolute(prep->order->source));
    strvec_take(&prep->files, path_absolute(prep->order->command.items[0]));
    if (prep->order->contracts)
        strvec_push(&prep->files, prep->order->contracts);
    if (selection_check_syntax(prep->order, prep->err) < 0 ||
        settings_set(prep->settings, SETTING_JOBS, jobs, prep->err) < 0 ||
        !(prep->cache = cache_open(prep->settings, prep->err)) || prepare_targets(prep) < 0)
        return -1;
    build_payload(prep);
    merge_into_bitcode(prep);
    list_results(prep);
    return 0;
}

/* A file may instantiate a template for types that the program never launches it with. */
static bool misses_a_contract(const struct preparation *prep)
{
    for (const struct outcome *outcome = prep->outcomes; outcome; outcome = outcome->next) {
        const struct outcome *other = prep->outcomes;
        while (outcome->lacks_contract && other &&
               !(other->result.entry_id && other->gpu == outcome->gpu &&
                 other->kernel.line == outcome->kernel.line &&
                 text_equal(other->kernel.file, outcome->kernel.file)))
            other = other->next;
        if (!other)
            return true;
    }
    return false;
}

static char *describe_missing(const struct preparation *prep)
{
    SCOPED(buf) names = {0};
    for (const struct outcome *outcome = prep->outcomes; outcome; outcome = outcome->next)
        if (!outcome->result.entry_id && outcome->kernel.name &&
            (!outcome->sequence || outcome->result.report))
            buf_printf(&names, "%s%s on %s", names.len ? ", " : "", outcome->kernel.name,
                       outcome->gpu->target);
    return xasprintf("%s: no cached result for %s, and GAIA_MODE is 'require'", prep->order->source,
                     names.len ? names.data : "a marked kernel");
}

int prepare_source(const struct order *order, const char *object, struct settings *settings,
                   struct plan *plan, struct error *err)
{
    struct preparation prep = {.order = order,
                               .object = object,
                               .settings = settings,
                               .plan = plan,
                               .tail = &prep.outcomes,
                               .err = err};
    int64_t started = memo_clock();
    int status = make_plan(&prep);
    plan->signatures = prep.signatures.data;
    if (status == 0 && (prep.incomplete || misses_a_contract(&prep)) &&
        settings_is(settings, SETTING_MODE, "require"))
        plan->refusal = describe_missing(&prep);
    else if (status == 0 && !prep.may_differ && preparation_await_object(&prep, NULL) == 0 &&
             cache_lookups_hold(prep.cache))
        remember(&prep, started);
    release(&prep);
    return status;
}
