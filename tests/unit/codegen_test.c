/* What the planner decides. tests/e2e/test_codegen.py runs the code. */
#include "tests/unit/test.h"

#include "base/text.h"
#include "compiler/codegen/codegen.h"
#include "compiler/ir/reference.h"

#define ROWS                                                       \
    "kernel k(const float x[m, n], float y[m, n], int m, int n)\n" \
    "contract m=1..4096 n=1..4096\n"
#define ATTENTION                                                                   \
    "kernel k(const float q[n, 32], const float v[n, 32], float y[n, 32], int n)\n" \
    "contract n=1..8192\ns[i < n, j < n] = sum(d < 32: q[i, d] * v[j, d])\n"

static struct proposals propose(const char *text, const char *gpu_name)
{
    struct kernel kernel = {0};
    struct contract contract = {0};
    struct proposals proposals = {0};
    struct error err;
    struct generator_input input = {&kernel, &contract, gpu_find(gpu_name, NULL),
                                    .check_seconds = 4};
    assert_ok(ir_reference_load(text, NULL, input.gpu, &kernel, &contract, &err), err);
    assert_ok(codegen_generator.propose(&input, &proposals, &err), err);
    contract_release(&contract);
    kernel_release(&kernel);
    return proposals;
}

/* `wanted` and `unwanted`, which may be NULL, are parts of the best proposal's source. */
static void expect_on(const char *gpu, const char *text, const char *strategy, const char *wanted,
                      const char *unwanted)
{
    struct proposals proposals = propose(text, gpu);
    assert_contains(proposals.items[0].strategy, strategy);
    assert_true(!wanted || strstr(proposals.items[0].source, wanted));
    assert_true(!unwanted || !strstr(proposals.items[0].source, unwanted));
    proposals_release(&proposals);
}

static void expect(const char *text, const char *strategy, const char *wanted, const char *unwanted)
{
    expect_on("MI210", text, strategy, wanted, unwanted);
}

TEST(sizes_that_are_too_costly_to_plan_with_are_still_taken_as_constants)
{
    expect(
        "kernel k(const float x[n, 3, d, h, w], const float f[24, 3, 3, 3, 3], float y[n], long n, "
        "long d, long h, long w)\n"
        "contract n=1..4096 d=3..4096 h=3..4096 w=3..4096 where(n*d*h*w<=1000000) at(n=8, d=8, "
        "h=16, w=16)\n"
        "t[i < n, c < 24, p < d - 2, q < h - 2, r < w - 2] = sum(e < 3, a < 3, u < 3, v < 3: x[i, "
        "e, p + a, q + u, r + v] * f[c, e, a, u, v])\n"
        "m[i < n, g < 8] = sum(c < 3, p < d - 2, q < h - 2, r < w - 2: t[i, 3 * g + c, p, q, r])\n"
        "s[i < n, g < 8] = sum(c < 3, p < d - 2, q < h - 2, r < w - 2: abs(t[i, 3 * g + c, p, q, "
        "r] - m[i, g]))\n"
        "y[i] = sum(c < 24, p < d - 2, q < h - 2, r < w - 2: (t[i, c, p, q, r] - m[i, c / 3]) / "
        "s[i, c / 3])\n",
        "launch", " == 16 && ", NULL);
}

TEST(a_chain_of_maps_is_one_launch)
{
    expect(ROWS "t[i < m, j < n] = exp(x[i, j])\ny[i, j] = t[i, j] / (1 + t[i, j])", "(1 launch)",
           "gaia_load<real_t, 4>", "gaia_scratch");
}

TEST(data_may_lead_a_lifted_kernel_past_a_length)
{
    static const struct {
        const char *value;
        bool is_clamped;
    } cases[] = {
        {"x[i] < -40 ? c[i + 7] : 0", false}, {"x[i] < -40 ? (i > 0 ? c[i + 7] : 1) : 0", false},
        {"i > 0 ? c[key[i]] : 0", false},     {"sum(j < key[i]: c[i + 7])", false},
        {"i + 7 < n ? c[i + 7] : 0", true},   {"x[i] < -40 && i + 7 < n ? c[i + 7] : 0", true},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        SCOPED_TEXT *text = xasprintf("strict kernel k(const float x[n], const float c[n], "
                                      "const int key[n], float y[n], int n)\n"
                                      "contract n=1..99\ny[i] = %s",
                                      cases[i].value);
        struct proposals proposals = propose(text, "MI210");
        const char *kernels = strstr(proposals.items[0].source, "__global__");
        assert_int_equal(strstr(kernels, "= gaia_min") != NULL, cases[i].is_clamped);
        proposals_release(&proposals);
    }
}

