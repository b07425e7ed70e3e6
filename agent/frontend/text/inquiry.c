/* The three requests that turn a description into a checked manifest, each with its repairs. */
#include "agent/frontend/text/inquiry.h"

#include "agent/frontend/text/confined.h"
#include "agent/frontend/text/sample.h"
#include "agent/model/answer.h"
#include "agent/search/search.h"
#include "base/asset.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#define ASSETS "agent/frontend/text/assets/"
#define MOST_TRIES 3

struct hearing {
    struct inquiry *inquiry;
    struct buf problem;
    struct kernel kernels[2];
    struct contract contracts[2];
    struct reading first, second;
    double deadline;
    size_t cases;
    bool has_properties;
    bool final; /* the fault just found is not for the model to repair */
};

/* Takes an answer in, or fails with an ERROR_INPUT that says what to repair. */
typedef int (*verifier)(struct hearing *hearing, const char *answer, struct error *err);

static void format_problem(const char *description, struct buf *out)
{
    buf_puts(out, "# The description\n\n");
    answer_add_fenced(out, "text", description);
}

void inquiry_show_prompt(const char *description, struct buf *out)
{
    struct buf problem = {0};
    format_problem(description, &problem);
    model_prompt_format(&(struct model_prompt){asset_text(ASSETS "system.md"), problem.data,
                                               asset_text(ASSETS "manifest.md")},
                        out);
    buf_release(&problem);
}

static int ask(const struct hearing *hearing, const char *task, struct buf *answer,
               struct error *err)
{
    struct model_prompt prompt = {asset_text(ASSETS "system.md"), hearing->problem.data, task,
                                  hearing->deadline};
    struct model_reply reply;
    model_ask(hearing->inquiry->model, &prompt, &reply);
    buf_release(answer);
    *answer = reply.text;
    *err = reply.error;
    return reply.outcome == MODEL_ANSWERED ? 0 : -1;
}

/* Asks until the verifier accepts. A fault that outlasts the repairs is a dispute. */
static int ask_and_repair(struct hearing *hearing, const char *task, verifier verify,
                          struct error *err)
{
    struct buf answer = {0}, again = {0};
    int status = -1;
    for (int tries = 1; ask(hearing, again.len ? again.data : task, &answer, err) == 0; tries++) {
        status = verify(hearing, buf_str(&answer), err);
        if (status == 0 || err->kind != ERROR_INPUT || hearing->final)
            break;
        if (tries == MOST_TRIES) {
            hearing->inquiry->disputed = true;
            break;
        }
        log_debug("asking for a repair: %s", err->message);
        struct buf quoted = {0};
        answer_add_fenced(&quoted, "text", buf_str(&answer));
        buf_release(&again);
        buf_puts(&again, task);
        asset_expand(&again, ASSETS "repair.md", "ANSWER", quoted.data, "FAULT", err->message,
                     NULL);
        buf_release(&quoted);
    }
    buf_release(&answer);
    buf_release(&again);
    return status;
}

static int check_examples(const struct strvec *examples, const struct reading *reading,
                          struct error *err)
{
    for (size_t i = 0; i < examples->count; i++)
        if (example_check(examples->items[i], reading, err) != EXAMPLE_HOLDS)
            return -1;
    return 0;
}

/* A line of the description that reads as an example binds, whether or not the model copied it. */
static void adopt_written_examples(struct hearing *hearing)
{
    struct strvec lines = {0};
    strvec_split(&lines, hearing->inquiry->description, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i], *next = lines.items[i + 1];
        bool two_lines = next && example_check(line, &hearing->first, NULL) == EXAMPLE_MALFORMED &&
                         strcasestr(line, "input") && strcasestr(next, "output");
        char *example = two_lines ? xasprintf("%s -> %s", line, next) : xstrdup(line);
        if (example_check(example, &hearing->first, NULL) != EXAMPLE_MALFORMED)
            strvec_push_unique(&hearing->inquiry->first.examples, example);
        free(example);
    }
    strvec_release(&lines);
}

static int check_not_declined(struct hearing *hearing, const char *text, struct error *err)
{
    struct answer answer;
    struct strvec reasons = {0};
    answer_parse(&answer, text);
    answer_labelled(&answer, "Cannot", &reasons);
    hearing->final = reasons.count > 0;
    error_set(err, ERROR_INPUT, "%s%.400s",
              reasons.count ? "the model finds no computation in it: "
                            : "the answer has no ir block",
              reasons.count ? reasons.items[0] : "");
    strvec_release(&reasons);
    answer_release(&answer);
    return -1;
}

