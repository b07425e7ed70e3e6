/* `gaia cache`: a table of verbs, each of which calls the cache and prints what came of it. */
#include "cli/cache_print.h"
#include "cli/command.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "cache/learn.h"
#include "cache/team.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What a verb works with. A verb returns an exit status, or -1 with `err` filled. */
struct job {
    struct strvec operands;
    struct cache *cache;
    struct walk walk; /* over the entries that the operands name */
    struct team_result team;
    struct error err;
};

/* The verbs' options. */
static struct {
    bool all, beaten, json, report, source;
    const char *days, *reason;
} given = {.days = "30"};

static int list(struct job *job)
{
    (given.json ? cache_print_json : cache_print_table)(job->cache, &job->walk);
    return STATUS_OK;
}

static int show(struct job *job)
{
    if (given.source || given.report)
        cache_print_block(&job->walk, given.source);
    else
        cache_print_fields(job->cache, &job->walk);
    return STATUS_OK;
}

static int why(struct job *job)
{
    SCOPED(buf) text = {0};
    int status = upkeep_explain_misses(job->cache, job->operands.items, &text, &job->err);
    command_print("%s", buf_str(&text));
    return status;
}

static void report(const char *deed, const struct entry *entry)
{
    command_print("%s %.12s (%s, %s)\n", deed, entry->id, entry->kernel, entry->target);
}

static int rm(struct job *job)
{
    if (given.all == (job->operands.count > 0))
        return error_set(&job->err, ERROR_INPUT, "name entries to remove, or give --all");
    for (const struct entry *entry; (entry = walk_next(&job->walk));) {
        if (store_remove(&job->cache->store, entry, &job->err) < 0)
            return -1;
        report(entry->kind == ENTRY_RETIREMENT ? "removed the retirement" : "removed", entry);
        if (entry->signature && job->cache->remotes.count)
            cache_warn(job->cache,
                       "the remotes keep their copies; 'gaia cache retire' withdraws one");
    }
    return STATUS_OK;
}

/* How many entries the operands mean. None is an error. */
static size_t count_meant(struct job *job)
{
    size_t count = 0;
    while (walk_next(&job->walk))
        count++;
    if (!count)
        error_set(&job->err, ERROR_INPUT, "every such entry is retired; see 'gaia cache list'");
    return count;
}

static int pin(struct job *job)
{
    for (const struct entry *entry; (entry = walk_next(&job->walk));) {
        if (upkeep_pin(job->cache, &job->walk.known, entry, &job->err) < 0)
            return -1;
        report("pinned", entry);
    }
    return count_meant(job) ? STATUS_OK : -1;
}

static int unpin(struct job *job)
{
    for (const struct entry *entry; (entry = walk_next(&job->walk));) {
        if (entry->pinned && store_set_pinned(&job->cache->store, entry, false, &job->err) < 0)
            return -1;
        if (entry->pinned)
            report("unpinned", entry);
    }
    return STATUS_OK;
}

/* A retirement cannot be undone, so a name must mean a single entry. */
static int retire(struct job *job)
{
    struct cache *cache = job->cache;
    size_t count = count_meant(job);
    if (count > 1)
        return error_set(&job->err, ERROR_INPUT,
                         "'%s' means %zu entries; give the id of one, from 'gaia cache list'",
                         job->operands.items[0], count);
    if (count && team_has_writable_remote(cache) && !cache->keyring.can_sign)
        return error_set(
            &job->err, ERROR_INPUT,
            "a retirement reaches the team only if it is signed; set GAIA_SIGNING_KEY");
    const struct entry *entry = walk_next(&job->walk);
    if (!entry || cache_retire(cache, entry, given.reason, &job->err) < 0)
        return -1;
    report("retired", entry);
    for (size_t i = 0; i < cache->remotes.count; i++)
        if (cache->remotes.items[i].failed)
            return STATUS_COULD_NOT_EVALUATE;
    return STATUS_OK;
}