TEST(a_length_that_data_may_exceed_is_opened_and_ends_no_bins)
{
    static const struct {
        const char *subscript;
        bool is_checked, is_open;
    } cases[] = {
        {"key[i] == 77 ? 5000 : key[i] & 127", true, true},
        {"key[i] & 127", false, false},
        {"min(key[i], 127)", true, false},
    };
    const struct gpu *gpu = gpu_find("MI210", NULL);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        SCOPED_TEXT *text = xasprintf("strict kernel k(const int key[n], int y[128], int n)\n"
                                      "contract n=1..9999999\ny[%s] += 1 for i < n",
                                      cases[i].subscript);
        expect(text, "bins", cases[i].is_checked ? "gaia_bin(bins, 128, " : "gaia_atomic(&bins[",
               cases[i].is_checked ? "gaia_atomic(&bins[" : NULL);
        SCOPED(kernel) kernel = {0};
        SCOPED(contract) contract = {0};
        struct error err;
        assert_ok(ir_reference_load(text, NULL, gpu, &kernel, &contract, &err), err);
        assert_ok(codegen_open_lengths(text, &contract, gpu, &err), err);
        assert_false(contract.buffers[0].is_open);
        assert_int_equal(contract.buffers[1].is_open, cases[i].is_open);
    }
}

TEST(a_scatter_by_swaps_has_no_other_atomic_on_its_buffer)
{
    const char *scatter = "kernel k(const int key[n], int y[m], int m, int n)\n"
                          "y[key[i]] bit_or= i for i < n";
    SCOPED_TEXT *few = xasprintf("%s by_swaps\ncontract n=1..9999999 m=16", scatter),
                *many = xasprintf("%s by_swaps\ncontract n=1..9999 m=1..9999999", scatter),
                *atomic = xasprintf("%s\ncontract n=1..9999 m=1..9999999", scatter);
    expect(few, "launch", "bins[i], gaia_by_swaps(gaia_or())", "bins[i], gaia_or()");
    expect(many, "launch", "gaia_by_swaps(gaia_or())", ", gaia_or())");
    expect(atomic, "launch", ", gaia_or())", "gaia_by_swaps(gaia_or())");
}

TEST(a_store_that_is_overwritten_merges_with_the_next)
{
    expect(ROWS "y[i, j] = exp(x[i, j])\ny[i, j] = sqrt(y[i, j])", "(1 launch)", NULL, NULL);
}

#define ROWS_AND_SCALES                                                                      \
    "kernel k(const float x[m, n], const float v[m, n], const float w[m], const int at[m], " \
    "float s[m], float y[m, n], float z[m, n], int m, int n)\n"                              \
    "contract m=2..1024 n=1..1024 at(m=64, n=64)\n"

TEST(no_launch_loads_an_element_that_another_of_its_points_stores)
{
    static const char *const bodies[] = {
        "s[i] = 2 * w[i]\ny[i, j] = v[i, j] * w[i]\nz[i, j] = x[i, j] + s[i]",
        "z[i, j] = x[i, j] + s[i]\ns[i] = 2 * w[i]\ny[i, j] = v[i, j] * w[i]",
        "s[i / 2] = w[i] for i < m if i % 2 == 0\nz[i, 0] = s[i / 2]",
        "z[i, 0] = s[i / 2]\ns[i / 2] = w[i] for i < m if i % 2 == 0",
        "s[at[i]] = w[i] for i < m if w[i] > 0\nz[i, 0] = s[at[i]]",
    };
    for (size_t i = 0; i < ARRAY_SIZE(bodies); i++) {
        SCOPED_TEXT *text = xasprintf(ROWS_AND_SCALES "%s", bodies[i]);
        expect(text, "(2 launches)", NULL, NULL);
    }
    expect(ROWS_AND_SCALES "y[i, j] = v[i, j] if x[i, j] > 0\nz[i, j] = y[i, j]", "(1 launch)",
           NULL, NULL);
}

TEST(an_update_becomes_atomic_only_like_the_scatter_beside_it)
{
    expect("strict kernel k(const int key[n], int y[n], int n)\ncontract n=1..99999\n"
           "y[i] bit_or= i for i < n\ny[key[i]] bit_or= 1 for i < n by_swaps",
           "launch", NULL, ", gaia_or())");
    expect("strict kernel k(const int key[1], short y[n], int n)\ncontract n=1..99999\n"
           "y[i] += i for i < n\ny[key[0]] += 1",
           "launch", NULL, "gaia_scatter(y_");
}

TEST(a_row_is_read_once_for_all_its_reductions)
{
    expect(ROWS "top[i < m] = max(j < n: x[i, j])\ny[i, j] = x[i, j] - top[i]",
           "rows held in registers (1 launch)", NULL, NULL);
}

TEST(workgroups_on_different_dies_share_no_lines)
{
    expect_on("MI300X",
              "kernel k(const float x[m, n], float y[m, n], int m, int n)\n"
              "contract m=1..512 n=1..9999 at(m=128, n=1024)\n"
              "size[j < n] = sum(i < m: x[i, j] * x[i, j])\ny[i, j] = x[i, j] * rsqrt(size[j])",
              "columns held in registers (1 launch)", NULL, NULL);
}

TEST(a_long_window_that_the_timed_shapes_fix_is_read_in_packs)
{
    expect("kernel k(const float x[n], const float h[taps], float y[n], int n, int taps)\n"
           "contract n=1..9999999 taps=1..99 at(n=8000000, taps=31)\n"
           "y[i] = sum(j < taps: j <= i ? h[j] * x[i - j] : 0)",
           "wide loads (1 launch)", "taps_ == 31", NULL);
}

