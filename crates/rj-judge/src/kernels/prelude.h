// What the random kernels are made of. Every function gives the same bits on the host and on the GPU.

using u8 = unsigned char;   using i8 = signed char;
using u16 = unsigned short; using i16 = short;
using u32 = unsigned;       using i32 = int;
using u64 = unsigned long;  using i64 = long;
using f16 = _Float16;       using bf16 = __bf16;
using f32 = float;          using f64 = double;
template <class T, int N> using Vector = T __attribute__((ext_vector_type(N)));
using u8x4 = Vector<u8, 4>;   using u16x2 = Vector<u16, 2>;   using i16x2 = Vector<i16, 2>;
using f16x2 = Vector<f16, 2>; using bf16x2 = Vector<bf16, 2>; using f32x2 = Vector<f32, 2>;

#define INLINE static inline __attribute__((always_inline))
#define CALLED static __attribute__((noinline))

constexpr u32 THREADS = GROUP * GROUPS;

struct Memory {
    // Alternate phases write one of these, each thread its own cells, and read any cell of the other.
    alignas(16) u64 cells[2][GROUP * 2];
    // A row for each kind of atomic, so that the order in which threads update it does not matter.
    u64 totals[10][4];
};

struct Thread {
    const u64* __restrict inputs;
    u64* __restrict outputs;
    Memory* lds;
    Memory* global;
    u32 group, local, id;
};

template <class T> INLINE T tidy(T a) { return a; }
// Hosts and GPUs differ in the NaNs that they make, so there is only one.
INLINE f16 tidy(f16 a) { return a != a ? (f16)__builtin_nanf("") : a; }
INLINE bf16 tidy(bf16 a) { return a != a ? (bf16)__builtin_nanf("") : a; }
INLINE f32 tidy(f32 a) { return a != a ? __builtin_nanf("") : a; }
INLINE f64 tidy(f64 a) { return a != a ? __builtin_nan("") : a; }
INLINE f16x2 tidy(f16x2 a) { return {tidy(a.x), tidy(a.y)}; }
INLINE bf16x2 tidy(bf16x2 a) { return {tidy(a.x), tidy(a.y)}; }
INLINE f32x2 tidy(f32x2 a) { return {tidy(a.x), tidy(a.y)}; }

template <class T> INLINE u64 bits(T a) {
    if constexpr (sizeof(T) == 1) return __builtin_bit_cast(u8, a);
    else if constexpr (sizeof(T) == 2) return __builtin_bit_cast(u16, tidy(a));
    else if constexpr (sizeof(T) == 4) return __builtin_bit_cast(u32, tidy(a));
    else return __builtin_bit_cast(u64, tidy(a));
}

template <class T> using Aliased __attribute__((may_alias)) = T;
template <class T> INLINE T& at(const void* base, u32 index) { return ((Aliased<T>*)base)[index]; }

// The inputs have no signalling NaNs.
#define INPUT(T, row, column, part) at<T>(t.inputs + (row) * THREADS + (column), part)
#define KEEP(slot, value) t.outputs[(slot) * THREADS + t.id] = bits(value)

template <class T> INLINE T min(T a, T b) { return __builtin_elementwise_min(a, b); }
template <class T> INLINE T max(T a, T b) { return __builtin_elementwise_max(a, b); }
// Adding zero hides the sign of a zero, which these leave open.
template <class T> INLINE T fmin(T a, T b) { return __builtin_elementwise_minnum(a, b) + (T)0; }
template <class T> INLINE T fmax(T a, T b) { return __builtin_elementwise_maxnum(a, b) + (T)0; }
template <class T> INLINE T add_sat(T a, T b) { return __builtin_elementwise_add_sat(a, b); }
template <class T> INLINE T sub_sat(T a, T b) { return __builtin_elementwise_sub_sat(a, b); }
template <class T> INLINE T divisor(T a) { return a == 0 || a == (T)-1 ? 3 : a; }
template <class T> INLINE T distance(T a, T b) { return a > b ? a - b : b - a; }
template <class T, class F> INLINE T truncate(F a) {
    constexpr bool is_signed = (T)-1 < 0;
    constexpr f64 limit = (f64)(1ul << (8 * sizeof(T) - 1)) * (is_signed ? 1 : 2);
    return (f64)a > (is_signed ? -limit : -1) && (f64)a < limit ? (T)a : 7;
}

template <class T> CALLED T choose(T a, T b, bool first) { return first ? a : b; }
CALLED u32 stir(u32 a, u32 depth) { return depth == 0 ? a : stir(a * 2654435761u + 1, depth - 1) ^ (a >> 3); }
CALLED u32 spill(u32 a, u32 index) {
    u32 table[9];
    for (u32 i = 0; i < 9; i++) table[i] = a >> i;
    return table[index % 9];
}

template <class T> INLINE u64 quotients(const Thread& t, u32 dividends, u32 divisors) {
    u64 hash = 0;
#pragma nounroll
    for (u32 i = 0; i < THREADS; i++)
        hash = hash * 31 + bits<T>(INPUT(T, dividends, t.id, 0) / INPUT(T, divisors, i, 0));
    return hash;
}