static int learn(struct job *job)
{
    bool any = false;
    for (const struct entry *entry; (entry = walk_next(&job->walk));) {
        SCOPED(buf) account = {0};
        if (learn_from_trials(job->cache, entry, &account, &job->err) < 0)
            return -1;
        if (account.len)
            command_print("%s on %s: %s\n", entry->kernel, entry->target, account.data);
        any = any || account.len;
    }
    if (!any)
        log_note("no trial on a GPU of this machine has anything new to tell");
    return STATUS_OK;
}

/* Writes to the first operand, or to standard output for "-" or none. */
static int deliver(struct job *job, const struct buf *text)
{
    if (job->operands.count && !text_equal(job->operands.items[0], "-"))
        return file_write(job->operands.items[0], buf_str(text), text->len, &job->err);
    fputs(buf_str(text), stdout);
    return 0;
}

static int lock(struct job *job)
{
    SCOPED(buf) text = {0};
    size_t count = 0;
    for (const struct entry *entry; (entry = walk_next(&job->walk));) {
        if (cache_check_trust(job->cache, entry, NULL) == 0) {
            lock_file_add(&text, entry);
            count++;
        }
    }
    if (!count)
        return error_set(&job->err, ERROR_INPUT, "there is no entry to lock; build first");
    if (deliver(job, &text) < 0)
        return -1;
    log_note("locked %zu %s; set GAIA_LOCK_FILE to '%s' to build with them", count,
             count == 1 ? "entry" : "entries", job->operands.items[0]);
    return STATUS_OK;
}

static int conclude(const char *deed, const struct team_result *result)
{
    printf("%s %zu; already there %zu; refused %zu; failed %zu\n", deed, result->added,
           result->present, result->refused, result->failed);
    if (result->failed)
        return STATUS_COULD_NOT_EVALUATE;
    return result->refused ? STATUS_REJECTED : STATUS_OK;
}

static int push(struct job *job)
{
    if (!team_has_writable_remote(job->cache))
        return error_set(&job->err, ERROR_INPUT, "GAIA_REMOTE names no remote that may be written");
    for (struct entry *entry; (entry = walk_next(&job->walk));)
        team_offer(job->cache, entry, &job->team);
    return conclude("pushed", &job->team);
}

static int pull(struct job *job)
{
    if (!job->cache->remotes.count)
        return error_set(&job->err, ERROR_INPUT, "GAIA_REMOTE names no remote");
    team_pull(job->cache, &job->team);
    return conclude("pulled", &job->team);
}

/* What gaia-cc runs on a hit, when it is time to talk to the remotes. */
static int refresh(struct job *job)
{
    job->cache->patient = false;
    team_refresh(job->cache, &job->operands, &job->team);
    team_flush(job->cache, &job->team);
    return STATUS_OK;
}

static int export(struct job *job)
{
    SCOPED(buf) text = {0};
    size_t count = 0;
    for (struct entry *entry; (entry = walk_next(&job->walk)); count++) {
        team_sign(job->cache, entry, &job->team);
        entry_format(entry, &text);
    }
    if (deliver(job, &text) < 0)
        return -1;
    log_note("exported %zu %s", count, count == 1 ? "entry" : "entries");
    return STATUS_OK;
}

static int import(struct job *job)
{
    if (team_import(job->cache, &job->operands, &job->team, &job->err) < 0)
        return -1;
    return conclude("imported", &job->team);
}

static int verify(struct job *job)
{
    struct team_result *team = &job->team;
    struct store_audit audit = {0};
    bool of_files = job->operands.count > 0;
    job->cache->checking_only = true;
    if (of_files ? team_import(job->cache, &job->operands, team, &job->err) < 0
                 : upkeep_audit(job->cache, &audit, &job->err) < 0)
        return -1;
    if (!of_files) {
        printf("this machine: sound %zu; repaired %zu; damaged %zu; untrusted %zu\n", audit.sound,
               audit.repaired, audit.damaged, audit.untrusted);
        team_pull(job->cache, team);
    }
    if (of_files || job->cache->remotes.count)
        printf("%s: sound %zu; refused %zu\n", of_files ? "files" : "remotes",
               team->added + team->present, team->refused);
    if (audit.damaged || audit.untrusted || team->refused)
        return STATUS_REJECTED;
    return team->failed ? STATUS_COULD_NOT_EVALUATE : STATUS_OK;
}