TEST(inner_sizes_are_fixed_only_where_such_a_shape_can_be_compared)
{
    const char *blur = "kernel k(const float x[b, h, w], float y[b, h, w], int b, int h, int w)\n"
                       "y[i, j, k] = sum(d < 9: x[i, (j + 99 * d) % h, (k + 77 * d) % w])\n"
                       "contract b=1..64 h=3..9000 w=3..9000 where(b * h * w <= 1000000000) ";
    char *small = xasprintf("%s at(b=64, h=128, w=128)", blur),
         *few = xasprintf("%s at(b=16, h=1024, w=1024)", blur),
         *large = xasprintf("%s at(b=1, h=9000, w=9000)", blur);
    expect(small, "(1 launch)", "if (h_ == 128 && w_ == 128)", NULL);
    expect(large, "(1 launch)", NULL, "w_ == 9000");
    expect(few, "(1 launch)", "if (h_ == 1024 && w_ == 1024)", NULL);
    free(small);
    free(few);
    free(large);
}

TEST(tiny_shapes_also_get_a_plan_that_scales)
{
    struct proposals proposals =
        propose("kernel k(const float x[m, n], float y[m, n], int m, int n)\n"
                "contract m=1..4096 n=1..4096 at(m=4, n=4)\n"
                "all = sum(i < m, j < n: x[i, j])\ny[i, j] = x[i, j] / all",
                "MI210");
    assert_contains(proposals.items[0].strategy, "(1 launch)");
    assert_true(proposals.count > 1);
    assert_contains(proposals.items[1].strategy, "launches)");
    proposals_release(&proposals);
}

TEST(a_running_sum_keeps_its_order_where_one_ulp_would_show)
{
#define RUNNING "fold(l <= j, s(0.0, s + x[i, l]): s)"
    expect("strict " ROWS "y[i, j] = " RUNNING, "scans by teams", NULL, NULL);
    expect("strict " ROWS "y[i, j] = " RUNNING " > 0.5 ? 1.0 : 0.0", "in order", NULL, NULL);
    expect(ROWS "y[i, j] = prod(l <= j: x[i, l])", "in order", NULL, NULL);
    expect("strict " ROWS "contract exact(y)\ny[i, j] = " RUNNING, "in order", NULL, NULL);
}

TEST(a_flat_map_joins_the_rows_that_read_the_same)
{
    expect("kernel k(float x[m * n], float y[m * n], int m, int n)\ncontract m=1..4096 n=1..4096\n"
           "y[i * n + j] = x[i * n + j] / sum(l < n: x[i * n + l]) for i < m, j < n\n"
           "x[i] = 2 * x[i]",
           "(1 launch)", NULL, NULL);
}

TEST(a_total_takes_two_launches)
{
    expect(ROWS "y[0, 0] = sum(i < m, j < n: x[i, j]) / max(i < m, j < n: x[i, j])", "(2 launches)",
           NULL, NULL);
}

TEST(only_a_total_that_was_atomic_becomes_atomic)
{
#define TOTAL "kernel k(const float x[n], float y[1], int n)\ncontract n=1..9999999\n"
    expect_on("MI300X", TOTAL "y[0] += sum(i < n: x[i])", "(1 launch)", "gaia_atomic(&y_", NULL);
    expect_on("MI210", TOTAL "y[0] += sum(i < n: x[i])", "(2 launches)", NULL, "gaia_atomic(");
    expect_on("MI300X", TOTAL "y[0] = y[0] + sum(i < n: x[i])", "(2 launches)", NULL,
              "gaia_atomic(");
}

TEST(scores_are_streamed_and_never_stored)
{
    expect(ATTENTION "y[i, e] = sum(j < n: max(s[i, j], 0) * v[j, e])",
           "streamed scores on the matrix units (1 launch)", NULL, "gaia_scratch");
}

TEST(weights_of_rank_one_are_recomputed)
{
    expect("kernel k(const float q[n], const float v[n], float y[n], int n)\ncontract n=1..32768\n"
           "e[i < n, j < n] = exp(q[i] * v[j])\ntotal[i < n] = sum(j < n: e[i, j])\n"
           "p[i < n, j < n] = e[i, j] / total[i]\ny[j] = sum(i < n: v[i] * p[i, j])",
           "launches)", "tmp_total_", "tmp_p_");
}

TEST(a_chain_of_products_is_reassociated)
{
    expect(ATTENTION "y[i, e] = sum(j < n: s[i, j] * v[j, e])", "launches)", "tmp_shared_",
           "tmp_s_");
}

#define LAYER                                                                                   \
    "kernel k(const float x[m, 512], const float w[512, 512], const float b[512], float y[m], " \
    "int m)\ncontract m=1..4096\nt[i < m, j < 512] = sum(k < 512: x[i, k] * w[j, k])\n"

TEST(a_sum_goes_through_a_layer_only_where_all_between_is_linear)
{
    expect(LAYER "y[i] = sum(j < 512: (t[i, j] + b[j]) / 2 - b[0])", "launches)", "tmp_shared_",
           "gaia_product");
    expect(LAYER "y[i] = sum(j < 512: b[j] / t[i, j])", "launch", NULL, "tmp_shared_");
    expect(LAYER "y[i] = sum(j < 512: t[i, j] * t[i, j])", "launch", NULL, "tmp_shared_");
}

