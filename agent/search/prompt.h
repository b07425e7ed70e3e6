/* The prompts of the search. They hold the kernel and what it uses, and nothing else of its file. */
#ifndef GAIA_AGENT_SEARCH_PROMPT_H
#define GAIA_AGENT_SEARCH_PROMPT_H

#include "agent/backend/backend.h"
#include "agent/search/search.h"

enum task_kind {
    TASK_PLAN,
    TASK_REPAIR,
    TASK_RETREAT,
    TASK_IMPROVE,
    TASK_EXPLORE,
};

/* What one request asks for. */
struct task {
    enum task_kind kind;
    const struct entrant *parent; /* NULL: the original */
    const char *strategy;         /* to explore */
};

/* Each step leaves more out, for a model with a small context. */
enum prompt_detail {
    PROMPT_FULL,
    PROMPT_SHORT,
    PROMPT_BARE,
};

struct prompter {
    struct search *search;
    struct knowledge knowledge; /* what suits this kernel, best first */
    struct strvec examples;     /* winners of similar kernels, as Markdown */
    enum prompt_detail detail;
    struct buf system, problem; /* the parts that all requests share */
};

/* Release it whether or not this fails. */
int prompter_open(struct prompter *prompter, struct search *search, struct error *err);
void prompter_release(struct prompter *prompter);

/* Fills `text` and the shared parts, lowering the detail until they fit GAIA_MODEL_CONTEXT. */
void prompt_build(struct prompter *prompter, const struct task *task, struct buf *text);
/* Appends the prompt that would open the model's rounds. */
int prompt_show_first(struct search *search, struct buf *out, struct error *err);
/* Appends the rules and the problem alone, for a writer who keeps their own history. */
int prompt_show_problem(const struct tune_request *request, struct evaluator *evaluator,
                        struct buf *out, struct error *err);

/* "plan", "repair", ... */
const char *task_name(enum task_kind kind);

/* Pushes the cached winners of the kernels most like the request's, each as Markdown. */
void examples_find(const struct tune_request *request, struct strvec *examples);
/* Lets the request's kernel, once it has a winner, be an example within its own project. */
void examples_offer(const struct tune_request *request);

#endif