static int gc(struct job *job)
{
    const double seconds_a_day = 86400;
    struct upkeep_removed removed;
    double days;
    if (!text_to_double(given.days, &days) || days < 0)
        return error_set(&job->err, ERROR_INPUT, "--days needs a number, not '%s'", given.days);
    if (upkeep_collect(job->cache, days * seconds_a_day, given.beaten, &removed, &job->err) < 0)
        return -1;
    printf("removed: %zu index and temporary files, %zu checkpoints and recordings, %zu entries\n",
           removed.files, removed.blobs, removed.entries);
    return STATUS_OK;
}

static int keygen(struct job *job)
{
    const char *path = job->operands.items[0];
    if (keyring_generate(path, cache_author(), &job->err) < 0)
        return -1;
    command_print("wrote %s: keep it secret, and name it in GAIA_SIGNING_KEY\n"
                  "wrote %s.pub: add its line to the team's GAIA_TRUSTED_KEYS file\n",
                  path, path);
    return STATUS_OK;
}

#define ANY SIZE_MAX

static const struct verb {
    struct command command;
    int (*act)(struct job *job);
    size_t fewest, most; /* operands */
    enum walk_scope scope;
    struct option options[3];
} verbs[] = {
    /* clang-format off */
    {{"cache list", "list entries with their GPU, speedup, evidence, author, age and cost",
      "[--json] [ENTRY...]", "gaia cache list\ngaia cache list --json matmul"},
     list, 0, ANY, WALK_BRIEFS,
     {{"json", NULL, "print a JSON array", &given.json}}},
    {{"cache show", "print an entry: its contract, origin and source",
      "[--source | --report] ENTRY",
      "gaia cache show matmul\ngaia cache show --source 3f9a61c2 > matmul_tuned.hip"},
     show, 1, 1, WALK_ALL,
     {{"source", NULL, "print only the tuned source", &given.source},
      {"report", NULL, "print only the report of the search, as JSON", &given.report}}},
    {{"cache why", "explain each kernel's last miss: what changed since the nearest entry",
      "[KERNEL]", "GAIA_MODE=cached make; gaia cache why matmul"},
     why, 0, 1},
    {{"cache rm", "remove entries from this machine",
      "ENTRY...\n--all", "gaia cache rm matmul\ngaia cache rm 3f9a61c2"},
     rm, 0, ANY, WALK_ALL,
     {{"all", NULL, "remove every entry", &given.all}}},
    {{"cache pin", "make this machine prefer an entry, even to a faster one",
      "ENTRY...", "gaia cache pin 3f9a61c2"},
     pin, 1, ANY, WALK_MEANT},
    {{"cache unpin", "undo a pin",
      "ENTRY...", "gaia cache unpin matmul"},
     unpin, 1, ANY, WALK_ALL},
    {{"cache retire", "withdraw an entry for good, here and for the team",
      "[--reason TEXT] ENTRY", "gaia cache retire 3f9a61c2 --reason 'slower on the MI250X'"},
     retire, 1, 1, WALK_MEANT,
     {{"reason", "TEXT", "why, for the team", .value = &given.reason}}},
    {{"cache learn", "take the verdicts of this machine's trials into the cache, for the team",
      "[ENTRY...]", "./app && gaia cache learn"},
     learn, 0, ANY, WALK_MEANT},
    {{"cache lock", "write a lock file of the entries that builds now take",
      "FILE [ENTRY...]",
      "gaia cache lock gaia.lock\nGAIA_LOCK_FILE=$PWD/gaia.lock GAIA_MODE=require make"},
     lock, 1, ANY, WALK_MEANT},
    {{"cache push", "sign entries and send them to the writable remotes",
      "[ENTRY...]",
      "GAIA_REMOTE=s3://kernels/gaia GAIA_SIGNING_KEY=~/.config/gaia/key gaia cache push"},
     push, 0, ANY, WALK_ALL},
    {{"cache pull", "fetch every trusted entry and retirement from the remotes",
      "", "gaia cache pull"},
     pull, 0, 0},
    {{"cache export", "sign entries and write them to one text file, or to - for standard output",
      "[FILE [ENTRY...]]", "gaia cache export kernels.gaia\ngaia cache export - matmul"},
     export, 0, ANY, WALK_ALL},
    {{"cache import", "add the entries in exported files that a trusted key has signed",
      "FILE...", "GAIA_TRUSTED_KEYS=team.pub gaia cache import kernels.gaia"},
     import, 1, ANY},
    {{"cache verify",
      "check the hashes and signatures here and on the remotes, or in exported files",
      "[FILE...]", "gaia cache verify\ngaia cache verify kernels.gaia"},
     verify, 0, ANY},
    {{"cache gc", "free space, keeping every entry that a build could take",
      "[--days N] [--beaten]", "gaia cache gc\ngaia cache gc --days 90 --beaten"},
     gc, 0, 0, .options =
     {{"days", "N", "keep what was used in the last N days; by default 30", .value = &given.days},
      {"beaten", NULL, "also remove old entries that a better one has replaced", &given.beaten}}},
    {{"cache keygen", "write a signing key to PATH, and its public half to PATH.pub",
      "PATH", "gaia cache keygen ~/.config/gaia/key"},
     keygen, 1, 1},
    {{"cache refresh", NULL, "[TARGET/KEY...]"},
     refresh, 0, ANY},
    /* clang-format on */
};