#define SPREAD                                                                                 \
    "kernel k(const float x[n, 256], const float w[3, 256, 256], float y[2, n, 256], int n)\n" \
    "contract n=1..65536\ny[r, i, o] = sum(c < 256, p < 2: "

TEST(a_phase_skips_only_the_taps_that_its_sum_does)
{
    expect(SPREAD "r + 2 * p < 3 ? x[max(i - p, 0), c] * w[r + 2 * p, c, o] : 0)", "product",
           "place % 2", NULL);
    /* These zeros may meet an infinity. */
    expect(SPREAD "x[max(i - p, 0), c] * (r + 2 * p < 3 ? w[r + 2 * p, c, o] : 0))", "product",
           NULL, "place % 2");
}

#define BYTES(a, terms)                                                               \
    "kernel k(const " a " a[m, k], const char b[m, k], long c[m, m], int m, int k)\n" \
    "contract m=1..1024 k=1.." terms                                                  \
    " at(m=1024, k=1024) at(m=999, k=999)\nc[i, j] = sum(p < k: a[i, p] * b[j, p])"

TEST(bytes_are_tiled_where_they_are_signed_and_their_sum_fits_an_int)
{
    expect(BYTES("char", "65536"), "product", "gaia_product<signed char", NULL);
    expect(BYTES("char", "99999999"), "launch", NULL, "gaia_product<");
    expect(BYTES("uchar", "65536"), "launch", NULL, "gaia_product<");
}

#define FIVE_TWO(byte, infinity)                                          \
    "((" byte " & 127) > 124 ? nan : (" byte " < 128 ? 1 : -1) * ((" byte \
    " & 127) == 124 ? " infinity " : ((" byte " & 127) - 4 * max((" byte  \
    " & 127) / 4 - 1, 0)) * exp2(max((" byte " & 127) / 4, 1) - 17.0)))"
#define DECODED(infinity)                                                       \
    "kernel k(const uchar a[n, n], float c[n, n], int n)\ncontract n=1..1024\n" \
    "c[i, j] = sum(p < n: " FIVE_TWO("a[i, p]", infinity) " * " FIVE_TWO("a[j, p]", infinity) ")"

TEST(bytes_are_small_floats_only_where_each_decodes_as_the_matrix_unit_does)
{
    expect_on("MI355X", DECODED("inf"), "product", "gaia_product<gaia_small_float<2, false>", NULL);
    expect_on("MI355X", DECODED("65536"), "product", "gaia_product<float", NULL);
    expect_on("MI300X", DECODED("inf"), "product", "gaia_product<float", NULL);
}

TEST(scores_of_long_keys_are_not_stored)
{
    expect("kernel k(const float q[n, 1000], const float v[n, 600], float y[n, 600], int n)\n"
           "contract n=1..262144 at(n=262144)\ns[i < n, j < n] = sum(d < 1000: q[i, d] * q[j, d])\n"
           "y[i, e] = sum(j < n: max(s[i, j], 0) * v[j, e])",
           "streamed scores of long keys on the matrix units (1 launch)", NULL, "gaia_scratch");
}

TEST(a_value_that_is_found_by_its_equal_is_computed_by_one_launch)
{
    const char *head = "kernel k(const float x[m, n], float y[n], float top[m], int m, int n)\n"
                       "contract m=1..4096 n=1..4096 at(m=2048, n=2048)\n"
                       "t[i < m, j < n] = x[i, j] * x[i, j] + 1\ntop[i] = max(j < n: t[i, j])\n";
    char *equal = xasprintf("%sy[j] = sum(i < m: t[i, j] == top[i] ? 1 : 0)", head),
         *ratio = xasprintf("%sy[j] = sum(i < m: t[i, j] / top[i])", head);
    expect(equal, "launches)", "tmp_t_", NULL);
    expect(ratio, "launches)", NULL, "tmp_t_");
    free(equal);
    free(ratio);
}

TEST(phases_are_stored_where_they_belong)
{
    expect("kernel k(const float x[n, 256], const float w[256, 256, 2], float y[2 * n - 1, 256], "
           "int n)\ncontract n=1..9999\n"
           "p[r < 2, q < n, o < 256] = sum(c < 256: x[q, c] * w[c, o, r])\n"
           "y[j, o] = tanh(p[j % 2, j / 2, o])",
           "(1 launch)", "gaia_product", "gaia_scratch");
}

TEST(indices_are_wide_only_where_the_contract_needs_it)
{
    const char *copy =
        "kernel k(const float x[m, n], float y[m, n], int m, int n)\ny[i, j] = x[i, j]\n"
        "contract m=1..100000 n=1..100000";
    char *limited = xasprintf("%s where(m*n <= 1000000000)", copy);
    expect(copy, "(1 launch)", NULL, "typedef int index_t");
    expect(limited, "(1 launch)", "typedef int index_t", NULL);
    free(limited);
}

