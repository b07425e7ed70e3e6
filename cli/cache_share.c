/* `gaia cache push`, `pull`, `export`, `import`, `verify` and `keygen`. */
#include "cli/cache_verb.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "cache/team.h"

#include <stdlib.h>

enum {
    BUNDLE_LIMIT = 256 << 20
};

static int conclude(const char *deed, const struct team_result *result)
{
    verb_print("%s %zu; already there %zu; refused %zu; failed %zu\n", deed, result->added,
               result->present, result->refused, result->failed);
    if (result->failed)
        return STATUS_COULD_NOT_EVALUATE;
    return result->refused ? STATUS_REJECTED : STATUS_OK;
}

static bool ensure_signed(struct cache *cache, struct entry *entry)
{
    if (team_sign(cache, entry))
        return true;
    cache_warn(cache,
               "%.12s (%s) is unsigned, so nobody would accept it; set GAIA_SIGNING_KEY to a "
               "key from 'gaia cache keygen'",
               entry->id, entry->kernel);
    return false;
}

static int push_entry(struct verb *verb, const struct entry_list *known, struct entry *entry,
                      void *context)
{
    (void)known;
    struct team_result *result = context;
    if (cache_check_trust(verb->cache, entry, NULL) < 0)
        return 0;
    if (ensure_signed(verb->cache, entry))
        team_push(verb->cache, entry, result);
    else
        result->refused++;
    return 0;
}

static int run_push(int argc, char **argv)
{
    struct verb verb;
    struct team_result result = {0};
    verb_parse(&verb, &verb_push, argc, argv, NULL, 0, SIZE_MAX);
    int status = verb_open(&verb);
    if (status == 0 && !team_has_writable_remote(verb.cache))
        status =
            error_set(&verb.err, ERROR_INPUT, "GAIA_REMOTE names no remote that may be written");
    if (status == 0)
        status = verb_walk(&verb, 0, push_entry, &result);
    return verb_end(&verb, status < 0 ? -1 : conclude("pushed", &result));
}

const struct command verb_push = {
    "cache push",
    "sign entries and send them to the writable remotes",
    "[ENTRY...]",
    "GAIA_REMOTE=s3://kernels/gaia GAIA_SIGNING_KEY=~/.config/gaia/key gaia cache push",
    run_push,
};

static void fetch_everything(struct cache *cache, struct team_result *result)
{
    /* Local places too, in case a remote's catalog has lost them. */
    struct strvec places = {0};
    store_places(&cache->store, NULL, &places, NULL);
    team_list(cache, &places, result);
    strvec_sort(&places);
    for (size_t i = 0; i < places.count; i++)
        if (i == 0 || !text_equal(places.items[i], places.items[i - 1]))
            team_refresh(cache, places.items[i], result);
    strvec_release(&places);
}

static int run_pull(int argc, char **argv)
{
    struct verb verb;
    struct team_result result = {0};
    verb_parse(&verb, &verb_pull, argc, argv, NULL, 0, 0);
    if (verb_open(&verb) < 0)
        return verb_end(&verb, -1);
    if (!verb.cache->remotes.count)
        return verb_end(&verb, error_set(&verb.err, ERROR_INPUT, "GAIA_REMOTE names no remote"));
    fetch_everything(verb.cache, &result);
    return verb_end(&verb, conclude("pulled", &result));
}

const struct command verb_pull = {
    "cache pull", "fetch every trusted entry and retirement from the remotes",
    "",           "gaia cache pull",
    run_pull,
};

static int run_refresh(int argc, char **argv)
{
    struct verb verb;
    struct team_result result = {0};
    verb_parse(&verb, &verb_refresh, argc, argv, NULL, 0, SIZE_MAX);
    if (verb_open(&verb) < 0)
        return verb_end(&verb, STATUS_COULD_NOT_EVALUATE);
    verb.cache->patient = false;
    for (size_t i = 0; i < verb.operands.count; i++)
        if (entry_place_is_valid(verb.operands.items[i]))
            team_refresh(verb.cache, verb.operands.items[i], &result);
    team_flush(verb.cache, &result);
    return verb_end(&verb, STATUS_OK);
}

/* What gaia-cc runs on a hit, when it is time to talk to the remotes. */
const struct command verb_refresh = {"cache refresh", NULL, "[TARGET/KEY...]", NULL, run_refresh};

struct bundle_text {
    struct buf text;
    size_t count;
};

static int export_entry(struct verb *verb, const struct entry_list *known, struct entry *entry,
                        void *context)
{
    (void)known;
    struct bundle_text *bundle = context;
    /* A signature can be made again at any time, and storing each would take most of the time. */
    if (!entry->signature && !entry->imported && verb->cache->keyring.can_sign)
        keyring_sign(&verb->cache->keyring, entry);
    ensure_signed(verb->cache, entry);
    entry_format(entry, &bundle->text);
    bundle->count++;
    return 0;
}

