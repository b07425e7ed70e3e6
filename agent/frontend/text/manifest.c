/* The manifest's text form: Markdown with labelled lines and fenced blocks. */
#include "agent/frontend/text/manifest.h"

#include "agent/model/answer.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define TITLE "# Gaia manifest"
#define SEAL "<!-- as written by Gaia: "

static void read_block(struct text_manifest *manifest, const char *language, const char *block)
{
    if (strcasecmp(language, "examples") == 0)
        strvec_split(&manifest->examples, block, "\n");
    else if (strcasecmp(language, "c") == 0 || strcasecmp(language, "cpp") == 0)
        text_replace(&manifest->c, xstrdup(block));
    else if (strcasecmp(language, "ir") == 0 || text_starts_with(text_skip_space(block), "kernel "))
        text_replace(&manifest->ir, xstrdup(block));
}

void text_manifest_parse(struct text_manifest *manifest, const char *text)
{
    struct answer answer;
    answer_parse(&answer, text);
    text_manifest_release(manifest);
    manifest->algorithm = answer_joined(&answer, "Algorithm");
    answer_labelled(&answer, "Assumption", &manifest->assumptions);
    for (size_t i = 0; i < answer.blocks.count; i++)
        read_block(manifest, answer.languages.items[i], answer.blocks.items[i]);
    if (text_manifest_is_sealed(text))
        manifest->checked = answer_joined(&answer, "Checked");
    answer_release(&answer);
}

void text_manifest_release(struct text_manifest *manifest)
{
    free(manifest->algorithm);
    strvec_release(&manifest->assumptions);
    free(manifest->ir);
    free(manifest->c);
    strvec_release(&manifest->examples);
    free(manifest->checked);
    *manifest = (struct text_manifest){0};
}

void text_manifest_format_reference(const struct text_manifest *manifest, struct buf *out)
{
    answer_add_fenced(out, "ir", manifest->ir);
    if (manifest->c) {
        buf_putc(out, '\n');
        answer_add_fenced(out, "c", manifest->c);
    }
}

void text_manifest_format(const struct text_manifest *manifest, struct buf *out)
{
    size_t start = out->len;
    buf_puts(out, TITLE "\n\nA model's reading of a description. The kernel is correct relative to "
                        "the reference below.\nEdit this file and give it as --reference; that "
                        "needs no model.\n\n");
    buf_printf(out, "Algorithm: %s\n\n", manifest->algorithm ? manifest->algorithm : "not stated");
    for (size_t i = 0; i < manifest->assumptions.count; i++)
        buf_printf(out, "- Assumption: %s\n", manifest->assumptions.items[i]);
    buf_puts(out, manifest->assumptions.count ? "\n## Reference\n\n" : "## Reference\n\n");
    text_manifest_format_reference(manifest, out);
    if (manifest->examples.count) {
        SCOPED(buf) lines = {0};
        strvec_join(&manifest->examples, "\n", &lines);
        buf_puts(out, "\n## Examples that the reference must meet\n\n");
        answer_add_fenced(out, "examples", lines.data);
    }
    if (manifest->checked)
        buf_printf(out, "\nChecked: %s\n", manifest->checked);
    buf_putc(out, '\n');
    buf_printf(out, SEAL "%.16s -->\n",
               hash_hex(hash_bytes(out->data + start, out->len - start)).text);
}

bool text_manifest_is_one(const char *text)
{
    return text_starts_with(text_skip_space(text), TITLE);
}

bool text_manifest_is_sealed(const char *text)
{
    const char *seal = NULL;
    for (const char *at = text; (at = strstr(at, SEAL)); at++)
        seal = at;
    if (!seal)
        return false;
    SCOPED_TEXT *expected =
        xasprintf(SEAL "%.16s -->", hash_hex(hash_bytes(text, (size_t)(seal - text))).text);
    const char *rest = text_after(seal, expected);
    return rest && !*text_skip_space(rest);
}

/* Each comes out on one line, without its comments. */
void text_manifest_format_lines(const struct text_manifest *manifest, bool interface,
                                struct buf *out)
{
    SCOPED(strvec) lines = {0};
    strvec_split(&lines, manifest->ir, "\n");
    int depth = 0;
    bool wanted = false;
    for (size_t i = 0; i < lines.count; i++) {
        char *line = lines.items[i], *comment = strstr(line, "//");
        line[strcspn(line, "#")] = '\0';
        if (comment)
            *comment = '\0';
        if (depth <= 0)
            wanted = interface ==
                     (text_starts_with(line, "kernel ") || text_starts_with(line, "contract "));
        for (const char *at = line; *at; at++)
            depth += (*at == '(' || *at == '[') - (*at == ')' || *at == ']');
        if (wanted)
            buf_printf(out, "%s%c", line, depth > 0 ? ' ' : '\n');
    }
}
