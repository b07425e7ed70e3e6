/* `gaia cache`: picks a verb, and does the work that all verbs share. */
#include "cli/cache_verb.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct command *const verbs[] = {
    &verb_list,   &verb_show, &verb_why,    &verb_rm,      &verb_pin,    &verb_unpin,
    &verb_retire, &verb_lock, &verb_push,   &verb_pull,    &verb_export, &verb_import,
    &verb_verify, &verb_gc,   &verb_keygen, &verb_refresh,
};

void verb_parse(struct verb *verb, const struct command *command, int argc, char **argv,
                const struct option *options, size_t fewest, size_t most)
{
    *verb = (struct verb){command};
    command_parse(command, argc, argv, options, &verb->settings, &verb->operands);
    int status = 0;
    if (verb->operands.count < fewest || verb->operands.count > most)
        status = error_set(&verb->err, ERROR_INPUT, "usage: gaia %s %.*s", command->name,
                           (int)strcspn(command->usage, "\n"), command->usage);
    if (status < 0 || settings_load(&verb->settings, NULL, &verb->err) < 0)
        exit(verb_end(verb, -1));
    /* The lock file may be the very one that is about to be written. */
    char **lock_file = &verb->settings.values[SETTING_LOCK_FILE];
    if (*lock_file && (command == &verb_lock || !file_exists(*lock_file))) {
        free(*lock_file);
        *lock_file = NULL;
    }
}

int verb_open(struct verb *verb)
{
    verb->cache = cache_open_quietly(&verb->settings, &verb->err);
    if (!verb->cache)
        return -1;
    verb->cache->patient = true;
    if (verb->cache->key_fault.kind != ERROR_NONE)
        log_warning("%s", verb->cache->key_fault.message);
    verb->err = verb->cache->store_fault;
    struct store *store = &verb->cache->store;
    if (verb->err.kind == ERROR_NONE)
        return 0;
    if (store->from_newer_gaia || !dir_exists(store->dir) || access(store->dir, R_OK | X_OK) < 0)
        return -1;
    log_warning("%s; going by the entries' own files", verb->err.message);
    return database_open_in_memory(&store->database, &verb->err);
}

int verb_end(struct verb *verb, int status)
{
    cache_close(verb->cache);
    strvec_release(&verb->operands);
    settings_release(&verb->settings);
    return status < 0 ? error_report(&verb->err) : status;
}

static int walk_selected(struct verb *verb, const char *selector, verb_visitor visit, void *context)
{
    struct strvec places = {0};
    int status = store_places(&verb->cache->store, selector, &places, &verb->err);
    if (status == 0 && selector && !places.count)
        status = error_set(&verb->err, ERROR_INPUT,
                           "no cache entry has the kernel, id or key '%s'; see 'gaia cache list'",
                           selector);
    struct entry_list batch[STORE_BATCH] = {0};
    for (size_t i = 0; i < places.count; i++) {
        struct entry_list *known = &batch[i % STORE_BATCH];
        size_t left = places.count - i;
        if (status == 0 && !verb->wants_briefs) {
            store_show_progress("going through", i, places.count);
            store_load(&verb->cache->store, places.items[i], known);
        } else if (status == 0 && known == batch) {
            store_load_briefs(&verb->cache->store, places.items + i,
                              left < STORE_BATCH ? left : STORE_BATCH, batch);
        }
        for (size_t j = 0; status == 0 && j < known->count; j++) {
            /* A retirement goes wherever its entry goes. */
            struct entry *entry = &known->items[j];
            const struct entry *retired = entry_list_find(known, entry->retires);
            if (store_selects(selector, entry) || (retired && store_selects(selector, retired)))
                status = visit(verb, known, entry, context);
        }
        entry_list_release(known);
    }
    strvec_release(&places);
    return status;
}

int verb_walk(struct verb *verb, size_t first, verb_visitor visit, void *context)
{
    if (first >= verb->operands.count)
        return walk_selected(verb, NULL, visit, context);
    int status = 0;
    for (size_t i = first; status == 0 && i < verb->operands.count; i++)
        status = walk_selected(verb, verb->operands.items[i], visit, context);
    return status;
}

int verb_write(struct verb *verb, const char *path, const struct buf *text)
{
    if (!text_equal(path, "-"))
        return file_write(path, buf_str(text), text->len, &verb->err);
    fputs(buf_str(text), stdout);
    return 0;
}

void verb_print(const char *fmt, ...)
{
    struct buf text = {0}, safe = {0};
    va_list args;
    va_start(args, fmt);
    buf_vprintf(&text, fmt, args);
    va_end(args);
    text_add_printable(&safe, buf_str(&text));
    fputs(buf_str(&safe), stdout);
    buf_release(&text);
    buf_release(&safe);
}

static const char *short_name(const struct command *verb)
{
    return verb->name + strlen("cache ");
}

static void print_usage(FILE *out, const struct command *command)
{
    fprintf(out, "usage: gaia cache %s\n\n%s\n\ncommands:\n", command->usage, command->summary);
    for (size_t i = 0; i < ARRAY_SIZE(verbs); i++)
        if (verbs[i]->summary)
            fprintf(out, "  %-10s%s\n", short_name(verbs[i]), verbs[i]->summary);
    fprintf(out,
            "\nAn ENTRY is a kernel's name, or the start of an id or key.\n"
            "'gaia cache COMMAND --help' describes one command.\n\nexamples:\n  %s\n",
            command->examples);
}

extern const struct command command_cache;

static int run(int argc, char **argv)
{
    if (argc < 2 || text_equal(argv[1], "--help") || text_equal(argv[1], "-h")) {
        print_usage(argc < 2 ? stderr : stdout, &command_cache);
        return argc < 2 ? STATUS_BAD_INPUT : STATUS_OK;
    }
    for (size_t i = 0; i < ARRAY_SIZE(verbs); i++)
        if (text_equal(argv[1], short_name(verbs[i])))
            return verbs[i]->run(argc - 1, argv + 1);
    log_error("unknown command 'cache %s'; see 'gaia cache --help'", argv[1]);
    return STATUS_BAD_INPUT;
}

const struct command command_cache = {
    "cache",
    "inspect, share and maintain the cache of tuned kernels",
    "COMMAND [ARGUMENTS]",
    "gaia cache list",
    run,
};
