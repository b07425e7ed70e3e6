/*
 * What this machine remembers of each class of launches: a JSON file, written once. Of several
 * processes the first to finish wins, and the others take its verdict. cache/runs.h reads them.
 */

#define PATH_BYTES 4096

enum outcome {
    OUTCOME_TUNED,
    OUTCOME_SLOWER,
    OUTCOME_DIFFERS,
    OUTCOME_UNFINISHED,
    OUTCOME_UNTRIED,
    OUTCOME_OUTSIDE,
    OUTCOME_COUNT
};

static const struct {
    const char *name, *why;
} outcomes[OUTCOME_COUNT] = {
    {"tuned", NULL},
    {"slower", "it was no faster in its trial"},
    {"differs", "it differed in a trial"},
    {"unfinished", "a program ended during its trial"},
    {"untried", "it cannot be tried"},
    {"outside", "it is outside the contract"},
};

struct verdict {
    enum outcome outcome;
    int choice;
};

/* Names the notes on one class. */
struct subject {
    const struct variant *variant;
    const struct device *device;
    uint64_t size_class;
};

/* The user's state folder, and a temporary one for where that cannot be written. */
static char *folders[2];

static void make_parents(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
}

static void find_folders(void)
{
    const char *state = secure_getenv("XDG_STATE_HOME"), *home = secure_getenv("HOME");
    const char *temporary = secure_getenv("TMPDIR");
    bool has_state = state && *state == '/';
    if ((has_state || (home && *home == '/')) &&
        asprintf(&folders[0], has_state ? "%s/gaia/runs" : "%s/.local/state/gaia/runs",
                 has_state ? state : home) < 0)
        folders[0] = NULL;
    if (asprintf(&folders[1], "%s/gaia-runs-%u",
                 temporary && *temporary == '/' ? temporary : "/tmp", (unsigned)geteuid()) < 0)
        folders[1] = NULL;
}

/* Others can make a folder of any name among the temporary ones. */
static bool is_private(const char *folder)
{
    struct stat status;
    return lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & (S_IWGRP | S_IWOTH));
}

