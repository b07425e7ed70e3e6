/*
 * A fault on a GPU ends the program, and must not end the next one too. So a trial leaves a will: a
 * note that its process keeps locked for as long as it lives. A later process that can lock it makes it
 * the verdict. Locks may not reach other hosts, so each host has its own.
 */

enum will_kind {
    WILL_FIRM,
    WILL_SOFT, /* the launch had returned, so the program may well have ended for its own reasons */
    WILL_DOUBTED, /* a soft one that was passed over, once */
};

struct will {
    FILE *file; /* NULL where there can be none, or another process has one */
    enum will_kind kind;
};

static bool will_path(const struct subject *subject, enum will_kind kind, char *path)
{
    char ending[80] = "";
    gethostname(ending + snprintf(ending, sizeof ending, "will%d-", kind), 64);
    for (char *at = ending; *at; at++)
        *at = *at == '/' || *at == '.' ? '_' : *at;
    return writable_path(subject, ending, path);
}

static void will_write(struct will *will, const struct subject *subject, const char *launch)
{
    struct draft draft;
    if (!will_path(subject, WILL_FIRM, draft.path) || !draft_open(&draft))
        return;
    put_note(draft.out, subject->variant, (struct verdict){OUTCOME_UNFINISHED, ORIGINAL}, launch,
             NULL);
    if (flock(fileno(draft.out), LOCK_EX | LOCK_NB) != 0)
        unlink(draft.temporary);
    else if (draft_publish(&draft, false))
        will->file = draft.out;
    if (!will->file)
        fclose(draft.out);
}

static void will_soften(struct will *will, const struct subject *subject)
{
    char from[PATH_BYTES], to[PATH_BYTES];
    if (will->file && will_path(subject, WILL_FIRM, from) && will_path(subject, WILL_SOFT, to) &&
        rename(from, to) == 0)
        will->kind = WILL_SOFT;
}

static void will_revoke(const struct will *will, const struct subject *subject)
{
    char path[PATH_BYTES];
    if (will->file && will_path(subject, will->kind, path))
        unlink(path);
    if (will->file)
        fclose(will->file);
}

static void will_execute(const struct kernel *kernel, const struct subject *subject)
{
    char path[PATH_BYTES], doubted[PATH_BYTES], note[PATH_BYTES];
    for (enum will_kind kind = WILL_FIRM; kind <= WILL_SOFT; kind++) {
        int fd = will_path(subject, kind, path) ? open(path, O_RDWR | O_CLOEXEC) : -1;
        if (fd < 0)
            continue;
        struct stat status;
        bool is_orphan = flock(fd, LOCK_EX | LOCK_NB) == 0 && fstat(fd, &status) == 0 &&
                         status.st_nlink && will_path(subject, WILL_DOUBTED, doubted) &&
                         writable_path(subject, "json", note);
        if (is_orphan && kind == WILL_SOFT && access(doubted, F_OK) != 0)
            rename(path, doubted);
        else if (is_orphan && access(note, F_OK) != 0 && rename(path, note) == 0)
            fprintf(
                stderr,
                "gaia: %s: a program ended during its trial, so the original runs at these sizes; "
                "delete '%s' to try again\n",
                kernel->name, note);
        close(fd);
    }
}