static int run_export(int argc, char **argv)
{
    struct verb verb;
    struct bundle_text bundle = {0};
    verb_parse(&verb, &verb_export, argc, argv, NULL, 0, SIZE_MAX);
    int status = verb_open(&verb) < 0 ? -1 : verb_walk(&verb, 1, export_entry, &bundle);
    if (status == 0)
        status =
            verb_write(&verb, verb.operands.count ? verb.operands.items[0] : "-", &bundle.text);
    if (status == 0)
        log_note("exported %zu %s", bundle.count, bundle.count == 1 ? "entry" : "entries");
    buf_release(&bundle.text);
    return verb_end(&verb, status);
}

const struct command verb_export = {
    "cache export",
    "sign entries and write them to one text file, or to - for standard output",
    "[FILE [ENTRY...]]",
    "gaia cache export kernels.gaia\ngaia cache export - matmul",
    run_export,
};

static int read_bundle(struct verb *verb, const char *path, struct team_result *result)
{
    struct buf text = {0};
    struct strvec records = {0};
    int status = file_read_text(text_equal(path, "-") ? "/dev/stdin" : path, BUNDLE_LIMIT, &text,
                                &verb->err);
    if (status == 0)
        entry_split(buf_str(&text), &records);
    else
        verb->err.kind = ERROR_INPUT;
    for (size_t i = 0; i < records.count; i++)
        team_accept(verb->cache, records.items[i], path, NULL, NULL, result);
    strvec_release(&records);
    buf_release(&text);
    return status;
}

static int read_bundles(struct verb *verb, struct team_result *result)
{
    for (size_t i = 0; i < verb->operands.count; i++)
        if (read_bundle(verb, verb->operands.items[i], result) < 0)
            return -1;
    return 0;
}

static int run_import(int argc, char **argv)
{
    struct verb verb;
    struct team_result result = {0};
    verb_parse(&verb, &verb_import, argc, argv, NULL, 1, SIZE_MAX);
    int status = verb_open(&verb) < 0 ? -1 : read_bundles(&verb, &result);
    return verb_end(&verb, status < 0 ? -1 : conclude("imported", &result));
}

const struct command verb_import = {
    "cache import", "add the entries in exported files that a trusted key has signed",
    "FILE...",      "GAIA_TRUSTED_KEYS=team.pub gaia cache import kernels.gaia",
    run_import,
};

static int verify_signer(struct verb *verb, const struct entry_list *known, struct entry *entry,
                         void *untrusted)
{
    (void)known;
    struct error err;
    if (cache_check_trust(verb->cache, entry, &err) < 0) {
        log_warning("%.12s (%s) is not used: %s", entry->id, entry->kernel, err.message);
        ++*(size_t *)untrusted;
    }
    return 0;
}

static int verify_local(struct verb *verb, size_t *faults)
{
    struct store_audit audit;
    size_t untrusted = 0;
    if (store_audit(&verb->cache->store, &audit, &verb->err) < 0 ||
        verb_walk(verb, 0, verify_signer, &untrusted) < 0)
        return -1;
    verb_print("this machine: sound %zu; repaired %zu; damaged %zu; untrusted %zu\n", audit.sound,
               audit.repaired, audit.damaged, untrusted);
    *faults = audit.damaged + untrusted;
    return 0;
}

static int verify(struct verb *verb)
{
    struct team_result result = {0};
    size_t faults = 0;
    verb->cache->checking_only = true;
    if (verb->operands.count ? read_bundles(verb, &result) < 0 : verify_local(verb, &faults) < 0)
        return -1;
    if (!verb->operands.count)
        fetch_everything(verb->cache, &result);
    if (verb->operands.count || verb->cache->remotes.count)
        verb_print("%s: sound %zu; refused %zu\n", verb->operands.count ? "files" : "remotes",
                   result.added + result.present, result.refused);
    if (faults || result.refused)
        return STATUS_REJECTED;
    return result.failed ? STATUS_COULD_NOT_EVALUATE : STATUS_OK;
}

static int run_verify(int argc, char **argv)
{
    struct verb verb;
    verb_parse(&verb, &verb_verify, argc, argv, NULL, 0, SIZE_MAX);
    return verb_end(&verb, verb_open(&verb) < 0 ? -1 : verify(&verb));
}

const struct command verb_verify = {
    "cache verify", "check the hashes and signatures here and on the remotes, or in exported files",
    "[FILE...]",    "gaia cache verify\ngaia cache verify kernels.gaia",
    run_verify,
};

static int run_keygen(int argc, char **argv)
{
    struct verb verb;
    verb_parse(&verb, &verb_keygen, argc, argv, NULL, 1, 1);
    const char *path = verb.operands.items[0];
    char *owner = cache_author(&verb.settings);
    int status = keyring_generate(path, owner, &verb.err);
    if (status == 0)
        verb_print("wrote %s: keep it secret, and name it in GAIA_SIGNING_KEY\n"
                   "wrote %s.pub: add its line to the team's GAIA_TRUSTED_KEYS file\n",
                   path, path);
    free(owner);
    return verb_end(&verb, status);
}

const struct command verb_keygen = {
    "cache keygen", "write a signing key to PATH, and its public half to PATH.pub",
    "PATH",         "gaia cache keygen ~/.config/gaia/key",
    run_keygen,
};
