/* The statistics of measurements, on seeded noise, and the reading of rocprofv3's counters. */
#include "eval/timing/measure.h"

#include <math.h>

#include "base/random.h"
#include "eval/runner/rocprof.h"
#include "kernel/gpu.h"
#include "tests/unit/test.h"

/* A GPU that slows down as it warms, with jitter and now and then a long stall. */
struct noisy_gpu {
    struct random rng;
    double speedup, jitter;
    unsigned calls, fails_at;
    struct buf order;
};

static int take(void *context, unsigned round, bool is_candidate, double *seconds)
{
    (void)round;
    struct noisy_gpu *gpu = context;
    *seconds = 1e-3 * (1 + 0.002 * gpu->calls) * exp(gpu->jitter * (random_unit(&gpu->rng) - 0.5));
    *seconds /= is_candidate ? gpu->speedup : 1;
    *seconds *= gpu->jitter > 0 && random_unit(&gpu->rng) < 0.05 ? 10 : 1;
    buf_putc(&gpu->order, is_candidate ? 'c' : 'r');
    return ++gpu->calls == gpu->fails_at ? -1 : 0;
}

static unsigned count_gains(double speedup, double jitter, unsigned *covered)
{
    unsigned gains = 0;
    for (uint64_t seed = 0; seed < 1000; seed++) {
        struct noisy_gpu gpu = {{seed}, speedup, jitter};
        struct measurement found;
        assert_int_equal(measure_pair(&found, take, &gpu, false), 0);
        gains += measure_shows_gain(found.speedup_low);
        *covered += found.speedup_low <= speedup && speedup <= found.speedup_high;
        buf_release(&gpu.order);
    }
    return gains;
}

TEST(noise_is_no_gain)
{
    unsigned covered = 0;
    assert_in_range(count_gains(1, 0.3, &covered), 0, 20);
    assert_in_range(covered, 940, 1000);
}

TEST(a_real_gain_shows_through_noise)
{
    unsigned covered = 0;
    assert_in_range(count_gains(1.15, 0.1, &covered), 990, 1000);
    assert_in_range(covered, 930, 1000);
}

TEST(the_sides_take_turns_and_quiet_times_end_early)
{
    struct noisy_gpu gpu = {.speedup = 2};
    struct measurement found;
    assert_int_equal(measure_pair(&found, take, &gpu, false), 0);
    assert_string_equal(gpu.order.data, "rccrrccrrccr");
    assert_true(fabs(found.speedup - 2) < 0.01);
    assert_true(fabs(found.reference_seconds / found.seconds - 2) < 0.01);

    gpu.fails_at = gpu.calls + 3;
    assert_int_equal(measure_pair(&found, take, &gpu, false), -1);
    buf_release(&gpu.order);
}

TEST(counters_are_found_by_column_name)
{
    const char *csv = "\"Counter_Value\",\"Agent_Id\",\"Kernel_Name\",\"Counter_Name\"\r\n"
                      "64.000000,\"Agent 1\",\"k<float, 4>(\"\"a\"\",\nb)\",\"SQ_WAVES\"\r\n"
                      "640,\"Agent 1\",\"k\",\"SQ_INSTS_VALU\"\r\n"
                      "1.5e+03,\"Agent 1\",\"k\",\"FETCH_SIZE\"\r\n"
                      "10,\"Agent 1\",\"k\",\"TCC_HIT_sum\"\r\n"
                      "nan,\"Agent 1\",\"k\",\"TCC_MISS_sum\"\r\n"
                      "999,\"Agent 1\",\"__amd_rocclr_fillBufferAligned\",\"SQ_WAVES\"\r\n"
                      "7,\"Agent 1\",\"cut";
    const struct gpu *gpu = gpu_find("MI300X", NULL);
    struct profile_counters counters = {0};
    struct error err;
    struct rocprof_tally tally = {0};
    assert_ok(rocprof_parse(&tally, csv, &err), err);
    rocprof_conclude(&tally, gpu, &counters);
    assert_int_equal(counters.waves, 64);
    assert_int_equal(counters.valu, 640);
    assert_int_equal(counters.l2_bytes, 0);
    assert_int_equal(rocprof_parse(&tally, "Index,KernelName\n0,k\n", &err), -1);
    assert_int_equal(rocprof_parse(&tally, "", &err), -1);
}

TEST(reads_alone_are_not_the_traffic)
{
#define HEADING "Kernel_Name,Counter_Name,Counter_Value\n"
    const struct gpu *gpu = gpu_find("RX 9070", NULL);
    struct profile_counters counters = {.waves = 7};
    struct rocprof_tally tally = {0};
    struct error err;
    assert_ok(rocprof_parse(&tally, HEADING "k,FETCH_SIZE,1.5e+03\nk,SQ_WAVES,0\n", &err), err);
    assert_non_null(strstr(rocprof_conclude(&tally, gpu, &counters), "stable power state"));
    assert_int_equal(counters.memory_bytes, 0);
    assert_int_equal(counters.waves, 7);
    assert_ok(rocprof_parse(&tally, HEADING "k,WRITE_SIZE,500\n", &err), err);
    assert_null(rocprof_conclude(&tally, gpu, &counters));
    assert_int_equal(counters.memory_bytes, 2000 * 1024);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(noise_is_no_gain),
        cmocka_unit_test(a_real_gain_shows_through_noise),
        cmocka_unit_test(the_sides_take_turns_and_quiet_times_end_early),
        cmocka_unit_test(counters_are_found_by_column_name),
        cmocka_unit_test(reads_alone_are_not_the_traffic),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
