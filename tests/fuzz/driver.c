/* Stands in for libFuzzer in the test suite: runs a target on seeded mutations of its corpus. */
#include "tests/fuzz/fuzz.h"

#include "base/file.h"
#include "base/random.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MUTANTS_PER_FILE = 2000,
    MOST_EDITS = 4,
    LONGEST_RUN = 16
};

/* Replaces a short run of bytes by a random byte, by a run from elsewhere, or by nothing. */
static void mutate(struct buf *data, struct random *rng)
{
    if (!data->len)
        return;
    size_t at = random_next(rng) % data->len, from = random_next(rng) % data->len;
    size_t run = 1 + random_next(rng) % LONGEST_RUN, skip = 0;
    struct buf next = {0};
    buf_add(&next, data->data, at);
    switch (random_next(rng) % 8) {
    case 0:
        skip = data->len;
        break;
    case 1:
        skip = run;
        break;
    case 2:
    case 3:
        buf_add(&next, data->data + from, run < data->len - from ? run : data->len - from);
        break;
    default:
        buf_putc(&next, (char)random_next(rng));
        skip = 1;
    }
    if (skip < data->len - at)
        buf_add(&next, data->data + at + skip, data->len - at - skip);
    buf_release(data);
    *data = next;
}

static void run_mutants(const struct buf *original, struct random *rng)
{
    for (int i = 0; i < MUTANTS_PER_FILE; i++) {
        struct buf data = {0};
        buf_add(&data, original->data, original->len);
        for (int64_t edits = i ? random_between(rng, 1, MOST_EDITS) : 0; edits > 0; edits--)
            mutate(&data, rng);
        /* An exact copy, so that the sanitizers see a read past the end. */
        uint8_t *exact = memcpy(xmalloc(data.len), data.data, data.len);
        LLVMFuzzerTestOneInput(exact, data.len);
        free(exact);
        buf_release(&data);
    }
}

int main(int argc, char **argv)
{
    struct strvec names = {0};
    struct error err = {.message = "give a folder that holds at least one sample"};
    struct random rng = {1};
    bool ok = argc == 2 && dir_list(argv[1], &names, &err) == 0 && names.count > 0;
    for (size_t i = 0; ok && i < names.count; i++) {
        struct buf sample = {0};
        char *path = path_join(argv[1], names.items[i]);
        ok = file_read(path, 1 << 20, &sample, &err) == 0;
        if (ok)
            run_mutants(&sample, &rng);
        free(path);
        buf_release(&sample);
    }
    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    strvec_release(&names);
    return !ok;
}