#define ATOMIC(operation, place, value) \
    __scoped_atomic_##operation(&(place), value, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)
template <class T> INLINE T compare_swap(T& place, T expected, T value) {
    __scoped_atomic_compare_exchange_n(&place, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                       __MEMORY_SCOPE_DEVICE);
    return expected;
}

template <u32 phase> INLINE void run(const Thread t);

INLINE void clear(const Thread& t, Memory* memory) {
    for (u32 i = t.local; i < sizeof(Memory) / 8; i += GROUP) at<u64>(memory, i) = 0;
}

// The lanes of a wave exchange inputs, which the host can simply look up.
#define LANE_INPUT(row, lane) INPUT(u32, row, t.id / WAVE * WAVE + (lane), 0)
#define OWN_INPUT(row) INPUT(u32, row, t.id, 0)

#ifdef __AMDGPU__

INLINE u32 shuffle(const Thread& t, u32 row, u32 lane) {
    return __builtin_amdgcn_ds_bpermute(4 * (t.id & 32 | lane & 31), OWN_INPUT(row));
}
INLINE u32 broadcast(const Thread& t, u32 row, u32 lane) {
    return __builtin_amdgcn_readlane(OWN_INPUT(row), lane % WAVE);
}
INLINE u64 ballot(const Thread& t, u32 row) {
#if WAVE == 32
    return __builtin_amdgcn_ballot_w32(OWN_INPUT(row) & 4);
#else
    return __builtin_amdgcn_ballot_w64(OWN_INPUT(row) & 4);
#endif
}
template <u32 by, u32 banks> INLINE u32 shift_row(const Thread& t, u32 row, u32 old) {
    return __builtin_amdgcn_update_dpp(old, OWN_INPUT(row), 0x110 + by, 15, banks, false);
}
template <u32 mask> INLINE u32 butterfly(const Thread& t, u32 row) {
    return __builtin_amdgcn_ds_swizzle(OWN_INPUT(row), mask << 10 | 31);
}

template <u32 phase> INLINE void run_from(const Thread& t) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent");
    run<phase>(t);
    if constexpr (phase + 1 < PHASES) run_from<phase + 1>(t);
}

#define ENTRY                                                                                          \
    extern "C" __attribute__((amdgpu_kernel)) void kernel(const u64* __restrict inputs,                \
                                                          u64* __restrict outputs, Memory* global) {   \
        [[clang::loader_uninitialized]] static __attribute__((address_space(3))) Memory lds;           \
        u32 group = __builtin_amdgcn_workgroup_id_x(), local = __builtin_amdgcn_workitem_id_x();       \
        Thread t{inputs, outputs, (Memory*)&lds, global + group, group, local, group * GROUP + local}; \
        clear(t, t.lds);                                                                               \
        run_from<0>(t);                                                                                \
    }

#else

INLINE u32 shuffle(const Thread& t, u32 row, u32 lane) { return LANE_INPUT(row, t.id % WAVE & 32 | lane & 31); }
INLINE u32 broadcast(const Thread& t, u32 row, u32 lane) { return LANE_INPUT(row, lane % WAVE); }
INLINE u64 ballot(const Thread& t, u32 row) {
    u64 mask = 0;
    for (u32 lane = 0; lane < WAVE; lane++) mask |= (u64)(LANE_INPUT(row, lane) >> 2 & 1) << lane;
    return mask;
}
template <u32 by, u32 banks> INLINE u32 shift_row(const Thread& t, u32 row, u32 old) {
    return t.id % 16 >= by && banks >> t.id / 4 % 4 & 1 ? LANE_INPUT(row, t.id % WAVE - by) : old;
}
template <u32 mask> INLINE u32 butterfly(const Thread& t, u32 row) { return LANE_INPUT(row, t.id % WAVE ^ mask); }

// Older C++ runtimes lack the conversions to bf16.
extern "C" bf16 __truncsfbf2(f32 a) {
    u32 word = __builtin_bit_cast(u32, a);
    return __builtin_bit_cast(bf16, (u16)(a != a ? 0x7fc0 : (word + 0x7fff + (word >> 16 & 1)) >> 16));
}

extern "C" long read(int, void*, u64);
extern "C" long write(int, const void*, u64);

template <u32 phase> INLINE void run_from(const u64* inputs, u64* outputs, Memory* memory, u32 group) {
    for (u32 local = 0; local < GROUP; local++)
        run<phase>({inputs, outputs, memory, memory + 1, group, local, group * GROUP + local});
    if constexpr (phase + 1 < PHASES) run_from<phase + 1>(inputs, outputs, memory, group);
}

// Reads the inputs from a file on standard input, and writes the outputs.
#define ENTRY                                                                                       \
    int main() {                                                                                    \
        alignas(16) static u64 inputs[ROWS * THREADS], outputs[SLOTS * THREADS];                    \
        static Memory memory[GROUPS][2];                                                            \
        if (read(0, inputs, sizeof inputs) != sizeof inputs) return 1;                              \
        for (u32 group = 0; group < GROUPS; group++) run_from<0>(inputs, outputs, memory[group], group); \
        return write(1, outputs, sizeof outputs) != sizeof outputs;                                 \
    }

#endif
