/* Which entry a lookup takes, and that crowds, kills and damage lose none. */
#include "cache/cache.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/random.h"
#include "cache/direct.h"
#include "cache/tally.h"
#include "cache/team.h"
#include "cache/upkeep.h"
#include "kernel/kernel.h"
#include "tests/unit/test.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define GEOMETRY " x[n] grid((n+63)/64) block(64)"

static struct {
    char *dir;
    struct settings settings;
    struct cache *cache;
    struct kernel kernel;
    struct contract contract;
    struct cache_query query;
} world;

static void set(enum setting id, const char *value)
{
    struct error err;
    assert_ok(settings_set(&world.settings, id, value, &err), err);
}

static void set_path(enum setting id, const char *scheme, const char *name)
{
    char *value = xasprintf("%s%s/%s", scheme, world.dir, name);
    set(id, value);
    free(value);
}

static void close_cache(void)
{
    cache_close(world.cache);
    world.cache = NULL;
}

static void reopen(void)
{
    close_cache();
    world.cache = cache_open(&world.settings, NULL);
}

static void want(const char *contract)
{
    struct error err;
    contract_release(&world.contract);
    assert_ok(contract_parse(&world.contract, &world.kernel.signature, contract, true, &err), err);
}

static void choose_kernel(int number)
{
    world.kernel.key = hash_bytes(&number, sizeof(number));
}

static int set_up(void **state)
{
    (void)state;
    memset(&world, 0, sizeof(world));
    world.dir = tempdir_make(NULL);
    world.kernel.name = xstrdup("scale");
    world.kernel.symbol = xstrdup("_Z5scale");
    signature_add(&world.kernel.signature, "x", ELEMENT_F32, true, false);
    signature_add(&world.kernel.signature, "n", ELEMENT_I32, false, false);
    world.query = (struct cache_query){&world.kernel, "gfx90a", &world.contract, "clang 15"};
    want("n=1..1000" GEOMETRY);
    set_path(SETTING_CACHE_DIR, "", "cache");
    reopen();
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    close_cache();
    contract_release(&world.contract);
    kernel_release(&world.kernel);
    settings_release(&world.settings);
    tempdir_remove(world.dir);
    return 0;
}

static void store(const char *source, double speedup, bool measured)
{
    struct entry entry = {.source = xstrdup(source), .speedup = speedup, .measured = measured};
    cache_store(world.cache, &world.query, &entry);
    entry_release(&entry);
}

/* The match stays valid until the next call; its source is "" on a miss. */
static const struct cache_match *find(void)
{
    static struct cache_match match;
    entry_release(&match.entry);
    if (!cache_find(world.cache, &world.query, &match))
        match.entry.source = xstrdup("");
    return &match;
}

#define assert_finds(expected) assert_string_equal(find()->entry.source, expected)

