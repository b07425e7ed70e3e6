/* Fenced blocks as CommonMark has them, but at any indentation, since models put them in lists. */
#include "agent/model/answer.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct fence {
    size_t indent, length; /* a length of 0: the line is no fence */
    char mark;
    const char *info;
};

static struct fence read_fence(const char *line)
{
    struct fence fence = {.indent = strspn(line, " \t")};
    fence.mark = line[fence.indent];
    if (fence.mark != '`' && fence.mark != '~')
        return fence;
    size_t length = strspn(line + fence.indent, fence.mark == '`' ? "`" : "~");
    fence.info = text_skip_space(line + fence.indent + length);
    if (length >= 3 && !strchr(fence.info, '`'))
        fence.length = length;
    return fence;
}

void answer_parse(struct answer *answer, const char *text)
{
    *answer = (struct answer){0};
    struct fence open = {0};
    SCOPED(buf) block = {0};
    while (*text) {
        size_t length = strcspn(text, "\n");
        SCOPED_TEXT *line = xmemdup(text, length - (length && text[length - 1] == '\r'));
        text += length + (text[length] == '\n');
        struct fence fence = read_fence(line);
        if (!open.length && fence.length) {
            open = fence;
            strvec_take(&answer->languages, xmemdup(fence.info, strcspn(fence.info, " \t")));
        } else if (!open.length) {
            buf_printf(&answer->prose, "%s\n", line);
        } else if (fence.length >= open.length && fence.mark == open.mark && !*fence.info) {
            strvec_take(&answer->blocks, buf_detach(&block));
            open.length = 0;
        } else {
            buf_printf(&block, "%s\n",
                       line + (fence.indent < open.indent ? fence.indent : open.indent));
        }
    }
    answer->unclosed = open.length > 0;
}

void answer_release(struct answer *answer)
{
    buf_release(&answer->prose);
    strvec_release(&answer->blocks);
    strvec_release(&answer->languages);
}

const char *answer_code(const struct answer *answer)
{
    size_t count = answer->blocks.count;
    return count && !answer->unclosed ? answer->blocks.items[count - 1] : NULL;
}

void answer_labelled(const struct answer *answer, const char *label, struct strvec *values)
{
    struct strvec lines = {0};
    strvec_split(&lines, buf_str(&answer->prose), "\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *rest = lines.items[i] + strspn(lines.items[i], "-*#0123456789.) ");
        if (strncasecmp(rest, label, strlen(label)) != 0)
            continue;
        rest += strlen(label);
        rest += strspn(rest, "*0123456789 ");
        if (*rest != ':')
            continue;
        rest += 1 + strspn(rest + 1, "* ");
        if (*rest)
            strvec_push(values, rest);
    }
    strvec_release(&lines);
}

char *answer_joined(const struct answer *answer, const char *label)
{
    SCOPED(strvec) lines = {0};
    struct buf text = {0};
    answer_labelled(answer, label, &lines);
    strvec_join(&lines, " ", &text);
    return text.data;
}

void answer_add_fenced(struct buf *out, const char *language, const char *text)
{
    SCOPED(buf) fence = {0};
    size_t longest = 2;
    for (const char *at = text; (at = strchr(at, '`'));) {
        size_t run = strspn(at, "`");
        longest = run > longest ? run : longest;
        at += run;
    }
    while (fence.len <= longest)
        buf_putc(&fence, '`');
    buf_printf(out, "%s%s\n%s%s%s\n", fence.data, language, text,
               text_ends_with(text, "\n") ? "" : "\n", fence.data);
}