static int prepare(const struct verb *verb, struct settings *settings, struct job *job)
{
    const char *usage = verb->command.usage;
    if (job->operands.count < verb->fewest || job->operands.count > verb->most)
        return error_set(&job->err, ERROR_INPUT, "usage: gaia %s %.*s", verb->command.name,
                         (int)strcspn(usage, "\n"), usage);
    if (settings_load(settings, NULL, &job->err) < 0)
        return -1;
    /* The lock file may be the very one that is about to be written. */
    char **lock_file = &settings->values[SETTING_LOCK_FILE];
    if (*lock_file && (verb->act == lock || !file_exists(*lock_file)))
        text_replace(lock_file, NULL);
    if (verb->act != keygen && !(job->cache = upkeep_open(settings, &job->err)))
        return -1;
    if (verb->scope == WALK_NOTHING)
        return 0;
    job->walk = (struct walk){&job->cache->store, verb->scope, job->operands.items};
    if (job->operands.count && (verb->act == lock || verb->act == export))
        job->walk.selectors++; /* past the file */
    return walk_start(&job->walk, &job->err);
}

static const struct command *verb_at(size_t index)
{
    return index < ARRAY_SIZE(verbs) ? &verbs[index].command : NULL;
}

extern const struct command command_cache;

static int run(int argc, char **argv)
{
    const struct verb *verb = &verbs[command_choose(&command_cache, argv[1])];
    SCOPED(settings) settings = {0};
    struct job job = {0};
    command_parse(&verb->command, argc - 1, argv + 1, verb->options, &settings, &job.operands);
    int status = prepare(verb, &settings, &job) < 0 ? -1 : verb->act(&job);
    walk_release(&job.walk);
    cache_close(job.cache);
    strvec_release(&job.operands);
    return status < 0 ? error_report(&job.err) : status;
}

const struct command command_cache = {
    "cache",
    "inspect, share and maintain the cache of tuned kernels",
    "COMMAND [ARGUMENTS]",
    "gaia cache list",
    run,
    verb_at,
    "An ENTRY is a kernel's name, or the start of an id or key.\n"
    "'gaia cache COMMAND --help' describes one command.",
};