static size_t count_files(const char *pattern)
{
    char *full = path_join(world.dir, pattern);
    glob_t found;
    size_t count = glob(full, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    free(full);
    return count;
}

static void join_team(void)
{
    struct error err;
    set_path(SETTING_REMOTE, "file://", "team");
    set_path(SETTING_SIGNING_KEY, "", "key");
    assert_ok(keyring_generate(settings_text(&world.settings, SETTING_SIGNING_KEY), "", &err), err);
}

TEST(measured_beats_simulated_then_faster_beats_slower)
{
    store("fast", 4, false);
    store("slow", 2, false);
    assert_finds("fast");
    store("measured", 1.2, true);
    store("fastest", 9, false);
    assert_finds("measured");
    struct error err;
    assert_ok(cache_retire(world.cache, &find()->entry, "wrong", &err), err);
    assert_finds("fastest");
    assert_true(cache_source_is_retired(world.cache, &world.query, "measured"));
    set(SETTING_EVIDENCE, "measured");
    assert_finds("");
}

TEST(an_entry_serves_its_kernel_target_and_the_contracts_that_it_covers)
{
    store("first", 3, false);
    want("n=10..20" GEOMETRY);
    assert_finds("first");
    want("n=1..1001" GEOMETRY);
    assert_finds("");
    store("newest", 2, false);
    world.query.contract = NULL;
    assert_finds("newest");
    world.query.target = "gfx942";
    assert_finds("");
}

TEST(equal_hashes_of_different_code_do_not_match)
{
    store("first", 3, false);
    world.kernel.key_text = xstrdup("other code with the same xxHash");
    assert_finds("");
}

TEST(verdicts_age_with_the_toolchain)
{
    store("first", 3, false);
    assert_false(find()->stale);
    world.query.stamp = "clang 19";
    assert_true(find()->stale);
    cache_judge(world.cache, &world.query, &find()->entry, true);
    reopen();
    assert_false(find()->stale);
    world.query.stamp = "clang 20";
    cache_judge(world.cache, &world.query, &find()->entry, false);
    reopen();
    assert_finds("");
    world.query.stamp = "clang 15";
    assert_finds("first");
}

static bool direct_holds(void)
{
    struct buf blob = {0};
    bool found = direct_find(&world.settings, (struct hash){{1}}, &blob);
    if (found)
        assert_string_equal(blob.data, "blob");
    buf_release(&blob);
    return found;
}

TEST(a_direct_record_lapses_with_its_file_its_entries_or_a_setting)
{
    struct strvec files = {0};
    strvec_pushf(&files, "%s/k.hip", world.dir);
    struct direct_use use = {world.kernel.key, "gfx90a", "scale"};
    for (int change = 0; change < 3; change++) {
        assert_int_equal(file_write(files.items[0], "old", 3, NULL), 0);
        direct_store(&world.settings, (struct hash){{1}},
                     &(struct direct_record){&files, memo_clock(), &use, 1, "blob", 4});
        assert_true(direct_holds());
        if (change == 0)
            assert_int_equal(file_write(files.items[0], "new", 3, NULL), 0);
        else if (change == 1)
            store("better", 2, false);
        else
            set(SETTING_EVIDENCE, "measured");
        assert_false(direct_holds());
    }
    strvec_release(&files);
}

TEST(a_lookup_is_outdated_by_another_process_but_not_by_its_own)
{
    assert_finds("");
    store("first", 2, false);
    assert_true(cache_lookups_hold(world.cache));
    struct cache *other = cache_open(&world.settings, NULL);
    assert_int_equal(cache_retire(other, &find()->entry, "wrong", NULL), 0);
    cache_close(other);
    assert_false(cache_lookups_hold(world.cache));
}

/* What a build does for one kernel. */
static void build(int kernel)
{
    choose_kernel(kernel);
    int lock = *find()->entry.source ? -1 : cache_lock(world.cache, &world.query);
    if (*find()->entry.source) {
        cache_count(world.cache, &world.query, CACHE_HITS);
    } else {
        cache_count(world.cache, &world.query, CACHE_AGENT_RUNS);
        store("tuned", 2, false);
    }
    cache_unlock(lock);
}

/* Children leave by _exit(), so that they neither go on testing nor remove the folder. */
static pid_t start_child(void)
{
    fflush(NULL);
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
        reopen();
    }
    return child;
}

TEST(concurrent_builds_tune_each_kernel_once_and_lose_nothing)
{
    const int builds = 64, shared = 3;
    close_cache();
    dir_remove(settings_text(&world.settings, SETTING_CACHE_DIR));
    for (int i = 0; i < builds; i++) {
        if (start_child() != 0)
            continue;
        for (int kernel = 0; kernel < shared; kernel++)
            build((i + kernel) % shared);
        build(shared + i);
        _exit(world.cache->warnings.count != 0);
    }
    for (int i = 0, status; i < builds; i++)
        assert_true(wait(&status) > 0 && status == 0);

    reopen();
    struct entry_list list = {0};
    struct tally_table table;
    cache_list(world.cache, NULL, NULL, 0, &list);
    tally_read(world.cache->store.dir, &table);
    assert_int_equal(list.count, shared + builds);
    assert_int_equal(table.rows[0].counts[CACHE_AGENT_RUNS], shared + builds);
    assert_int_equal(table.rows[0].counts[CACHE_HITS], shared * (builds - 1));
    assert_int_equal(count_files("cache/locks/*/*"), 0);
    entry_list_release(&list);
    tally_table_release(&table);
}

