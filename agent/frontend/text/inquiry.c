/* The three requests that turn a description into a checked manifest, each with its repairs. */
#include "agent/frontend/text/inquiry.h"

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

/* Takes an answer in, or fails with an ERROR_INPUT that says what to repair. */
typedef int (*verifier)(struct inquiry *inquiry, const char *answer, struct error *err);

static void format_problem(const char *description, struct buf *out)
{
    buf_puts(out, "# The description\n\n");
    answer_add_fenced(out, "text", description);
}

void inquiry_show_prompt(const char *description, struct buf *out)
{
    SCOPED(buf) problem = {0};
    format_problem(description, &problem);
    model_prompt_format(&(struct model_prompt){asset_text(ASSETS "system.md"), problem.data,
                                               asset_text(ASSETS "manifest.md")},
                        out);
}

static int ask(const struct inquiry *inquiry, const char *task, struct buf *answer,
               struct error *err)
{
    struct model_prompt prompt = {asset_text(ASSETS "system.md"), inquiry->problem.data, task,
                                  inquiry->deadline};
    struct model_reply reply;
    model_ask(inquiry->model, &prompt, &reply);
    buf_release(answer);
    *answer = reply.text;
    *err = reply.error;
    return reply.outcome == MODEL_ANSWERED ? 0 : -1;
}

/* Asks until the verifier accepts. A fault that outlasts the repairs is a dispute. */
static int ask_and_repair(struct inquiry *inquiry, const char *task, verifier verify,
                          struct error *err)
{
    struct buf answer = {0}, again = {0};
    int status = -1;
    for (int tries = 1; ask(inquiry, again.len ? again.data : task, &answer, err) == 0; tries++) {
        status = verify(inquiry, buf_str(&answer), err);
        if (status == 0 || err->kind != ERROR_INPUT || inquiry->final)
            break;
        if (tries == MOST_TRIES) {
            inquiry->disputed = true;
            break;
        }
        log_debug("asking for a repair: %s", err->message);
        SCOPED(buf) quoted = {0};
        answer_add_fenced(&quoted, "text", buf_str(&answer));
        buf_release(&again);
        buf_puts(&again, task);
        asset_expand(&again, ASSETS "repair.md", "ANSWER", quoted.data, "FAULT", err->message,
                     NULL);
    }
    buf_release(&answer);
    buf_release(&again);
    return status;
}

/* A line of the description that reads as an example binds, whether or not the model copied it. */
static void adopt_written_examples(struct inquiry *inquiry)
{
    SCOPED(strvec) lines = {0};
    strvec_split(&lines, inquiry->description, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i], *next = lines.items[i + 1];
        bool two_lines = next && example_check(line, &inquiry->first, NULL) == EXAMPLE_MALFORMED &&
                         strcasestr(line, "input") && strcasestr(next, "output");
        SCOPED_TEXT *example = two_lines ? xasprintf("%s -> %s", line, next) : xstrdup(line);
        if (example_check(example, &inquiry->first, NULL) != EXAMPLE_MALFORMED)
            strvec_push_unique(&inquiry->manifests[0].examples, example);
    }
}

static int open_reading(const struct inquiry *inquiry, struct reading *reading,
                        const struct text_manifest *manifest, struct error *err)
{
    if (reading_open(reading, manifest, inquiry->spec, inquiry->toolchain, err) < 0)
        return -1;
    return crosscheck(reading, NULL, NULL, err) < 0 ? -1 : 0;
}

/* What an answer has after a label, or NULL. Caller frees. */
static char *labelled(const char *text, const char *label)
{
    struct answer answer;
    answer_parse(&answer, text);
    char *line = answer_joined(&answer, label);
    answer_release(&answer);
    return line;
}