static int verify_manifest(struct hearing *hearing, const char *answer, struct error *err)
{
    struct inquiry *inquiry = hearing->inquiry;
    struct text_manifest *manifest = &inquiry->first;
    reading_release(&hearing->first);
    text_manifest_release(manifest);
    text_manifest_parse(manifest, answer);
    if (!manifest->ir)
        return check_not_declined(hearing, answer, err);
    if (reading_open(&hearing->first, manifest, inquiry->spec, inquiry->toolchain, err) < 0 ||
        crosscheck_runs(&hearing->first, err) < 0)
        return -1;
    adopt_written_examples(hearing);
    return check_examples(&manifest->examples, &hearing->first, err);
}

/* The second reference may be C or IR. Either way it gets the first one's interface. */
static int give_interface(struct text_manifest *second, const struct text_manifest *first,
                          struct error *err)
{
    char *interface = text_manifest_interface(first), *own = second->ir;
    if (!second->c && !own) {
        free(interface);
        return error_set(err, ERROR_INPUT, "the answer has no c block");
    }
    char *statements = own && !second->c ? text_manifest_statements(second) : xstrdup("");
    second->ir = xasprintf("%s%s", interface, statements);
    free(statements);
    free(interface);
    free(own);
    return 0;
}

static int verify_second(struct hearing *hearing, const char *answer, struct error *err)
{
    struct inquiry *inquiry = hearing->inquiry;
    struct text_manifest *manifest = &inquiry->second;
    reading_release(&hearing->second);
    text_manifest_release(manifest);
    text_manifest_parse(manifest, answer);
    strvec_release(&manifest->examples);
    for (size_t i = 0; i < inquiry->first.examples.count; i++)
        if (example_is_quoted(inquiry->first.examples.items[i], inquiry->description))
            strvec_push(&manifest->examples, inquiry->first.examples.items[i]);
    hearing->second.only_to_run = true;
    if (give_interface(manifest, &inquiry->first, err) < 0 ||
        reading_open(&hearing->second, manifest, inquiry->spec, inquiry->toolchain, err) < 0 ||
        crosscheck_runs(&hearing->second, err) < 0)
        return -1;
    return check_examples(&manifest->examples, &hearing->second, err);
}

/* The writer of a failing case is told which it is, but never what the references give. */
static int verify_cases(struct hearing *hearing, const char *block, bool from_description,
                        struct error *err)
{
    struct inquiry *inquiry = hearing->inquiry;
    struct strvec lines = {0};
    strvec_split(&lines, block, "\n");
    int status = 0;
    for (size_t i = 0; status == 0 && i < lines.count; i++) {
        const char *line = lines.items[i];
        bool binding = from_description && example_is_quoted(line, inquiry->description);
        enum example_result result = example_check(line, &hearing->first, err);
        status = result == EXAMPLE_HOLDS ? 0 : -1;
        hearing->cases += !binding;
        if (result == EXAMPLE_HOLDS && binding && !inquiry->first.examples.count)
            strvec_push(&inquiry->first.examples, line);
        if (result == EXAMPLE_FAILS && binding)
            hearing->final = inquiry->disputed = true;
        else if (result == EXAMPLE_FAILS)
            error_set(err, ERROR_INPUT,
                      "the case '%.300s' is in doubt: the references differ from it", line);
    }
    strvec_release(&lines);
    return status;
}

static int verify_properties(struct hearing *hearing, const char *source, struct error *err)
{
    const struct inquiry *inquiry = hearing->inquiry;
    struct confined *check =
        confined_build(CONFINED_CHECK, source, &hearing->first.kernel->signature,
                       inquiry->toolchain, inquiry->spec->settings, err);
    int status = check ? crosscheck_properties(&hearing->first, check, err) : -1;
    if (check && status < 0)
        error_prefix(err, "a property is in doubt, since the references break it");
    confined_free(check);
    hearing->has_properties = true;
    return status;
}

static int verify_checks(struct hearing *hearing, const char *text, struct error *err)
{
    struct answer answer;
    answer_parse(&answer, text);
    hearing->cases = 0;
    hearing->has_properties = false;
    int status = 0;
    for (size_t i = 0; status == 0 && i < answer.blocks.count; i++) {
        const char *language = answer.languages.items[i], *block = answer.blocks.items[i];
        if (text_equal(language, "examples") || text_equal(language, "cases"))
            status = verify_cases(hearing, block, text_equal(language, "examples"), err);
        else if (text_equal(language, "c"))
            status = verify_properties(hearing, block, err);
    }
    if (status == 0 && !hearing->cases && !hearing->has_properties)
        status = error_set(err, ERROR_INPUT, "the answer has no cases block and no c block");
    answer_release(&answer);
    return status;
}