/* Starts a child that builds kernel after kernel, kills it, and returns the first unfinished one. */
static int build_until_killed(int first, double share)
{
    int ends[2], next = first;
    assert_int_equal(pipe(ends), 0);
    double started = clock_now();
    pid_t child = start_child();
    while (child == 0) {
        build(next++);
        if (fd_write_all(ends[1], &next, sizeof(next)) < 0)
            _exit(1);
    }
    close(ends[1]);
    /* Its first kernel is the one that the last child died on, and says how long one takes. */
    assert_int_equal(fd_read_all(ends[0], &next, sizeof(next)), 0);
    clock_sleep(share * (clock_now() - started));
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    while (fd_read_all(ends[0], &next, sizeof(next)) == 0)
        continue;
    close(ends[0]);
    return next;
}

TEST(kills_lose_no_committed_entry_and_leave_no_lock)
{
    const int kills = 200;
    struct random rng = {7};
    join_team();
    close_cache();
    int committed = 0;
    for (int i = 0; i < kills; i++)
        committed = build_until_killed(committed, random_unit(&rng));

    reopen();
    team_flush(world.cache, &(struct team_result){0});
    assert_true(count_files("team/v1/*/*/*.gaia") >= (size_t)committed);
    set(SETTING_REMOTE, "");
    reopen();
    for (int kernel = 0; kernel <= committed; kernel++) {
        choose_kernel(kernel);
        if (kernel < committed)
            assert_finds("tuned");
        char *path = xasprintf("%s/locks/%s", world.cache->store.dir,
                               entry_place_of(world.kernel.key, "gfx90a").text);
        int lock = lock_take(path, false);
        assert_true(lock >= 0);
        lock_drop(lock);
        free(path);
    }
    struct store_audit audit;
    struct error err;
    assert_ok(upkeep_audit(world.cache, &audit, &err), err);
    assert_int_equal(audit.damaged, 0);
    assert_int_equal(count_files("cache/*corrupt*"), 0);
}

TEST(damage_to_any_page_of_the_database_loses_no_entry)
{
    const int kernels = 4;
    const size_t page = 4096;
    for (int kernel = 0; kernel < kernels; kernel++)
        build(kernel);
    close_cache();
    char *path = path_join(world.dir, "cache/" DATABASE_FILE);
    struct buf sound = {0};
    assert_int_equal(file_read(path, 1 << 20, &sound, NULL), 0);
    for (size_t at = 0; at < sound.len; at += page) {
        char *damaged = xmemdup(sound.data, sound.len);
        memset(damaged + at, 'x', page);
        assert_int_equal(file_write(path, damaged, sound.len, NULL), 0);
        free(damaged);
        reopen();
        for (int kernel = 0; kernel < kernels; kernel++) {
            choose_kernel(kernel);
            assert_finds("tuned");
        }
        assert_int_equal(database_check(&world.cache->store.database, NULL), 0);
        close_cache();
    }
    assert_int_equal(count_files("cache/*.corrupt-*"), sound.len / page);
    buf_release(&sound);
    free(path);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(measured_beats_simulated_then_faster_beats_slower),
        CASE(an_entry_serves_its_kernel_target_and_the_contracts_that_it_covers),
        CASE(equal_hashes_of_different_code_do_not_match),
        CASE(verdicts_age_with_the_toolchain),
        CASE(a_direct_record_lapses_with_its_file_its_entries_or_a_setting),
        CASE(a_lookup_is_outdated_by_another_process_but_not_by_its_own),
        CASE(concurrent_builds_tune_each_kernel_once_and_lose_nothing),
        CASE(kills_lose_no_committed_entry_and_leave_no_lock),
        CASE(damage_to_any_page_of_the_database_loses_no_entry),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