TEST(a_strict_kernel_keeps_its_divisions_where_they_are)
{
    const char *scaled = ROWS "y[i, 0] = sum(j < n: x[i, j] / x[0, 0] * (x[i, j] / x[0, 0]))";
    char *strict = xasprintf("strict %s", scaled);
    expect(scaled, "(1 launch)", "= 1.0f / v", NULL);
    expect(strict, "(1 launch)", NULL, "= 1.0f / v");
    expect("strict " ROWS "y[i, j] = x[i, j] - sum(p < n: x[i, p]) / n", "(1 launch)", NULL,
           "= 1.0f / v");
    free(strict);
}

TEST(a_search_inside_a_ragged_sum_keeps_their_indices)
{
    expect("strict kernel k(const int size[n], const int next[n * n], float y[n], int n)\n"
           "contract n=1..99 size[n]=0..n next[n*n]=0..n-1\n"
           "y[i] = sum(j < size[i]: fold(l < size[next[i + n * j]], a(0, next[l] == i ? l : a), "
           "b(1, next[l + j] != i), while(b != 0): a))",
           "launch", "next_[", NULL);
}

TEST(floats_are_multiplied_in_the_type_of_their_sum)
{
    expect("strict " ROWS "y[i, j] = sum(p < min(m, n): double(x[i, p]) * x[p, j])", "product",
           "gaia_product<double", NULL);
    expect("strict " ROWS "y[i, j] = double(0.1) * sum(p < min(m, n): x[i, p] * x[p, j])",
           "product", "gaia_product<float", NULL);
}

TEST(equal_inputs_give_equal_code)
{
    const char *text = ROWS "y[i, j] = x[i, j] - sum(p < m: x[p, j])";
    struct proposals first = propose(text, "H100"), second = propose(text, "H100");
    assert_int_equal(first.count, second.count);
    for (size_t i = 0; i < first.count; i++)
        assert_string_equal(first.items[i].source, second.items[i].source);
    proposals_release(&first);
    proposals_release(&second);
}

TEST(a_reciprocal_root_is_scaled_unless_no_denormal_can_reach_it)
{
    static const struct {
        const char *range, *argument;
        bool is_normal;
    } cases[] = {
        {"0.01..1", "x[i] * x[i] + e", true},      {"0..1", "x[i] * x[i] + 1e-9", true},
        {"0..1", "x[i] * x[i] + e", false},        {"0.01..1", "x[i] + e", false},
        {"0.01..1", "x[i] * x[n - 1] + e", false}, {"0..1", "x[i] * x[i] + 1e-40", false},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        SCOPED_TEXT *text = xasprintf("kernel k(const float x[n], float y[n], int n, float e)\n"
                                      "contract n=1..99 e=%s\ny[i] = rsqrt(%s)",
                                      cases[i].range, cases[i].argument);
        expect(text, "1 launch", cases[i].is_normal ? "= gaia_normal_rsqrt(" : "= rsqrtf(", NULL);
    }
}

#define ROWS_AND_TOTALS                                                                           \
    "strict kernel k(const float x[n], const float w[m], float y[n], float z[m], int m, int n)\n" \
    "contract m=1..999 n=1..99999 at(m=64, n=50000)\ny[i] = exp(x[i])\n"

TEST(lifted_steps_share_a_launch_unless_one_needs_the_other)
{
    expect(ROWS_AND_TOTALS "z[i] = sqrt(w[i])", "(1 launch)", "group2 < groups2", NULL);
    expect(ROWS_AND_TOTALS "z[i] = y[i % n]", "(2 launches)", NULL, "groups2");
}

TEST(a_flat_index_is_taken_apart_where_the_timed_launch_has_whole_rows)
{
    for (int extra = 0; extra < 2; extra++) {
        SCOPED_TEXT *text =
            xasprintf("strict kernel k(const char x[n], const float c[w], char y[n], int w, int h, "
                      "int n)\ncontract w=1..999 h=1..999 n=1..99999999 at(w=499, h=251, n=%d)\n"
                      "y[i] = x[i] + i / w %% h * (i / (w * h)) + i %% w",
                      499 * 251 * 64 + extra);
        struct proposals proposals = propose(text, "MI210");
        assert_int_equal(strstr(proposals.items[0].strategy, "in whole rows") == NULL, extra);
        proposals_release(&proposals);
    }
}

TEST(loads_under_one_guard_stay_a_pack)
{
    expect("strict kernel k(const float x[n], const float c[64], const int key[n], float y[n], "
           "int n)\ncontract n=1..99\ny[i] = x[i] < 0 ? c[2 * key[i]] * c[2 * key[i] + 1] : 0",
           "launch", "= gaia_load_if<real_t, 2>", NULL);
}

TEST(a_team_suits_the_length_that_the_arrays_give_a_row)
{
    static const char *const teams[] = {"TEAM_1=4,", "TEAM_1=64,"};
    for (int i = 0; i < 2; i++) {
        SCOPED_TEXT *text =
            xasprintf("kernel k(const int at[100001], const float x[%d00000], float y[100000])\n"
                      "y[i] = sum(at[i] <= k < at[i + 1]: x[k])",
                      i ? 150 : 16);
        expect(text, "reductions", teams[i], NULL);
    }
    expect("kernel k(const int count[100000], const float x[100000, 150], float y[100000])\n"
           "y[i] = sum(k < count[i]: x[i, k])",
           "reductions", teams[1], NULL);
    expect("kernel k(const int at[101], const float x[1000, 1600], float y[1000, 100])\n"
           "y[r, i] = sum(at[i] <= k < at[i + 1]: x[r, k])",
           "reductions", teams[0], NULL);
}

