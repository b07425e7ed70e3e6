/*
 * A build tool: writes a manual page for `gaia` and for each of its commands, from what they print
 * for --help and from the table of settings, so that the pages cannot fall behind.
 */
#include "base/file.h"
#include "base/log.h"
#include "base/process.h"
#include "base/settings.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

struct page {
    struct buf synopsis, description, lists;
    char *summary;
    struct strvec commands;
};

static void add_escaped(struct buf *out, const char *text, size_t length)
{
    buf_puts(out, "\\&");
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '\\')
            buf_puts(out, "\\e");
        else if (text[i] == '\'')
            buf_puts(out, "\\(aq");
        else if (text[i] == '-')
            buf_puts(out, "\\-");
        else
            buf_putc(out, text[i]);
    }
    buf_putc(out, '\n');
}

static void add_line(struct buf *out, const char *request, const char *text)
{
    buf_puts(out, request);
    add_escaped(out, text, strlen(text));
}

static void add_item(struct buf *out, const char *term, size_t length, const char *text)
{
    buf_puts(out, ".TP\n.B ");
    add_escaped(out, term, length);
    add_line(out, "", text_skip_space(text));
}

/* A term and its description stand two spaces apart, or one where a command's name is long. */
static void read_item(struct page *page, const char *section, const char *item)
{
    const char *gap = strstr(item, "  ");
    size_t length = gap ? (size_t)(gap - item) : strcspn(item, " ");
    if (text_equal(section, "examples:"))
        add_line(&page->lists, ".PP\n", item);
    else
        add_item(&page->lists, item, length, item + length);
    if (text_equal(section, "commands:"))
        strvec_take(&page->commands, xmemdup(item, length));
}

static void read_help(struct page *page, const char *help)
{
    char *section = NULL;
    for (const char *at = help; *at; at += strcspn(at, "\n"), at += *at == '\n') {
        char *line = text_trimmed(at, strcspn(at, "\n"));
        const char *usage = text_after(line, "usage: ");
        if (usage || (*at == ' ' && !section && !page->summary)) {
            add_line(&page->synopsis, ".br\n", usage ? usage : line);
        } else if (*at == ' ' && section) {
            read_item(page, section, line);
        } else if (text_ends_with(line, ":") && !strchr(line, ' ')) {
            free(section);
            section = xstrdup(line);
            buf_puts(&page->lists, ".SH ");
            for (const char *c = line; c[1]; c++)
                buf_putc(&page->lists, (char)toupper((unsigned char)*c));
            buf_putc(&page->lists, '\n');
        } else if (*line && !page->summary) {
            page->summary = xstrdup(line);
        } else if (*line) {
            add_line(&page->description, ".PP\n", line);
        }
        free(line);
    }
    free(section);
}

static void add_settings(struct buf *out)
{
    buf_puts(out, ".SH ENVIRONMENT\nEach variable is also a flag, and a line of gaia.ini.\n");
    for (enum setting id = 0; id < SETTING_COUNT; id++)
        add_item(out, setting_variable(id), strlen(setting_variable(id)), setting_help(id));
}

static void format_page(const struct page *page, const char *name, bool is_main, struct buf *out)
{
    buf_printf(out, ".TH \"%s\" 1 \"\" \"Gaia " GAIA_VERSION "\"\n.nh\n.ad l\n.SH NAME\n%s \\- ",
               name, name);
    add_line(out, "", page->summary ? page->summary : name);
    buf_printf(out, ".SH SYNOPSIS\n%s",
               buf_str(&page->synopsis) + (page->synopsis.len ? strlen(".br\n") : 0));
    if (page->description.len)
        buf_printf(out, ".SH DESCRIPTION\n%s", page->description.data);
    buf_puts(out, buf_str(&page->lists));
    if (is_main)
        add_settings(out);
    buf_printf(out, ".SH SEE ALSO\n.BR %s (1)\n", is_main ? "gaia\\-cc" : "gaia");
    for (size_t i = 0; i < page->commands.count; i++)
        buf_printf(out, ".br\n.BR %s\\-%s (1)\n", name, page->commands.items[i]);
}

/* Writes the page of the command in `words`, and then those of its own commands. */
static int write_pages(const struct strvec *words, const char *name, const char *dir,
                       struct error *err)
{
    struct strvec argv = {0};
    struct process_result help;
    struct page page = {0};
    struct buf text = {0};
    strvec_extend(&argv, words);
    strvec_push(&argv, "--help");
    int status = process_run(&(struct process_spec){argv.items}, &help, err);
    if (status == 0 && help.exit_code != 0)
        status = error_set(err, ERROR_SYSTEM, "%s gives no help: %s", name, buf_str(&help.err));
    read_help(&page, buf_str(&help.out));
    for (size_t i = 0; status == 0 && i < page.commands.count; i++) {
        char *child = xasprintf("%s-%s", name, page.commands.items[i]);
        strvec_release(&argv);
        strvec_extend(&argv, words);
        strvec_push(&argv, page.commands.items[i]);
        status = write_pages(&argv, child, dir, err);
        free(child);
    }
    format_page(&page, name, words->count == 1, &text);
    char *path = xasprintf("%s/%s.1", dir, name);
    if (status == 0)
        status = file_write(path, text.data, text.len, err);
    free(path);
    free(page.summary);
    buf_release(&page.synopsis);
    buf_release(&page.description);
    buf_release(&page.lists);
    strvec_release(&page.commands);
    buf_release(&text);
    process_result_release(&help);
    strvec_release(&argv);
    return status;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        log_error("usage: gaia_manual GAIA FOLDER");
        return EXIT_FAILURE;
    }
    struct strvec words = {0};
    struct error err;
    strvec_push(&words, argv[1]);
    bool failed = dir_make(argv[2], &err) < 0 || write_pages(&words, "gaia", argv[2], &err) < 0;
    if (failed)
        log_error("%s", err.message);
    strvec_release(&words);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
