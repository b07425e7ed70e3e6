namespace {

// A product of matrices. A workgroup has WAVES_M x WAVES_N groups of 64 threads, each of which
// keeps TILES_M x TILES_N tiles of 16 x 16 sums in registers. While it multiplies one slice of the
// operands from shared memory, the loads of the next are in flight.
template <class T, int WAVES_M, int WAVES_N, int TILES_M, int TILES_N, int STEPS, bool LEFT_ALONG_SUM,
          bool RIGHT_ALONG_SUM>
struct gaia_product {
    static constexpr int ROWS = WAVES_M * TILES_M * 16, COLUMNS = WAVES_N * TILES_N * 16;
    static constexpr int BLOCK = WAVES_M * WAVES_N * 64, PLANES = 4 * STEPS;
    static constexpr int LENGTH = 16 / sizeof(T), DEPTH = PLANES * LENGTH;
    typedef gaia_matrix_unit<T> unit;
    typedef gaia_operand<T, ROWS, PLANES, BLOCK, LEFT_ALONG_SUM, 1> left_part;
    typedef gaia_operand<T, COLUMNS, PLANES, BLOCK, RIGHT_ALONG_SUM, TILES_N> right_part;

    typename unit::sums sums[TILES_M][TILES_N];

    static GAIA_DEVICE int top() { return threadIdx.x / 64 / WAVES_N * (TILES_M * 16); }
    static GAIA_DEVICE int side() { return threadIdx.x / 64 % WAVES_N * (TILES_N * 16); }
    // Of each tile, this thread holds the four rows from 4 * quarter(), in the column slot().
    static GAIA_DEVICE int quarter() { return threadIdx.x / (gaia_warp_unit<T>::exists ? 1 : 16) % 4; }
    static GAIA_DEVICE int slot() { return threadIdx.x / (gaia_warp_unit<T>::exists ? 4 : 1) % 16; }

    // To save registers, newer compilers sink the next slice's loads below the products that hide them.
    static GAIA_DEVICE void keep_order()
    {
#if defined(__AMDGCN__) && __clang_major__ >= 19
        if (sizeof(T) == 2 && unit::exists && !gaia_wave_unit<T>::exists)
            __builtin_amdgcn_sched_barrier(0);
#endif
    }

    struct in_groups {};
    struct in_waves {};
    struct in_warps {};

    // The unit's `a` is this warp's eight columns of two tiles, and its `b` half the rows of one.
    GAIA_DEVICE void multiply(const typename left_part::planes &left,
                              const typename right_part::planes &right, in_warps)
    {
        typedef typename gaia_warp_unit<T>::words words;
        const int row = top() + slot() % 8 / 2 * 4 + slot() % 2;
#pragma unroll
        for (int plane = 0; plane < PLANES; plane += 4) {
            words a[TILES_M * 2];
#pragma unroll
            for (int i = 0; i < TILES_M * 2; i++)
                a[i] = (const words &)left[plane + quarter()][row + i / 2 * 16 + i % 2 * 2];
#pragma unroll
            for (int n = 0; n < TILES_N; n += 2) {
                const words *b = (const words *)&right[plane + quarter()][side() + n * 16 + slot()];
                const words low = b[0], high = b[TILES_N > 1 ? 16 : 0];
                float spare[2] = {};
#pragma unroll
                for (int step = 0; step < 2; step++)
#pragma unroll
                    for (int i = 0; i < TILES_M * 2; i++)
                        gaia_warp_unit<T>::multiply(low, high, a[i], 2 * step, &sums[i / 2][n][i % 2 * 2],
                                                    TILES_N > 1 ? &sums[i / 2][n + 1][i % 2 * 2] : spare);
            }
        }
    }

    // Each wave of 32 takes its eight rows of two tiles at once, so the sums lie as they do below.
    GAIA_DEVICE void multiply(const typename left_part::planes &left,
                              const typename right_part::planes &right, in_waves)
    {
        typedef gaia_wave_unit<T> wave;
        const int c = threadIdx.x % 16, first = wave::first(threadIdx.x / 16 % 2);
        const int row = top() + threadIdx.x / 32 % 2 * 8 + wave::half(c) * 4 + wave::place(c) % 4;
#pragma unroll
        for (int plane = 0; plane < PLANES; plane += 2) {
            gaia_fragment<T> a[wave::GIVEN], b[TILES_N][wave::GIVEN];
#pragma unroll
            for (int i = 0; i < TILES_N * wave::GIVEN; i++)
                b[i % TILES_N][i / TILES_N] = right[plane + first + i / TILES_N][side() + i % TILES_N * 16 + c];
#pragma unroll
            for (int m = 0; m < TILES_M; m += 2) {
                const int next = m + 1 < TILES_M ? m + 1 : m;
#pragma unroll
                for (int i = 0; i < wave::GIVEN; i++)
                    a[i] = left[plane + first + i][row + (wave::place(c) < 4 ? m : next) * 16];
#pragma unroll
                for (int n = 0; n < TILES_N; n++) {
                    typename wave::sums both;
#pragma unroll
                    for (int i = 0; i < 8; i++)
                        both[i] = sums[i < 4 ? m : next][n][i % 4];
                    both = wave::multiply(a, b[n], both);
#pragma unroll
                    for (int i = 0; i < 8; i++)
                        sums[i < 4 ? m : next][n][i % 4] = both[i];
                }
            }
        }
    }

    GAIA_DEVICE void multiply(const typename left_part::planes &left,
                              const typename right_part::planes &right, in_groups)
    {
        const int g = quarter(), c = slot();
        constexpr int UNROLLED = unit::exists ? STEPS : 1;
#pragma unroll UNROLLED
        for (int plane = 0; plane < PLANES; plane += unit::exists ? 4 : 1) {
            gaia_fragment<T> b[TILES_N];
#pragma unroll
            for (int n = 0; n < TILES_N; n++)
                b[n] = right[plane + (unit::exists ? g : 0)][side() + n * 16 + c];
#pragma unroll
            for (int m = 0; m < TILES_M; m++) {
                if (unit::exists) {
                    const gaia_fragment<T> a = left[plane + g][top() + m * 16 + unit::row(c)];
#pragma unroll
                    for (int n = 0; n < TILES_N; n++)
                        unit::multiply(a, b[n], sums[m][n]);
                    continue;
                }
#pragma unroll
                for (int i = 0; i < 4; i++) {
                    const gaia_fragment<T> a = left[plane][top() + m * 16 + 4 * g + i];
#pragma unroll
                    for (int k = 0; k < LENGTH; k++)
#pragma unroll
                        for (int n = 0; n < TILES_N; n++)
                            sums[m][n][i] += gaia_convert<real_t>(a[k]) * gaia_convert<real_t>(b[n][k]);
                }
            }
        }
    }

    template <class I, class A, class APack, class B, class BPack>
    GAIA_DEVICE void accumulate(I row, I column, I rows, I columns, I k, I end, A read_left,
                                APack read_left_pack, B read_right, BPack read_right_pack)
    {
        __shared__ typename left_part::planes left;
        __shared__ typename right_part::planes right;
        const typename std::conditional<
            gaia_warp_unit<T>::exists, in_warps,
            typename std::conditional<gaia_wave_unit<T>::exists, in_waves, in_groups>::type>::type way = {};
        left_part a;
        right_part b;
#pragma unroll
        for (int i = 0; i < TILES_M * TILES_N; i++)
            sums[i / TILES_N][i % TILES_N] = typename unit::sums();
        if (end <= k)
            return;

        // Rows that are a large power of two apart share a channel of L2, so neighbouring
        // workgroups start at different slices and wrap round.
        const bool packs = rows >= left_part::HEIGHT && columns >= right_part::HEIGHT;
        const I odd = (end - k) % DEPTH, whole = k + odd;
        const I skew = (row / ROWS % 8 + column / COLUMNS % 4 * 8) * (STEPS > 1 ? 1 : 2) * DEPTH;
        I at = whole + (skew < end - whole ? skew : 0);
        const auto fetch = [&] {
            a.fetch(row, rows, at, read_left_pack);
            b.fetch(column, columns, at, read_right_pack);
            at = at + DEPTH < end ? at + DEPTH : whole;
        };

        // What does not fill a slice goes first, so that the loop has no edge to look out for.
        for (;;) {
            const I next = k < whole ? whole : k + DEPTH;
            if (k < whole || !packs) {
                a.fetch_edge(row, rows, k, next, read_left);
                b.fetch_edge(column, columns, k, next, read_right);
            } else {
                fetch();
            }
            a.put(left, row, rows);
            b.put(right, column, columns);
            __syncthreads();
            for (k = next; packs && k < end; k += DEPTH) {
                fetch();
                keep_order();
                multiply(left, right, way);
                keep_order();
                __syncthreads();
                a.put(left, row, rows);
                b.put(right, column, columns);
                __syncthreads();
            }
            multiply(left, right, way);
            if (k >= end)
                return;
            __syncthreads();
        }
    }

    // If one of this thread's sums is NaN, computes all of them term by term, and writes those.
    template <class I, class Exact, class Write>
    GAIA_DEVICE bool redo_nans(I row, I column, I rows, I columns, Exact exact, Write write)
    {
        real_t all = 0;
#pragma unroll
        for (int i = 0; i < TILES_M * TILES_N * 4; i++)
            all += sums[i / 4 / TILES_N][i / 4 % TILES_N][i % 4];
        if (all == all)
            return false;
        row += top() + quarter() * 4;
        column += side() + slot() * TILES_N;
#pragma unroll 1
        for (int at = 0; at < TILES_M * 4 * TILES_N; at++) {
            const I r = row + at / TILES_N / 4 * 16 + at / TILES_N % 4, c = column + at % TILES_N;
            if (r < rows && c < columns) {
                const real_t value = exact(r, c)[0];
                write(r, c, &value);
            }
        }
        return true;
    }

    template <class I, class Write, class WritePack>
    GAIA_DEVICE void finish(I row, I column, I rows, I columns, Write write, WritePack write_pack)
    {
        row += top() + quarter() * 4;
        column += side() + slot() * TILES_N;
        if (column + TILES_N <= columns) {
#pragma unroll
            for (int i = 0; i < TILES_M * 4; i++) {
                real_t values[TILES_N];
#pragma unroll
                for (int n = 0; n < TILES_N; n++)
                    values[n] = sums[i / 4][n][i % 4];
                if (row + i / 4 * 16 + i % 4 < rows)
                    write_pack(row + i / 4 * 16 + i % 4, column, values);
            }
            return;
        }
#pragma unroll 1
        for (int at = 0; TILES_N > 1 && column + at < columns; at++)
#pragma unroll
            for (int i = 0; i < TILES_M * 4; i++) {
                real_t value = sums[i / 4][0][i % 4];
#pragma unroll
                for (int n = 1; n < TILES_N - 1; n++)
                    value = at == n ? sums[i / 4][n][i % 4] : value;
                if (row + i / 4 * 16 + i % 4 < rows)
                    write(row + i / 4 * 16 + i % 4, column + at, &value);
            }
    }
};

// Tiles are visited in bands of a few rows, so that those which run together share operands in L2.
template <int BAND, class I> GAIA_DEVICE void gaia_find_tile(I tile, I down, I across, I &row, I &column)
{
    const I first = tile / (BAND * across) * BAND, height = gaia_min<I>(BAND, down - first);
    row = first + (tile - first * across) % height;
    column = (tile - first * across) / height;
}

} // namespace