/* The kernel's folder in one of the two places, with a final slash. */
static bool kernel_folder(const struct variant *variant, int place, bool to_write, char *path)
{
    static int state;
    once(&state, find_folders);
    if (!folders[place])
        return false;
    if (place == 1 && to_write)
        mkdir(folders[1], 0700);
    if ((place == 1 && !is_private(folders[1])) ||
        snprintf(path, PATH_BYTES, "%s/%s/", folders[place], variant->key) > PATH_BYTES - 256)
        return false;
    if (to_write && access(path, F_OK) != 0)
        make_parents(path);
    return access(path, to_write ? W_OK : X_OK) == 0;
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

/* A verdict holds for one variant, product and runtime. `ending` tells its files apart. */
static bool note_path(const struct subject *subject, int place, bool to_write, const char *ending,
                      char *path)
{
    if (!kernel_folder(subject->variant, place, to_write, path))
        return false;
    uint64_t machine = mix((uint64_t)runtime.version, runtime.simulator != NULL);
    for (const char *at = subject->device->product; *at; at++)
        machine = mix(machine, (uint64_t)*at);
    char *end = path + strlen(path);
    end += snprintf(end, 64, "%.16s-%016llx.", subject->variant->name, (unsigned long long)machine);
    if (subject->size_class)
        end += snprintf(end, 32, "%016llx.", (unsigned long long)subject->size_class);
    snprintf(end, 128, "%s", ending);
    return true;
}

static bool writable_path(const struct subject *subject, const char *ending, char *path)
{
    return note_path(subject, 0, true, ending, path) || note_path(subject, 1, true, ending, path);
}

static void put_text(FILE *out, const char *text)
{
    fputc('"', out);
    for (; *text; text++)
        fprintf(out, *text < ' ' || *text > '~' || strchr("\"\\", *text) ? "\\u%04x" : "%c",
                (unsigned char)*text);
    fputc('"', out);
}

/* The members of a note that describe a launch. The caller frees them; NULL without memory. */
static char *describe_launch(const struct subject *subject, const struct launch *launch,
                             const char *why)
{
    const struct variant *variant = subject->variant;
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    fprintf(out, "\"class\":\"%016llx\",\"target\":\"%s\",\"simulated\":%s,\"gpu\":",
            (unsigned long long)subject->size_class, variant->target,
            runtime.simulator ? "true" : "false");
    put_text(out, subject->device->product);
    fputs(",\"why\":", out);
    put_text(out, why ? why : "");
    long long numbers[MAX_NUMBERS];
    variant->read_numbers(launch, numbers);
    fputs(",\n\"numbers\":{", out);
    for (size_t i = 0; i < variant->number_count; i++) {
        fputs(i ? "," : "", out);
        put_text(out, variant->number_names[i]);
        fprintf(out, ":%lld", numbers[i]);
    }
    fputs("},\n\"arguments\":[", out);
    for (size_t i = 0; i < variant->argument_count; i++) {
        fputs(i ? ",\"" : "\"", out);
        for (size_t j = 0; j < variant->argument_bytes[i]; j++)
            fprintf(out, "%02x", ((const unsigned char *)launch->args[i])[j]);
        fputc('"', out);
    }
    fputs("],\"allocations\":[", out);
    for (size_t i = 0; i < variant->buffer_count; i++)
        fprintf(out, i ? ",%zu" : "%zu",
                bytes_allocated(
                    LOAD(uintptr_t, variant->buffers[i].argument, variant->buffers[i].offset)));
    fputc(']', out);
    fclose(out);
    return text;
}

/* A file that appears whole or not at all. */
struct draft {
    FILE *out;
    char path[PATH_BYTES], temporary[PATH_BYTES + 8];
};

static FILE *draft_open(struct draft *draft)
{
    snprintf(draft->temporary, sizeof draft->temporary, "%s.XXXXXX", draft->path);
    int fd = mkostemp(draft->temporary, O_CLOEXEC);
    return draft->out = fd < 0 ? NULL : fdopen(fd, "w");
}

/* Returns whether the file is now this one. It stays open. */
static bool draft_publish(struct draft *draft, bool replaces)
{
    bool is_whole = fflush(draft->out) == 0 && !ferror(draft->out);
    bool is_there = is_whole && !replaces && link(draft->temporary, draft->path) == 0;
    /* Some file systems have no links. */
    if (is_whole && !is_there && (replaces || errno != EEXIST))
        is_there = rename(draft->temporary, draft->path) == 0;
    unlink(draft->temporary);
    return is_there;
}

#define VERDICT_FORMAT "{\"format\":1,\"outcome\":\"%s\",\"choice\":%d,"

/* `readings` may be NULL. */
static void put_note(FILE *out, const struct variant *variant, struct verdict verdict,
                     const char *launch, const struct readings *readings)
{
    fprintf(out, VERDICT_FORMAT "\n%s,\n\"original_ticks\":%llu,\"candidates\":[",
            outcomes[verdict.outcome].name, verdict.choice, launch,
            readings ? (unsigned long long)least_ticks(readings, ORIGINAL) : 0);
    for (size_t i = 0; readings && i < variant->candidate_count; i++)
        fprintf(out, "%s{\"source\":\"%s\",\"ticks\":%llu,\"differs\":%s}", i ? "," : "",
                variant->candidates[i].digest, (unsigned long long)least_ticks(readings, (int)i),
                readings->findings[i].differs ? "true" : "false");
    fputs("]}\n", out);
}

static bool read_verdict(const char *path, const struct variant *variant, struct verdict *verdict)
{
    char start[96] = "", wanted[sizeof start];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool is_read = read(fd, start, sizeof start - 1) > 0;
    close(fd);
    for (int outcome = 0; outcome < OUTCOME_COUNT && is_read; outcome++) {
        for (int choice = ORIGINAL; choice < (int)variant->candidate_count; choice++) {
            int length =
                snprintf(wanted, sizeof wanted, VERDICT_FORMAT, outcomes[outcome].name, choice);
            if ((outcome == OUTCOME_TUNED) == (choice != ORIGINAL) &&
                !memcmp(start, wanted, length)) {
                *verdict = (struct verdict){outcome, choice};
                return true;
            }
        }
    }
    return false;
}

static bool note_load(const struct subject *subject, const char *ending, struct verdict *verdict)
{
    char path[PATH_BYTES];
    for (int place = 0; place < 2; place++)
        if (note_path(subject, place, false, ending, path) &&
            read_verdict(path, subject->variant, verdict))
            return true;
    return false;
}

/* Returns the verdict that holds, which is another process's if that came first. */
static struct verdict note_store(const struct subject *subject, const char *ending,
                                 struct verdict verdict, const char *launch,
                                 const struct readings *readings)
{
    struct draft draft;
    if (!writable_path(subject, ending, draft.path) || !draft_open(&draft))
        return verdict;
    struct verdict other;
    bool is_damaged =
        access(draft.path, F_OK) == 0 && !read_verdict(draft.path, subject->variant, &other);
    put_note(draft.out, subject->variant, verdict, launch, readings);
    if (!draft_publish(&draft, is_damaged))
        read_verdict(draft.path, subject->variant, &verdict);
    fclose(draft.out);
    return verdict;
}

/* Tells the next build that a launch has fallen outside the contract. */
static void note_news(const struct subject *subject)
{
    struct draft draft;
    if (!writable_path(subject, "", draft.path))
        return;
    char *name = strrchr(draft.path, '/') + 1, news[128];
    snprintf(news, sizeof news, "%s", name);
    memcpy(name, "outside", sizeof "outside");
    if (!draft_open(&draft))
        return;
    fprintf(draft.out, "%s\n", news);
    draft_publish(&draft, true);
    fclose(draft.out);
}
