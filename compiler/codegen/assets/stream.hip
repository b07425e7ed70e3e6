namespace {

// Two products in a row, with any function between them, whose middle matrix is never stored:
//
//     result[i][e] = sum over j of weight(score(i, j, sum over d of query[i][d] * key[j][d])) * value[j][e]
//
// With SOFTMAX a weight is exp(score - top), where top is the row's greatest score. That is found on
// the way, and what has been summed is scaled whenever it rises. Otherwise it is the score itself.
template <bool SOFTMAX> struct gaia_running {
    real_t top, total;

    // Takes the greatest of some new scores, and returns the factor for the earlier sums.
    GAIA_DEVICE real_t rise(real_t greatest)
    {
        const real_t before = top;
        top = gaia_max(top, greatest);
        const real_t factor = before == top ? 1 : gaia_exp(before - top);
        total *= factor;
        return factor;
    }
    static GAIA_DEVICE real_t absent() { return SOFTMAX ? -INFINITY : 0; }
    // Where every score is -inf, the weights were taken as 0, but exp(score - top) is NaN.
    GAIA_DEVICE real_t ending(bool has_keys) const { return SOFTMAX && has_keys && top == -INFINITY ? NAN : 1; }
    GAIA_DEVICE real_t weigh(real_t score)
    {
        const real_t weight = SOFTMAX ? gaia_exp(gaia_subtract(score, top == -INFINITY ? 0 : top)) : score;
        total += weight;
        return weight;
    }
};

// KEYS keys and values in shared memory. D and E are at least their widths.
template <class T, int KEYS, int D, int E, int BLOCK, bool KEY_ALONG_SUM, bool VALUE_ALONG_SUM>
struct gaia_window {
    typedef T type;
    static constexpr int LENGTH = 16 / sizeof(T), COUNT = KEYS, DEPTH = D, WIDTH = E;
    typedef gaia_operand<T, KEYS, D / LENGTH, BLOCK, KEY_ALONG_SUM, 1> key_part;
    typedef gaia_operand<T, E, KEYS / LENGTH, BLOCK, VALUE_ALONG_SUM, 1> value_part;
    typename key_part::planes keys;
    typename value_part::planes values;

    template <class I, class K, class KPack, class V, class VPack>
    GAIA_DEVICE void move(I j, I end, I depth, I width, K read_key, KPack read_key_pack, V read_value,
                          VPack read_value_pack)
    {
        key_part key;
        value_part value;
        if (depth == D && j + KEYS <= end && width >= 2) {
            key.fetch(j, end, I(0), read_key_pack);
            value.fetch(I(0), width, j, read_value_pack);
        } else {
            key.fetch_edge(j, end, I(0), depth, read_key);
            value.fetch_edge(I(0), width, j, end, read_value);
        }
        __syncthreads();
        key.put(keys, j, end);
        value.put(values, I(0), width);
        __syncthreads();
    }
};

template <class T, class I, class Read, class ReadPack>
GAIA_DEVICE gaia_fragment<T> gaia_read_query(I i, I d, I depth, bool whole, Read read, ReadPack read_pack)
{
    gaia_fragment<T> fragment;
    if (whole) {
        (gaia_pack<T, 16 / sizeof(T)> &)fragment = read_pack(i, d);
        return fragment;
    }
#pragma unroll
    for (int at = 0; at < int(16 / sizeof(T)); at++) {
        const real_t value = gaia_convert<real_t>(read(i, gaia_min<I>(d + at, depth - 1))[0]);
        fragment[at] = gaia_convert<T>(d + at < depth ? value : 0);
    }
    return fragment;
}

template <class I, class Sums, class Write, class WritePack>
GAIA_DEVICE void gaia_write_four(I i, I e, I width, const Sums &sums, real_t factor, Write write, WritePack write_pack)
{
    const real_t values[] = {sums[0] * factor, sums[1] * factor, sums[2] * factor, sums[3] * factor};
    if (e + 4 <= width) {
        write_pack(i, e, values);
        return;
    }
#pragma unroll
    for (int at = 0; at < 3; at++)
        if (e + at < width)
            write(i, e + at, values + at);
}

// A thread for each query. With RAGGED, queries differ in how many keys they see, and a value that
// one does not see must not reach it, even if it is a NaN.
template <class Window, bool SOFTMAX, bool RAGGED> struct gaia_stream {
    static constexpr int LENGTH = Window::LENGTH, PLANES = Window::DEPTH / LENGTH, E = Window::WIDTH;
    gaia_fragment<real_t> query[PLANES];
    real_t sums[E];
    gaia_running<SOFTMAX> running;

    template <class I, class Read, class ReadPack>
    GAIA_DEVICE void start(I row, I rows, I depth, real_t floor, Read read, ReadPack read_pack)
    {
#pragma unroll
        for (int p = 0; p < PLANES; p++)
            query[p] = gaia_read_query<real_t, I>(gaia_min<I>(row + threadIdx.x, rows - 1), p * LENGTH, depth,
                                                  depth == Window::DEPTH, read, read_pack);
#pragma unroll
        for (int e = 0; e < E; e++)
            sums[e] = 0;
        running = {floor, 0};
    }

    template <class I, class Limit, class Score>
    GAIA_DEVICE void take(const Window &window, I row, I rows, I j, I end, Limit limit, Score score)
    {
        constexpr int CHUNK = PLANES + E / 4 > 8 ? 4 : 8;
        const I i = gaia_min<I>(row + threadIdx.x, rows - 1), mine = limit(i);
#pragma unroll 1
        for (int first = 0; first < Window::COUNT && j + first < end; first += CHUNK) {
            real_t weights[CHUNK], greatest = -INFINITY;
#pragma unroll
            for (int n = 0; n < CHUNK; n++) {
                real_t product = 0;
#pragma unroll
                for (int p = 0; p < PLANES; p++) {
                    const gaia_fragment<real_t> key = window.keys[p][first + n];
#pragma unroll
                    for (int d = 0; d < LENGTH; d++)
                        product += query[p][d] * key[d];
                }
                const real_t value = score(i, gaia_max<I>(gaia_min<I>(j + first + n, mine - 1), 0), product);
                weights[n] = j + first + n < mine ? value : running.absent();
                greatest = gaia_max(greatest, weights[n]);
            }
            const real_t factor = SOFTMAX ? running.rise(greatest) : 1;
#pragma unroll
            for (int n = 0; n < CHUNK; n++)
                weights[n] = running.weigh(weights[n]);
#pragma unroll
            for (int e = 0; e < E; e++) {
                sums[e] *= factor;
#pragma unroll
                for (int n = 0; n < CHUNK; n += LENGTH) {
                    const gaia_fragment<real_t> value = window.values[(first + n) / LENGTH][e];
#pragma unroll
                    for (int d = 0; d < LENGTH; d++)
                        sums[e] += weights[n + d] * (!RAGGED || j + first + n + d < mine ? value[d] : 0);
                }
            }
        }
    }

    template <class I, class Limit, class Write, class WritePack>
    GAIA_DEVICE void finish(I row, I rows, I width, real_t &total, Limit limit, Write write, WritePack write_pack)
    {
        if (row + (I)threadIdx.x >= rows)
            return;
        const real_t factor = running.ending(limit(row + threadIdx.x) > 0);
        total = running.total * factor;
#pragma unroll
        for (int e = 0; e < E; e += 4)
            gaia_write_four<I>(row + threadIdx.x, e, width, &sums[e], factor, write, write_pack);
    }
};

// A wave for each TILES x 16 queries. The scores leave the matrix unit laid out as the second product
// takes them, so they stay in registers.
template <class Window, bool SOFTMAX, bool RAGGED, int TILES> struct gaia_matrix_stream {
    typedef typename Window::type T;
    typedef gaia_matrix_unit<T> unit;
    static constexpr int LENGTH = Window::LENGTH, STEPS = Window::DEPTH / LENGTH / 4;
    static constexpr int PARTS = Window::WIDTH / 16, SCORES = Window::COUNT / 16, PAIR = LENGTH / 4;
#ifdef __HIP_DEVICE_COMPILE__
    static_assert(unit::exists, "this kernel was generated for a GPU with matrix units");
#endif
    gaia_fragment<T> query[TILES][STEPS];
    typename unit::sums sums[TILES][PARTS];
    gaia_running<SOFTMAX> running[TILES];

    static GAIA_DEVICE int quarter() { return threadIdx.x / 16 % 4; }
    static GAIA_DEVICE int offset(int t) { return (threadIdx.x / 64 * TILES + t) * 16 + threadIdx.x % 16; }
    // The key of row r in tile s. A thread's rows in PAIR tiles make up one fragment of the values.
    static GAIA_DEVICE int key(int s, int r) { return s / PAIR * 16 * PAIR + r / 4 * LENGTH + s % PAIR * 4 + r % 4; }

    template <class I, class Read, class ReadPack>
    GAIA_DEVICE void start(I row, I rows, I depth, real_t floor, Read read, ReadPack read_pack)
    {
#pragma unroll
        for (int t = 0; t < TILES; t++) {
#pragma unroll
            for (int p = 0; p < STEPS; p++)
                query[t][p] = gaia_read_query<T, I>(gaia_min<I>(row + offset(t), rows - 1), (4 * p + quarter()) * LENGTH,
                                                    depth, depth == Window::DEPTH, read, read_pack);
#pragma unroll
            for (int e = 0; e < PARTS; e++)
                sums[t][e] = typename unit::sums();
            running[t] = {floor, 0};
        }
    }

    // Takes what is not finite out of a fragment of values, and spoils the sums of those who see it.
    template <class I, class Limit>
    GAIA_DEVICE void isolate(gaia_fragment<T> &values, int e, I row, I rows, I j, Limit limit)
    {
        gaia_fragment<T> odd, seen;
        bool any = false;
#pragma unroll
        for (int n = 0; n < LENGTH; n++) {
            const bool finite = gaia_abs(gaia_convert<real_t>(values[n])) < INFINITY;
            odd[n] = gaia_convert<T>(finite ? 0.f : 1.f);
            values[n] = finite ? values[n] : gaia_convert<T>(0.f);
            any |= !finite;
        }
        if (!__any(any))
            return;
#pragma unroll
        for (int t = 0; t < TILES; t++) {
            typename unit::sums counts = {};
#pragma unroll
            for (int n = 0; n < LENGTH; n++)
                seen[n] = gaia_convert<T>(j + n < limit(gaia_min<I>(row + offset(t), rows - 1)) ? 1.f : 0.f);
            unit::multiply(odd, seen, counts);
#pragma unroll
            for (int n = 0; n < 4; n++)
                sums[t][e][n] = counts[n] > 0 ? NAN : sums[t][e][n];
        }
    }

    template <class I, class Limit, class Score>
    GAIA_DEVICE void take(const Window &window, I row, I rows, I j, I, Limit limit, Score score)
    {
        typename unit::sums products[TILES][SCORES] = {};
#pragma unroll
        for (int p = 0; p < STEPS; p++)
#pragma unroll
            for (int s = 0; s < SCORES; s++) {
                const gaia_fragment<T> keys = window.keys[4 * p + quarter()][key(s, threadIdx.x % 16)];
#pragma unroll
                for (int t = 0; t < TILES; t++)
                    unit::multiply(keys, query[t][p], products[t][s]);
            }
        gaia_fragment<T> weights[TILES][SCORES / PAIR];
#pragma unroll
        for (int t = 0; t < TILES; t++) {
            const I i = gaia_min<I>(row + offset(t), rows - 1), mine = limit(i);
            real_t scores[4 * SCORES], greatest = -INFINITY;
#pragma unroll
            for (int n = 0; n < 4 * SCORES; n++) {
                const I at = j + key(n / 4, 4 * quarter() + n % 4);
                const real_t value = score(i, gaia_max<I>(gaia_min<I>(at, mine - 1), 0), products[t][n / 4][n % 4]);
                scores[n] = at < mine ? value : running[t].absent();
                greatest = gaia_max(greatest, scores[n]);
            }
            if (SOFTMAX) {
                greatest = gaia_max(greatest, __shfl_xor(greatest, 16));
                const real_t factor = running[t].rise(gaia_max(greatest, __shfl_xor(greatest, 32)));
#pragma unroll
                for (int n = 0; n < 4 * PARTS; n++)
                    sums[t][n / 4][n % 4] *= factor;
            }
#pragma unroll
            for (int n = 0; n < 4 * SCORES; n++)
                weights[t][n / LENGTH][n % LENGTH] = gaia_convert<T>(running[t].weigh(scores[n]));
        }
#pragma unroll
        for (int s = 0; s < SCORES / PAIR; s++)
#pragma unroll
            for (int e = 0; e < PARTS; e++) {
                gaia_fragment<T> values = window.values[4 * s + quarter()][16 * e + threadIdx.x % 16];
                if (RAGGED && j + Window::COUNT > limit(row))
                    isolate<I>(values, e, row, rows, j + (4 * s + quarter()) * LENGTH, limit);
#pragma unroll
                for (int t = 0; t < TILES; t++)
                    unit::multiply(values, weights[t][s], sums[t][e]);
            }
    }

    template <class I, class Limit, class Write, class WritePack>
    GAIA_DEVICE void finish(I row, I rows, I width, real_t &total, Limit limit, Write write, WritePack write_pack)
    {
#pragma unroll
        for (int t = 0; t < TILES; t++) {
            total = running[t].total + __shfl_xor(running[t].total, 16);
            const real_t factor = running[t].ending(limit(row + offset(t)) > 0);
            total = (total + __shfl_xor(total, 32)) * factor;
#pragma unroll
            for (int e = 0; e < PARTS; e++)
                if (row + offset(t) < rows)
                    gaia_write_four<I>(row + offset(t), 16 * e + 4 * quarter(), width, sums[t][e], factor, write, write_pack);
        }
    }
};

} // namespace