TEST(atomics_are_cached_first_only_where_neighbours_share_a_window)
{
    const char *head = "kernel k(const int key[m, 4096], float y[m, 4096], int m)\n"
                       "contract m=1..999 at(m=512)\n";
    SCOPED_TEXT *near = xasprintf("%sy[i, key[i, j]] += 1 for i < m, j < 4096", head),
                *far = xasprintf("%sy[key[i, j] %% m, j] += 1 for i < m, j < 4096", head);
    expect(near, "atomics cached in shared memory", NULL, NULL);
    expect(far, "launch", NULL, "cache.scatter");
    expect("kernel k(const int key[4, 4096], const float x[4, 16, 4096], float y[4, 16, 4096])\n"
           "y[b, i, key[b, j]] += x[b, i, j] for b < 4, i < 16, j < 4096\n"
           "y[b, i, key[b, j] / 2] += x[b, i, j] for b < 4, i < 16, j < 4096",
           "atomics cached in shared memory", NULL, "+ 196608");
}

TEST(a_view_is_loaded_as_aligned_only_where_its_buffer_is)
{
    static const struct {
        const char *buffer, *view;
        bool is_aligned;
    } cases[] = {
        {"uchar b[64]", "int", false},   {"ushort b[32]", "float", false},
        {"uchar b[64]", "short", false}, {"ushort b[32]", "short", true},
        {"int b[16]", "long", true},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        SCOPED(kernel) kernel = {0};
        SCOPED(contract) contract = {0};
        struct proposals proposals = {0};
        struct error err;
        struct generator_input input = {&kernel, &contract, gpu_find("MI210", NULL),
                                        .check_seconds = 4};
        SCOPED_TEXT *head = xasprintf("strict kernel k(const %s, float y[99]", cases[i].buffer);
        SCOPED_TEXT *plain = xasprintf("%s)\ny[i] = b[0]", head);
        assert_ok(ir_reference_load(plain, NULL, input.gpu, &kernel, &contract, &err), err);
        /* No reference may have a view, so this stands for the kernel's lifted form. */
        free(kernel.ir_text);
        kernel.ir_text = xasprintf("%s, const %s v[8] of b)\ny[i] = v[1]", head, cases[i].view);
        assert_ok(codegen_generator.propose(&input, &proposals, &err), err);
        assert_int_equal(!strstr(proposals.items[0].source, "(const gaia_unaligned<"),
                         cases[i].is_aligned);
        proposals_release(&proposals);
    }
}

/* How often a text stands in the kernels of the best proposal. */
static size_t count_in_kernels(const char *text, const char *part)
{
    struct proposals proposals = propose(text, "MI210");
    size_t count = 0;
    for (const char *at = strstr(proposals.items[0].source, "__global__");
         (at = strstr(at + 1, part));)
        count++;
    proposals_release(&proposals);
    return count;
}

#define POOLED                                                                       \
    "strict kernel k(const float x[4096, 64], float y[4096, 32], const int at[32], " \
    "int w)\ncontract w=1..64 at(w=40)\n"

TEST(a_window_is_written_out_only_if_it_is_proved_short)
{
    const char *loop = "for (index_t k_";
    assert_false(
        count_in_kernels(POOLED "y[i, j] = sum(2 * j <= k < min(2 * j + 3, 64): x[i, k])", loop));
    assert_false(count_in_kernels(
        POOLED "y[i, j] = fold(k < min(3, 64 - 2 * j), s(0.0, s / 2 + x[i, 2 * j + k]): s)", loop));
    assert_true(count_in_kernels(POOLED "y[i, j] = sum(k < (j < 30 ? 3 : 40): x[i, k])", loop));
    assert_true(count_in_kernels(POOLED "y[i, j] = sum(k < min(at[j], 64): x[i, k])", loop));
}

TEST(an_unrolled_maximum_of_nans_is_still_minus_infinity)
{
    assert_true(count_in_kernels(POOLED "y[i, j] = max(k < 2: x[i, 2 * j + k])", "(-INFINITY)"));
}

TEST(a_range_is_tightened_by_tests_that_cannot_overflow)
{
    static const struct {
        const char *term;
        bool is_tightened;
    } cases[] = {
        {"7 * k <= i && i < 7 * k + 9 ? x[k] : 0", true},
        {"key[i] == k ? x[k] : 0", true},
        {"key[i] == k ? x[k] : 1", false},
        {"key[i] + k == key[0] ? x[k] : 0", false},
        {"k * k == i ? x[k] : 0", false},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        SCOPED_TEXT *text = xasprintf("strict kernel k(const float x[999], const long key[99999], "
                                      "float y[99999])\ny[i] = sum(k < 999: %s)",
                                      cases[i].term);
        SCOPED(kernel) kernel = {0};
        SCOPED(contract) contract = {0};
        SCOPED(buf) steps = {0};
        struct error err;
        struct generator_input input = {&kernel, &contract, gpu_find("MI210", NULL)};
        assert_ok(ir_reference_load(text, NULL, input.gpu, &kernel, &contract, &err), err);
        assert_ok(codegen_dump(&input, "schedule", &steps, &err), err);
        assert_int_equal(!strstr(steps.data, "==") && !strstr(steps.data, "&&"),
                         cases[i].is_tightened);
    }
}