static int verify_manifest(struct inquiry *inquiry, const char *answer, struct error *err)
{
    struct text_manifest *manifest = &inquiry->manifests[0];
    text_manifest_parse(manifest, answer);
    if (!manifest->ir) {
        SCOPED_TEXT *reason = labelled(answer, "Cannot");
        inquiry->final = reason != NULL;
        error_set(err, ERROR_INPUT, "%s%.400s",
                  reason ? "the model finds no computation in it: " : "the answer has no ir block",
                  reason ? reason : "");
        return -1;
    }
    if (open_reading(inquiry, &inquiry->first, manifest, err) < 0)
        return -1;
    adopt_written_examples(inquiry);
    return example_check_all(&manifest->examples, &inquiry->first, err);
}

/* The second reference may be C or IR. Either way it gets the first one's interface. */
static int verify_second(struct inquiry *inquiry, const char *answer, struct error *err)
{
    struct text_manifest *first = &inquiry->manifests[0], *second = &inquiry->manifests[1];
    text_manifest_parse(second, answer);
    if (!second->c && !second->ir)
        return error_set(err, ERROR_INPUT, "the answer has no c block");
    struct buf ir = {0};
    text_manifest_format_lines(first, true, &ir);
    if (!second->c)
        text_manifest_format_lines(second, false, &ir);
    text_replace(&second->ir, buf_detach(&ir));
    strvec_release(&second->examples);
    for (size_t i = 0; i < first->examples.count; i++)
        if (example_is_quoted(first->examples.items[i], inquiry->description))
            strvec_push(&second->examples, first->examples.items[i]);
    if (open_reading(inquiry, &inquiry->second, second, err) < 0)
        return -1;
    return example_check_all(&second->examples, &inquiry->second, err);
}

/* The writer of a failing case is told which it is, but never what the references give. */
static int verify_cases(struct inquiry *inquiry, const char *block, bool from_description,
                        struct error *err)
{
    struct strvec lines = {0};
    strvec_split(&lines, block, "\n");
    int status = 0;
    for (size_t i = 0; status == 0 && i < lines.count; i++) {
        const char *line = lines.items[i];
        bool binding = from_description && example_is_quoted(line, inquiry->description);
        enum example_result result = example_check(line, &inquiry->first, err);
        status = result == EXAMPLE_HOLDS ? 0 : -1;
        inquiry->cases += !binding;
        if (result == EXAMPLE_HOLDS && binding && !inquiry->manifests[0].examples.count)
            strvec_push(&inquiry->manifests[0].examples, line);
        if (result == EXAMPLE_FAILS && binding)
            inquiry->final = inquiry->disputed = true;
        else if (result == EXAMPLE_FAILS)
            error_set(err, ERROR_INPUT,
                      "the case '%.300s' is in doubt: the references differ from it", line);
    }
    strvec_release(&lines);
    return status;
}

static int verify_properties(struct inquiry *inquiry, const char *source, struct error *err)
{
    struct confined check = {.is_check = true};
    int status = confined_build(&check, source, &inquiry->first.kernel->signature,
                                inquiry->toolchain, inquiry->spec->settings, err);
    if (status == 0 && crosscheck(&inquiry->first, NULL, &check, err) < 0)
        status = error_prefix(err, "a property is in doubt, since the references break it");
    confined_release(&check);
    inquiry->has_properties = true;
    return status;
}

static int verify_checks(struct inquiry *inquiry, const char *text, struct error *err)
{
    struct answer answer;
    answer_parse(&answer, text);
    inquiry->cases = 0;
    inquiry->has_properties = false;
    int status = 0;
    for (size_t i = 0; status == 0 && i < answer.blocks.count; i++) {
        const char *language = answer.languages.items[i], *block = answer.blocks.items[i];
        if (text_equal(language, "examples") || text_equal(language, "cases"))
            status = verify_cases(inquiry, block, text_equal(language, "examples"), err);
        else if (text_equal(language, "c"))
            status = verify_properties(inquiry, block, err);
    }
    if (status == 0 && !inquiry->cases && !inquiry->has_properties)
        status = error_set(err, ERROR_INPUT, "the answer has no cases block and no c block");
    answer_release(&answer);
    return status;
}

