/* The evaluator as tools of the Model Context Protocol, for a user's own coding agent. */
#ifndef GAIA_AGENT_MCP_MCP_H
#define GAIA_AGENT_MCP_MCP_H

#include "base/json.h"
#include "base/settings.h"

/* Answers the messages on stdin, one a line, until it ends. `flags` has not been loaded. */
int mcp_serve(const struct settings *flags, struct error *err);

/* Set `flags` and zero the rest. The last reference stays open, and remembers what refuted candidates. */
struct tools {
    const struct settings *flags;
    struct workbench *workbench;
};

/* A new reference to their descriptions, as tools/list gives them. */
json_t *tools_list(void);
bool tools_has(const char *name);
/* Appends a tool's answer. A rejected candidate is an answer, and no failure. */
int tools_call(struct tools *tools, const char *name, const json_t *arguments, struct buf *out,
               struct error *err);
void tools_release(struct tools *tools);

#endif