TEST(a_row_s_reduction_takes_one_guard_in_place_of_those_of_its_entries)
{
    static const struct {
        const char *value;
        bool has_own_guard;
    } cases[] = {
        {"on[at[i] + j] != 0 ? max(k < n[i]: x[at[i] + k]) : 0", true},
        {"on[i] != 0 ? max(k < n[i]: x[at[i] + k]) : 0", false},
        {"fold(l < 99, s(0.0, s < on[j] ? s + max(k < n[i]: x[at[i] + k]) : s): s)", false},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        SCOPED_TEXT *text = xasprintf(
            "strict kernel k(const int at[999], const int n[999], const int on[9999], "
            "const float x[9999], float y[9999])\ny[at[i] + j] = %s for i < 999, j < n[i]",
            cases[i].value);
        assert_int_equal(count_in_kernels(text, "gaia_or()") > 0, cases[i].has_own_guard);
    }
}

TEST(a_load_that_a_fold_s_state_guards_is_not_asked_for_early)
{
    expect("strict kernel k(const float x[999, 24], const float g[99], const int at[999], float "
           "y[999], float z[999])\n"
           "y[i] = max(j < 24: x[i, j] - sum(l < 24: x[i, l]))\n"
           "z[i] = fold(j < 24, s(0.0, s < x[i, j] ? g[at[i] + j] : s): s)",
           "launch", NULL, NULL);
}

TEST(a_loop_that_may_be_empty_can_use_a_temporary_with_no_axis)
{
    expect("strict kernel k(const int n[999], const float x[999], float y[999])\n"
           "t = sum(i < 999: x[i])\ny[i] = sum(k < n[i]: sin(x[k] * t))",
           "launch", NULL, NULL);
}

TEST(stores_that_data_end_are_walked_only_that_far)
{
    const char *head = "strict kernel k(const int n[9999], const float x[99999], const int "
                       "at[9999], float y[9999, 4096], float z[9999])\n"
                       "z[i] = sum(j < n[i]: x[at[i] + j])\ny[i, j] = sin(j)";
    SCOPED_TEXT *ended = xasprintf("%s if j < n[i]", head),
                *open = xasprintf("%s if j != n[i]", head);
    expect(ended, "row", NULL, NULL);
    assert_true(count_in_kernels(ended, "; live && "));
    assert_false(count_in_kernels(open, "; live && "));
}

#define MASKED                                                                              \
    "strict kernel k(const float x[64, 99999], const int on[99999], float y[99999], float " \
    "z[99999])\n"

TEST(a_branch_skips_long_work_that_only_one_side_needs)
{
    const char *branch = "    else {\n";
    assert_true(count_in_kernels(
        MASKED "y[i] = fold(k < 64, s(0.0, s / 2 + x[k, i]): s) if on[i] != 0", branch));
    assert_false(count_in_kernels(MASKED "t[i < 99999] = fold(k < 64, s(0.0, s / 2 + x[k, i]): s)\n"
                                         "y[i] = on[i] != 0 ? t[i] : -t[i]",
                                  branch));
}

TEST(a_row_shares_the_terms_that_its_channels_have_in_common)
{
    const char *text = "strict kernel k(const double x[200, n], const double table[300, 128], "
                       "double y[200, 128], int n)\n"
                       "contract n=1..9999 at(n=100)\n"
                       "y[i, c] = sum(k < n: table[min(max(int(x[i, k] / 0.3), 0), 299), c] * "
                       "sin(x[i, k]) * log(x[i, k]))";
    expect(text, "terms shared by a row", "n_ <= 128", NULL);
}

TEST(stores_to_other_columns_of_gathered_rows_share_a_launch)
{
    static const struct {
        int start;
        const char *launches;
    } cases[] = {{512, "(1 launch)"}, {511, "(2 launches)"}, {513, "(2 launches)"}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        SCOPED_TEXT *text = xasprintf("strict kernel k(const float a[99, 512], const float b[99, "
                                      "64], const int row[99], float y[999999])\n"
                                      "y[576 * row[i] + j] = a[i, j] for i < 99, j < 512\n"
                                      "y[576 * row[i] + j + %d] = b[i, j] for i < 99, j < 64",
                                      cases[i].start);
        expect(text, cases[i].launches, NULL, NULL);
    }
}

TEST(atomics_share_a_launch_only_with_their_own_kind)
{
#define SCATTERS                                                                                \
    "strict kernel k(const int a[9999], const int b[777], int y[99999])\ny[a[i]] += i for i < " \
    "9999\n"
    expect(SCATTERS "y[b[i]] += i for i < 777", "(1 launch)", NULL, NULL);
    expect(SCATTERS "y[b[i]] max= i for i < 777", "(2 launches)", NULL, NULL);
}

