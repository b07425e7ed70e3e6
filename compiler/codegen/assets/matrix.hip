#if defined(__gfx90a__) || defined(__gfx940__) || defined(__gfx941__) || defined(__gfx942__) || \
    defined(__gfx950__)
#define GAIA_MFMA 2
#elif defined(__gfx908__)
#define GAIA_MFMA 1
#elif defined(__GFX12__) && __has_builtin(__builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12)
#define GAIA_WMMA 12
#elif defined(__GFX11__) && __has_builtin(__builtin_amdgcn_wmma_f32_16x16x16_f16_w32)
#define GAIA_WMMA 11
#elif __CUDA_ARCH__ >= 800 || defined(GAIA_CUDA_ON_HIP)
#define GAIA_MMA
#endif

namespace {

// Sixteen bytes of one row of an operand, along the axis that is summed.
template <class T> using gaia_fragment = gaia_aligned_pack<T, 16 / sizeof(T)>;

// Sixty-four threads multiply tiles of 16 rows. Thread 16g + c gives fragment g of row row(c) of
// `a` and of row c of `b`, and holds the sums for rows 4g to 4g + 3 of `a` and row c of `b`.
template <class T> struct gaia_matrix_unit {
    static constexpr bool exists = false;
    typedef gaia_pack<real_t, 4> sums;
    static GAIA_DEVICE int row(int c) { return c; }
    static GAIA_DEVICE void multiply(const gaia_fragment<T> &, const gaia_fragment<T> &, sums &) {}
};

#ifdef GAIA_MFMA
template <class Sum> struct gaia_mfma {
    static constexpr bool exists = sizeof(Sum) == sizeof(real_t);
    typedef Sum sums __attribute__((ext_vector_type(4)));
    static GAIA_DEVICE int row(int c) { return sizeof(Sum) == 8 ? c % 4 * 4 + c / 4 : c; }
};

#define GAIA_MATRIX_UNIT(T, Sum, Part, instruction)                                              \
    template <> struct gaia_matrix_unit<T> : gaia_mfma<Sum> {                                    \
        static GAIA_DEVICE void multiply(const gaia_fragment<T> &a, const gaia_fragment<T> &b,   \
                                         sums &total)                                            \
        {                                                                                        \
            Part left[16 / sizeof(Part)], right[16 / sizeof(Part)];                              \
            __builtin_memcpy(left, &a, 16);                                                      \
            __builtin_memcpy(right, &b, 16);                                                     \
            _Pragma("unroll") for (int i = 0; i < int(16 / sizeof(Part)); i++)                   \
                total = __builtin_amdgcn_mfma_##instruction(left[i], right[i], total, 0, 0, 0);  \
        }                                                                                        \
    };

typedef _Float16 gaia_halves __attribute__((ext_vector_type(4)));
typedef short gaia_shorts __attribute__((ext_vector_type(4)));
GAIA_MATRIX_UNIT(float, float, float, f32_16x16x4f32)
#ifdef __gfx950__
typedef _Float16 gaia_eight_halves __attribute__((ext_vector_type(8)));
typedef __bf16 gaia_eight_bfloats __attribute__((ext_vector_type(8)));
GAIA_MATRIX_UNIT(__half, float, gaia_eight_halves, f32_16x16x32_f16)
GAIA_MATRIX_UNIT(gaia_bfloat16, float, gaia_eight_bfloats, f32_16x16x32_bf16)
#else
GAIA_MATRIX_UNIT(__half, float, gaia_halves, f32_16x16x16f16)
#if GAIA_MFMA > 1
GAIA_MATRIX_UNIT(gaia_bfloat16, float, gaia_shorts, f32_16x16x16bf16_1k)
#endif
#endif
#if GAIA_MFMA > 1
GAIA_MATRIX_UNIT(double, double, double, f64_16x16x4f64)
#endif
#endif

// RDNA's unit serves a wave of 32, and sums over two fragments. Thread 16h + c gives GIVEN of them,
// from fragment first(h) on, of row c of `a` and of `b`. It holds eight sums for row c of `b`: row r
// of `a` goes to sum place(r) of the threads in half half(r).
template <class T> struct gaia_wave_unit {
    static constexpr bool exists = false;
};

#ifdef GAIA_WMMA
struct gaia_wmma {
    static constexpr bool exists = sizeof(real_t) == 4;
    static constexpr int GIVEN = GAIA_WMMA == 11 ? 2 : 1;
    typedef float sums __attribute__((ext_vector_type(8)));
    static GAIA_DEVICE int first(int h) { return GAIA_WMMA == 11 ? 0 : h; }
    static GAIA_DEVICE int half(int r) { return GAIA_WMMA == 11 ? r % 2 : r / 8; }
    static GAIA_DEVICE int place(int r) { return GAIA_WMMA == 11 ? r / 2 : r % 8; }
};

#define GAIA_WAVE_UNIT(T, Element, instruction)                                                   \
    template <> struct gaia_wave_unit<T> : gaia_wmma {                                            \
        static GAIA_DEVICE sums multiply(const gaia_fragment<T> *a, const gaia_fragment<T> *b,    \
                                         sums total)                                              \
        {                                                                                         \
            typedef Element operand __attribute__((ext_vector_type(8 * GIVEN)));                  \
            operand left, right;                                                                  \
            __builtin_memcpy(&left, a, sizeof left);                                              \
            __builtin_memcpy(&right, b, sizeof right);                                            \
            return __builtin_amdgcn_wmma_f32_16x16x16_##instruction(left, right, total);          \
        }                                                                                         \
    };

#if GAIA_WMMA == 11
GAIA_WAVE_UNIT(__half, _Float16, f16_w32)
GAIA_WAVE_UNIT(gaia_bfloat16, short, bf16_w32)
#else
GAIA_WAVE_UNIT(__half, _Float16, f16_w32_gfx12)
GAIA_WAVE_UNIT(gaia_bfloat16, short, bf16_w32_gfx12)
#endif
#endif

// NVIDIA's unit serves a warp. Thread 4r + t gives fragment t of rows r and r + 8 of `a`, and of row r
// of `b`; a step sums over their words i and i + 1. It holds the sums for those two rows of `a`, each
// with rows 2t and 2t + 1 of `b`.
template <class T> struct gaia_warp_unit {
    static constexpr bool exists = false;
};

#ifdef GAIA_MMA
#ifdef __NVCC__
#define GAIA_WARP_STEP(T, type)                                                                   \
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." #type "." #type ".f32 "                 \
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                         \
        : "+f"(low[0]), "+f"(low[1]), "+f"(high[0]), "+f"(high[1])                                \
        : "r"(a0[i]), "r"(a8[i]), "r"(a0[i + 1]), "r"(a8[i + 1]), "r"(b[i]), "r"(b[i + 1]));
#else
// The same by shuffles, for the simulator.
#define GAIA_WARP_STEP(T, type)                                                                   \
    _Pragma("unroll 1") for (int t = 0; t < 4; t++)                                               \
        for (int at = 0; at < 4; at++) {                                                          \
            const auto from = [=](words given, int row) {                                         \
                return gaia_bits<gaia_pack<T, 2>>(__shfl(given[i + at / 2], 4 * row + t, 32));    \
            };                                                                                    \
            const auto x = from(a0, threadIdx.x / 4 % 8), y = from(a8, threadIdx.x / 4 % 8),      \
                       z = from(b, threadIdx.x % 4 * 2 + at % 2);                                 \
            for (int k = 0; k < 2; k++) {                                                         \
                low[at % 2] += gaia_convert<float>(x[k]) * gaia_convert<float>(z[k]);             \
                high[at % 2] += gaia_convert<float>(y[k]) * gaia_convert<float>(z[k]);            \
            }                                                                                     \
        }
#endif

#define GAIA_WARP_UNIT(T, type)                                                                   \
    template <> struct gaia_warp_unit<T> {                                                        \
        static constexpr bool exists = sizeof(real_t) == 4;                                       \
        typedef gaia_aligned_pack<unsigned, 4> words;                                             \
        static GAIA_DEVICE void multiply(words a0, words a8, words b, int i, float *low, float *high) \
        {                                                                                         \
            GAIA_WARP_STEP(T, type)                                                               \
        }                                                                                         \
    };
GAIA_WARP_UNIT(__half, f16)
GAIA_WARP_UNIT(gaia_bfloat16, bf16)
#endif

// Where a pack starts in memory.
template <class T, int N> struct gaia_place {
    const T *start;
};

// Part of an operand, on its way from memory to the shared array `planes`, which has a plane for
// each fragment along the summed axis. Row r stands at place(r).
template <class T, int ROWS, int PLANES, int BLOCK, bool ALONG_SUM, int WEAVE> struct gaia_operand {
    static constexpr int LENGTH = 16 / sizeof(T), HEIGHT = ALONG_SUM ? 1 : 2;
    static constexpr int UNITS = ROWS / HEIGHT * PLANES, ROUNDS = (UNITS + BLOCK - 1) / BLOCK;
    typedef gaia_fragment<T> planes[PLANES][ROWS + 2];
    static constexpr int WIDTH = ALONG_SUM ? LENGTH : 2, PACKS = ALONG_SUM ? 1 : LENGTH;
    typedef typename gaia_memory<T, WIDTH>::words words;
#ifdef __NVCC__
    // nvcc would unpack halves at once, and so wait for the loads.
    typedef words held;
#else
    typedef gaia_pack<T, WIDTH> held;
#endif
    held packs[ROUNDS * PACKS];

    // Weaving gives each thread WEAVE neighbouring rows, one from each of its tiles.
    static GAIA_DEVICE int place(int r)
    {
        return r / (16 * WEAVE) * (16 * WEAVE) + r % WEAVE * 16 + r / WEAVE % 16;
    }
    static GAIA_DEVICE unsigned unit(int round) { return (threadIdx.x + round * BLOCK) % UNITS; }
    static GAIA_DEVICE int row(int round)
    {
        return ALONG_SUM ? unit(round) / PLANES : unit(round) % (ROWS / 2) * 2;
    }
    static GAIA_DEVICE int plane(int round)
    {
        return ALONG_SUM ? unit(round) % PLANES : unit(round) / (ROWS / 2);
    }

    // Needs all of the part to lie inside the summed range, and HEIGHT rows to exist.
    template <class I, class Read> GAIA_DEVICE void fetch(I first, I rows, I k, Read read_pack)
    {
        decltype(read_pack(k, k)) found[ROUNDS * PACKS];
#pragma unroll
        for (int i = 0; i < ROUNDS * PACKS; i++)
            found[i] = read_pack(gaia_min<I>(first + row(i / PACKS), rows - HEIGHT),
                                 k + plane(i / PACKS) * LENGTH + i % PACKS);
        take(found);
    }

    GAIA_DEVICE void take(const gaia_pack<T, WIDTH> *found)
    {
#pragma unroll
        for (int i = 0; i < ROUNDS * PACKS; i++)
            packs[i] = gaia_bits<held>(found[i]);
    }

    // One test of alignment serves all the loads.
    GAIA_DEVICE void take(const gaia_place<T, WIDTH> *found)
    {
        uintptr_t all = 0;
#pragma unroll
        for (int i = 0; i < ROUNDS * PACKS; i++)
            all |= (uintptr_t)found[i].start;
        if (gaia_memory<T, WIDTH>::fits((const T *)all)) {
#pragma unroll
            for (int i = 0; i < ROUNDS * PACKS; i++)
                packs[i] = gaia_bits<held, words>(*(const words *)found[i].start);
        } else {
#pragma unroll
            for (int i = 0; i < ROUNDS * PACKS; i++)
                packs[i] = gaia_bits<held>(gaia_memory<T, WIDTH, false>::load(found[i].start));
        }
    }

    template <class I, class Read> GAIA_DEVICE void fetch_edge(I first, I rows, I k, I end, Read read)
    {
        gaia_pack<T, WIDTH> found[ROUNDS * PACKS];
#pragma unroll
        for (int round = 0; round < ROUNDS; round++)
#pragma unroll
            for (int i = 0; i < LENGTH; i++)
#pragma unroll
                for (int r = 0; r < HEIGHT; r++) {
                    const I at = k + plane(round) * LENGTH + i;
                    const T value = read(gaia_min<I>(first + row(round) + r, rows - 1),
                                         gaia_min<I>(at, end - 1))[0];
                    found[round * PACKS + i % PACKS][ALONG_SUM ? i : r] =
                        gaia_convert<T>(at < end ? gaia_convert<real_t>(value) : 0);
                }
        take(found);
    }

    GAIA_DEVICE T element(int round, int r, int i) const
    {
        return gaia_bits<gaia_pack<T, WIDTH>>(packs[round * PACKS + i % PACKS])[ALONG_SUM ? i : r];
    }

    // A pair that fetch() moved back inside the rows has the last row as its second.
    template <class I> GAIA_DEVICE void put(planes &to, I first, I rows)
    {
#pragma unroll
        for (int round = 0; round < ROUNDS; round++) {
            if (UNITS % BLOCK && threadIdx.x + round * BLOCK >= UNITS)
                break;
            const bool moved = !ALONG_SUM && first + row(round) == rows - 1;
#pragma unroll
            for (int r = 0; r < HEIGHT; r++) {
                gaia_fragment<T> fragment;
#pragma unroll
                for (int i = 0; i < LENGTH; i++)
                    fragment[i] = element(round, r, i);
                to[plane(round)][place(row(round) + (r ^ moved))] = fragment;
            }
        }
    }
};

} // namespace
