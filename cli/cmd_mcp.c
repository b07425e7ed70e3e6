/* gaia mcp: the evaluator as tools for a coding agent. */
#include "cli/command.h"

#include "agent/mcp/mcp.h"

extern const struct command command_mcp;

static int run(int argc, char **argv)
{
    SCOPED(settings) flags = {0};
    struct error err;
    command_parse(&command_mcp, argc, argv, NULL, &flags, NULL);
    return mcp_serve(&flags, &err) < 0 ? error_report(&err) : STATUS_OK;
}

const struct command command_mcp = {
    .name = "mcp",
    .summary = "offer the evaluator to a coding agent, as MCP tools on stdin and stdout",
    .usage = "",
    .examples = "claude mcp add gaia -- gaia mcp --gpu MI300X",
    .run = run,
};