TEST(the_shape_that_counts_most_is_planned_first)
{
    expect("kernel k(const float x[n], float y[1], int n)\ncontract n=1..99999999 at(n=999) "
           "at(n=9999999, weight=0.25)\ny[0] = sum(i < n: x[i])",
           "(1 launch)", NULL, NULL);
    expect("kernel k(const float x[n], float y[1], int n)\ncontract n=1..99999999 at(n=999) "
           "at(n=9999999)\ny[0] = sum(i < n: x[i])",
           "(2 launches)", NULL, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_that_are_too_costly_to_plan_with_are_still_taken_as_constants),
        cmocka_unit_test(a_chain_of_maps_is_one_launch),
        cmocka_unit_test(data_may_lead_a_lifted_kernel_past_a_length),
        cmocka_unit_test(a_length_that_data_may_exceed_is_opened_and_ends_no_bins),
        cmocka_unit_test(a_scatter_by_swaps_has_no_other_atomic_on_its_buffer),
        cmocka_unit_test(a_store_that_is_overwritten_merges_with_the_next),
        cmocka_unit_test(no_launch_loads_an_element_that_another_of_its_points_stores),
        cmocka_unit_test(an_update_becomes_atomic_only_like_the_scatter_beside_it),
        cmocka_unit_test(a_row_is_read_once_for_all_its_reductions),
        cmocka_unit_test(workgroups_on_different_dies_share_no_lines),
        cmocka_unit_test(a_long_window_that_the_timed_shapes_fix_is_read_in_packs),
        cmocka_unit_test(inner_sizes_are_fixed_only_where_such_a_shape_can_be_compared),
        cmocka_unit_test(tiny_shapes_also_get_a_plan_that_scales),
        cmocka_unit_test(a_running_sum_keeps_its_order_where_one_ulp_would_show),
        cmocka_unit_test(a_flat_map_joins_the_rows_that_read_the_same),
        cmocka_unit_test(a_total_takes_two_launches),
        cmocka_unit_test(only_a_total_that_was_atomic_becomes_atomic),
        cmocka_unit_test(scores_are_streamed_and_never_stored),
        cmocka_unit_test(weights_of_rank_one_are_recomputed),
        cmocka_unit_test(a_chain_of_products_is_reassociated),
        cmocka_unit_test(a_sum_goes_through_a_layer_only_where_all_between_is_linear),
        cmocka_unit_test(a_phase_skips_only_the_taps_that_its_sum_does),
        cmocka_unit_test(bytes_are_tiled_where_they_are_signed_and_their_sum_fits_an_int),
        cmocka_unit_test(bytes_are_small_floats_only_where_each_decodes_as_the_matrix_unit_does),
        cmocka_unit_test(scores_of_long_keys_are_not_stored),
        cmocka_unit_test(a_value_that_is_found_by_its_equal_is_computed_by_one_launch),
        cmocka_unit_test(phases_are_stored_where_they_belong),
        cmocka_unit_test(indices_are_wide_only_where_the_contract_needs_it),
        cmocka_unit_test(a_strict_kernel_keeps_its_divisions_where_they_are),
        cmocka_unit_test(a_search_inside_a_ragged_sum_keeps_their_indices),
        cmocka_unit_test(floats_are_multiplied_in_the_type_of_their_sum),
        cmocka_unit_test(equal_inputs_give_equal_code),
        cmocka_unit_test(a_reciprocal_root_is_scaled_unless_no_denormal_can_reach_it),
        cmocka_unit_test(lifted_steps_share_a_launch_unless_one_needs_the_other),
        cmocka_unit_test(a_flat_index_is_taken_apart_where_the_timed_launch_has_whole_rows),
        cmocka_unit_test(loads_under_one_guard_stay_a_pack),
        cmocka_unit_test(a_team_suits_the_length_that_the_arrays_give_a_row),
        cmocka_unit_test(atomics_are_cached_first_only_where_neighbours_share_a_window),
        cmocka_unit_test(a_view_is_loaded_as_aligned_only_where_its_buffer_is),
        cmocka_unit_test(a_window_is_written_out_only_if_it_is_proved_short),
        cmocka_unit_test(an_unrolled_maximum_of_nans_is_still_minus_infinity),
        cmocka_unit_test(a_range_is_tightened_by_tests_that_cannot_overflow),
        cmocka_unit_test(a_row_s_reduction_takes_one_guard_in_place_of_those_of_its_entries),
        cmocka_unit_test(a_load_that_a_fold_s_state_guards_is_not_asked_for_early),
        cmocka_unit_test(a_loop_that_may_be_empty_can_use_a_temporary_with_no_axis),
        cmocka_unit_test(stores_that_data_end_are_walked_only_that_far),
        cmocka_unit_test(a_branch_skips_long_work_that_only_one_side_needs),
        cmocka_unit_test(a_row_shares_the_terms_that_its_channels_have_in_common),
        cmocka_unit_test(stores_to_other_columns_of_gathered_rows_share_a_launch),
        cmocka_unit_test(atomics_share_a_launch_only_with_their_own_kind),
        cmocka_unit_test(the_shape_that_counts_most_is_planned_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