static int ask_apart(struct inquiry *inquiry, const char *asset, verifier verify, struct error *err)
{
    SCOPED(buf) task = {0}, fenced = {0}, interface = {0};
    text_manifest_format_lines(&inquiry->manifests[0], true, &interface);
    answer_add_fenced(&fenced, "ir", buf_str(&interface));
    asset_expand(&task, asset, "INTERFACE", fenced.data, NULL);
    return ask_and_repair(inquiry, task.data, verify, err);
}

/* Adds to the account of the difference in `err` what the two readers understood differently. */
static int name_ambiguity(struct inquiry *inquiry, struct error *err)
{
    struct buf both = {0}, task = {0}, text = {0};
    for (size_t i = 0; i < 2; i++) {
        text_manifest_format_reference(&inquiry->manifests[i], &both);
        buf_putc(&both, '\n');
    }
    asset_expand(&task, ASSETS "ambiguity.md", "BOTH", both.data, "DIFFERENCE", err->message, NULL);
    ask(inquiry, task.data, &text, &(struct error){0});
    SCOPED_TEXT *question = labelled(buf_str(&text), "Ambiguity");
    buf_release(&text);
    for (size_t i = 0; i < 2; i++) {
        const struct strvec *assumed = &inquiry->manifests[i].assumptions;
        for (size_t j = 0; j < assumed->count; j++)
            buf_printf(&text, "\n  the %s assumes: %.200s", i ? "second" : "first",
                       assumed->items[j]);
    }
    error_prefix(err, "it is ambiguous, for two readings of it disagree: %.600s\n  they differ",
                 question ? question : buf_str(&text));
    inquiry->disputed = true;
    inquiry->sound = 2;
    buf_release(&both);
    buf_release(&task);
    buf_release(&text);
    return -1;
}

static int run_steps(struct inquiry *inquiry, struct error *err)
{
    log_progress(0, "reading the description");
    if (ask_and_repair(inquiry, asset_text(ASSETS "manifest.md"), verify_manifest, err) < 0)
        return error_prefix(err, "no sound manifest");
    inquiry->sound = 1;
    log_progress(0.4, "checking the manifest against a second reading");
    if (ask_apart(inquiry, ASSETS "second.md", verify_second, err) < 0)
        return error_prefix(err, "no sound second reference");
    int agreed = crosscheck(&inquiry->first, &inquiry->second, NULL, err);
    if (agreed < 0)
        return err->kind == ERROR_INPUT ? name_ambiguity(inquiry, err) : -1;
    log_progress(0.7, "checking properties and edge cases");
    if (ask_apart(inquiry, ASSETS "checks.md", verify_checks, err) < 0)
        return error_prefix(err, "the manifest did not pass the independent checks");
    free(inquiry->manifests[0].checked);
    inquiry->manifests[0].checked = xasprintf(
        "a second, independent reference agrees on %d random inputs; so do %zu edge cases%s",
        agreed, inquiry->cases,
        inquiry->has_properties ? " and the properties of a third reader" : "");
    return 0;
}

int inquiry_run(struct inquiry *inquiry, struct error *err)
{
    struct kernel kernels[2] = {0};
    struct contract contracts[2] = {0};
    inquiry->first = (struct reading){&kernels[0], &contracts[0]};
    inquiry->second = (struct reading){&kernels[1], &contracts[1], .only_to_run = true};
    inquiry->deadline = clock_now() + search_limits(inquiry->spec->settings, true).seconds;
    format_problem(inquiry->description, &inquiry->problem);
    int status = run_steps(inquiry, err);
    log_progress_end();
    reading_release(&inquiry->first);
    reading_release(&inquiry->second);
    buf_release(&inquiry->problem);
    return status;
}