static int ask_apart(struct hearing *hearing, const char *asset, verifier verify, struct error *err)
{
    struct buf task = {0}, fenced = {0};
    char *interface = text_manifest_interface(&hearing->inquiry->first);
    answer_add_fenced(&fenced, "ir", interface);
    asset_expand(&task, asset, "INTERFACE", fenced.data, NULL);
    int status = ask_and_repair(hearing, task.data, verify, err);
    free(interface);
    buf_release(&fenced);
    buf_release(&task);
    return status;
}

static void add_assumptions(const char *whose, const struct text_manifest *manifest,
                            struct buf *out)
{
    for (size_t i = 0; i < manifest->assumptions.count; i++)
        buf_printf(out, "\n  the %s assumes: %.200s", whose, manifest->assumptions.items[i]);
}

/* Adds to the account of the difference in `err` what the two readers understood differently. */
static int name_ambiguity(struct hearing *hearing, struct error *err)
{
    struct inquiry *inquiry = hearing->inquiry;
    struct buf first = {0}, second = {0}, task = {0}, text = {0}, question = {0};
    text_manifest_format_reference(&inquiry->first, &first);
    text_manifest_format_reference(&inquiry->second, &second);
    asset_expand(&task, ASSETS "ambiguity.md", "FIRST", first.data, "SECOND", second.data,
                 "DIFFERENCE", err->message, NULL);
    struct error ignored;
    struct answer answer;
    struct strvec named = {0};
    ask(hearing, task.data, &text, &ignored);
    answer_parse(&answer, buf_str(&text));
    answer_labelled(&answer, "Ambiguity", &named);
    if (named.count) {
        buf_printf(&question, "%.400s", named.items[0]);
    } else {
        add_assumptions("first", &inquiry->first, &question);
        add_assumptions("second", &inquiry->second, &question);
    }
    error_prefix(err, "it is ambiguous, for two readings of it disagree: %.600s\n  they differ",
                 buf_str(&question));
    inquiry->disputed = true;
    inquiry->readings = 2;
    strvec_release(&named);
    answer_release(&answer);
    struct buf *texts[] = {&first, &second, &task, &text, &question};
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        buf_release(texts[i]);
    return -1;
}

static int run_steps(struct hearing *hearing, struct error *err)
{
    struct inquiry *inquiry = hearing->inquiry;
    log_progress(0, "reading the description");
    if (ask_and_repair(hearing, asset_text(ASSETS "manifest.md"), verify_manifest, err) < 0)
        return error_prefix(err, "no sound manifest");
    inquiry->readings = 1;
    log_progress(0.4, "checking the manifest against a second reading");
    if (ask_apart(hearing, ASSETS "second.md", verify_second, err) < 0)
        return error_prefix(err, "no sound second reference");
    int agreed = crosscheck_readings(&hearing->first, &hearing->second, err);
    if (agreed < 0)
        return err->kind == ERROR_INPUT ? name_ambiguity(hearing, err) : -1;
    log_progress(0.7, "checking properties and edge cases");
    if (ask_apart(hearing, ASSETS "checks.md", verify_checks, err) < 0)
        return error_prefix(err, "the manifest did not pass the independent checks");
    free(inquiry->first.checked);
    inquiry->first.checked = xasprintf(
        "a second, independent reference agrees on %d random inputs; so do %zu edge cases%s",
        agreed, hearing->cases,
        hearing->has_properties ? " and the properties of a third reader" : "");
    return 0;
}

int inquiry_run(struct inquiry *inquiry, struct error *err)
{
    double seconds = search_limits(inquiry->spec->settings, true).seconds;
    struct hearing hearing = {.inquiry = inquiry, .deadline = clock_now() + seconds};
    hearing.first = (struct reading){&hearing.kernels[0], &hearing.contracts[0]};
    hearing.second = (struct reading){&hearing.kernels[1], &hearing.contracts[1]};
    format_problem(inquiry->description, &hearing.problem);
    int status = run_steps(&hearing, err);
    log_progress_end();
    reading_release(&hearing.first);
    reading_release(&hearing.second);
    buf_release(&hearing.problem);
    return status;
}

void inquiry_release(struct inquiry *inquiry)
{
    text_manifest_release(&inquiry->first);
    text_manifest_release(&inquiry->second);
}
