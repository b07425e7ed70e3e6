/*
 * JSON-RPC 2.0 over stdio, in the protocol's revisions that open with `initialize`. A client of a
 * later one falls back to that when its first request is an unknown method.
 */
#include "agent/mcp/mcp.h"

#include "base/text.h"

#include <stdio.h>

#define LONGEST_MESSAGE (16 << 20)

enum fault {
    PARSE_ERROR = -32700,
    INVALID_REQUEST = -32600,
    UNKNOWN_METHOD = -32601,
    INVALID_PARAMETERS = -32602,
};

static json_t *fault(enum fault code, const char *message)
{
    return json_pack("{s{si so}}", "error", "code", code, "message", json_text(message));
}

static json_t *initialize(const json_t *parameters)
{
    static const char *const versions[] = {"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};
    const char *version = versions[0];
    for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
        if (text_equal(json_get_text(parameters, "protocolVersion"), versions[i]))
            version = versions[i];
    return json_pack("{s{ss s{s{}} s{ss ss}}}", "result", "protocolVersion", version,
                     "capabilities", "tools", "serverInfo", "name", "gaia", "version",
                     GAIA_VERSION);
}

/* A tool's own failure is a result, so that the model gets to read it. */
static json_t *call(struct tools *tools, const json_t *parameters)
{
    const char *name = json_get_text(parameters, "name");
    if (!tools_has(name))
        return fault(INVALID_PARAMETERS, "there is no such tool");
    SCOPED(buf) text = {0};
    struct error err;
    bool failed =
        tools_call(tools, name, json_object_get(parameters, "arguments"), &text, &err) < 0;
    return json_pack("{s{s[{ss so}] sb}}", "result", "content", "type", "text", "text",
                     json_text(failed ? err.message : buf_str(&text)), "isError", failed);
}

static json_t *serve(struct tools *tools, const char *method, const json_t *parameters)
{
    if (text_equal(method, "initialize"))
        return initialize(parameters);
    if (text_equal(method, "ping"))
        return json_pack("{s{}}", "result");
    if (text_equal(method, "tools/list"))
        return json_pack("{s{so}}", "result", "tools", tools_list());
    if (text_equal(method, "tools/call"))
        return call(tools, parameters);
    return fault(UNKNOWN_METHOD, "there is no such method");
}

/* Takes `reply`. */
static json_t *address(json_t *reply, json_t *id)
{
    json_put_text(reply, "jsonrpc", "2.0");
    json_object_set(reply, "id", id ? id : json_null());
    return reply;
}

/* NULL for a notification or a response, which get no answer. */
static json_t *answer(struct tools *tools, const json_t *message)
{
    const char *method = json_get_text(message, "method");
    json_t *id = json_object_get(message, "id");
    if (method ? !id : json_object_get(message, "result") || json_object_get(message, "error"))
        return NULL;
    return address(method ? serve(tools, method, json_object_get(message, "params"))
                          : fault(INVALID_REQUEST, "a request is an object with a method"),
                   id);
}

static json_t *answer_line(struct tools *tools, const struct buf *line)
{
    struct error err = {ERROR_INPUT, "the message is over 16 MiB"};
    json_auto_t *message =
        line->len > LONGEST_MESSAGE ? NULL : json_parse(line->data, line->len, &err);
    if (!message)
        return address(fault(PARSE_ERROR, err.message), NULL);
    if (!json_array_size(message))
        return answer(tools, message);
    json_auto_t *replies = json_array();
    for (size_t i = 0; i < json_array_size(message); i++)
        json_array_append_new(replies, answer(tools, json_array_get(message, i)));
    return json_array_size(replies) ? json_incref(replies) : NULL;
}

/* False at the end of the input. Of a line that is too long, only enough to tell that is kept. */
static bool read_line(struct buf *line)
{
    int c;
    buf_release(line);
    while ((c = getchar()) != EOF && c != '\n')
        if (line->len <= LONGEST_MESSAGE)
            buf_putc(line, (char)c);
    return c != EOF || line->len > 0;
}

int mcp_serve(const struct settings *flags, struct error *err)
{
    SCOPED(tools) tools = {flags};
    SCOPED(buf) line = {0};
    while (read_line(&line)) {
        json_auto_t *reply = *text_skip_space(buf_str(&line)) ? answer_line(&tools, &line) : NULL;
        SCOPED(buf) text = {0};
        if (!reply)
            continue;
        json_format(reply, false, &text);
        if (puts(text.data) < 0 || fflush(stdout) != 0)
            return error_set(err, ERROR_SYSTEM, "cannot write to standard output");
    }
    return 0;
}
