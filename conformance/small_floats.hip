// Judges FP8, FP6 and FP4 conversions by HIP's headers, which use the instructions on the device and
// plain C++ on the host.
#pragma clang diagnostic ignored "-Wpsabi"
#include <hip/hip_ext_ocp.h>
#include <hip/hip_fp8.h>

#include <cmath>

#include "cases.h"

// The host's conversion to __bf16, which older versions of libgcc lack. Returning that type would call it.
extern "C" __attribute__((weak)) _Float16 __truncsfbf2(float value) {
  const uint32_t bits = __builtin_bit_cast(uint32_t, value);
  const uint16_t rounded = value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  return __builtin_bit_cast(_Float16, rounded);
}

// One conversion's arguments and result. The largest take 32 floats.
struct alignas(128) Call {
  uint8_t input[128], output[128];
  unsigned seed;
  __amd_scale_t scale;
};

template <class T>
__host__ __device__ T get(const uint8_t* bytes, int index = 0) {
  T value;
  __builtin_memcpy(&value, bytes + index * sizeof value, sizeof value);
  return value;
}

template <class T>
__host__ __device__ void put(uint8_t* bytes, T value, int index = 0) {
  __builtin_memcpy(bytes + index * sizeof value, &value, sizeof value);
}

template <class Convert>
__global__ void convert_all(Call* calls, Convert convert) {
  convert(calls[blockIdx.x * blockDim.x + threadIdx.x]);
}

// Bytes are random. Floats go from far below the format's denormals to `largest` times the scale, and half
// of them have so few bits that many are ties.
template <class T>
void fill(Call& call, std::mt19937& random, float largest) {
  for (size_t i = 0; i < sizeof call.input / sizeof(T); ++i) {
    const int bits = random() % 2 ? 6 : 24, range = random() % 2 ? 4 : 36;
    const int exponent = std::ilogb(largest) + 1 - bits - int(random() % range);
    const float size = std::fmin(std::ldexp(float(random() >> (32 - bits)), exponent), largest);
    const float value = std::ldexp(random() % 2 ? size : -size, call.scale);
    put(call.input, sizeof(T) == 1 ? T(random()) : T(value), i);
  }
}

// `From` and `To` are the types of the elements, or `uint8_t` for packed codes.
template <class From, class To, class Device, class Host>
void compare(const std::string& name, int outputs, float largest, bool is_scaled, Device device, Host host) {
  cases[name] = [=] {
    std::mt19937 random(1);
    std::vector<Call> expected(4096);
    for (Call& call : expected) {
      call.seed = random();
      // The scaled inputs must fit a _Float16.
      call.scale = is_scaled ? (largest < 1000 ? 6 : 0) - int(random() % 12) : 0;
      fill<From>(call, random, largest);
    }
    Call* calls;
    check(hipMallocManaged(&calls, expected.size() * sizeof(Call)));
    std::copy(expected.begin(), expected.end(), calls);
    convert_all<<<expected.size() / 64, 64>>>(calls, device);
    check(hipDeviceSynchronize());
    for (size_t i = 0; i < expected.size(); ++i) {
      host(expected[i]);
      for (int at = 0; at < outputs; ++at) {
        const float ours = get<To>(calls[i].output, at), theirs = get<To>(expected[i].output, at);
        if (!std::memcmp(&ours, &theirs, sizeof ours) || (ours != ours && theirs != theirs)) continue;
        require(false, "call " + std::to_string(i) + " gives " + std::to_string(ours) + ", not " +
                           std::to_string(theirs));
      }
    }
    check(hipFree(calls));
  };
}

#define CALL(function, Input, ...) \
  [] __host__ __device__(Call& call) { put(call.output, function(get<Input>(call.input), FORMAT, ##__VA_ARGS__)); }

template <__hip_fp8_interpretation_t FORMAT>
void add_fp8(const std::string& format, float largest) {
  const auto widen_one = CALL(__hip_cvt_fp8_to_halfraw, uint8_t);
  const auto widen_two = CALL(__hip_cvt_fp8x2_to_halfraw2, uint16_t);
  const auto saturate = [] __host__ __device__(Call& call) {
    put(call.output, __hip_cvt_float_to_fp8(get<float>(call.input), __HIP_SATFINITE, FORMAT));
  };
  const auto narrow_two = [] __host__ __device__(Call& call) {
    put(call.output, __hip_cvt_float2_to_fp8x2(get<float2>(call.input), __HIP_NOSAT, FORMAT));
  };
  compare<uint8_t, _Float16>(format + ".to_half", 1, largest, false, widen_one, widen_one);
  compare<uint8_t, _Float16>(format + ".to_half2", 2, largest, false, widen_two, widen_two);
  compare<float, uint8_t>(format + ".from_float", 1, 4 * largest, false, saturate, saturate);
  compare<float, uint8_t>(format + ".from_float2", 2, largest, false, narrow_two, narrow_two);
}

#ifdef SCALED_CONVERSIONS
// On the host, the headers' scaled functions ignore FP8's scale, misorder some elements and turn -0 into
// 32768. The routines for one element, which those call, are sound.
using fcbx::Encoding;

template <Encoding ENCODING, class Wide, int COUNT, int BITS>
void narrow(Call& call) {
  for (int i = 0; i < COUNT; ++i) {
    // The instruction for 32 floats takes them from two vectors in turn.
    const int from = COUNT * sizeof(Wide) == 128 ? i / 2 + i % 2 * 16 : i;
    const uint32_t code = fcbx::from_float<float, ENCODING, true>(get<Wide>(call.input, from), call.scale);
    uint8_t* bytes = call.output + i * BITS / 8;
    put<uint16_t>(bytes, *bytes | code << (i * BITS % 8));
  }
}

template <Encoding ENCODING, class Wide, int COUNT, int BITS>
void widen(Call& call) {
  for (int i = 0; i < COUNT; ++i) {
    const uint32_t code = get<uint16_t>(call.input + i * BITS / 8) >> (i * BITS % 8) & ((1 << BITS) - 1);
    put(call.output, Wide(fcbx::to_float<float, ENCODING, false>(code, call.scale)), i);
  }
}

#define SCALED(from, to) CALL(__amd_cvt_##from##_to_##to##_scale, __amd_##from##_storage_t, call.scale)
#define BOTH_WAYS(Wide, wide, small, count, bits)                                                          \
  compare<Wide, uint8_t>(format + ".from_scaled_" #wide "x" #count, count * bits / 8, largest, true,       \
                         SCALED(wide##x##count, small##x##count), narrow<ENCODING, Wide, count, bits>);    \
  compare<uint8_t, Wide>(format + ".to_scaled_" #wide "x" #count, count, largest, true,                    \
                         SCALED(small##x##count, wide##x##count), widen<ENCODING, Wide, count, bits>)
#define EVERY_WIDE_TYPE(small, count, bits)      \
  BOTH_WAYS(float, float, small, count, bits);   \
  BOTH_WAYS(_Float16, fp16, small, count, bits); \
  BOTH_WAYS(__bf16, bf16, small, count, bits)

template <__amd_fp8_interpretation_t FORMAT, Encoding ENCODING>
void add_scaled_fp8(const std::string& format, float largest) {
  EVERY_WIDE_TYPE(fp8, 2, 8);
  compare<uint8_t, float>(format + ".to_scaled_float", 1, largest, true, SCALED(fp8, float),
                          widen<ENCODING, float, 1, 8>);
  compare<uint8_t, _Float16>(format + ".to_scaled_fp16", 1, largest, true, SCALED(fp8, fp16),
                             widen<ENCODING, _Float16, 1, 8>);
  const auto stochastic = [](Call& call) {
    call.output[0] = fcbx::from_float_sr<float, ENCODING, true>(get<float>(call.input), call.seed, call.scale);
  };
  compare<float, uint8_t>(format + ".stochastic", 1, largest, false,
                          CALL(__amd_cvt_float_to_fp8_sr, float, call.seed), stochastic);
  compare<float, uint8_t>(format + ".stochastic_scaled", 1, largest, true,
                          CALL(__amd_cvt_float_to_fp8_sr_scale, float, call.seed, call.scale), stochastic);
}

template <__amd_fp6_interpretation_t FORMAT, Encoding ENCODING>
void add_fp6(const std::string& format, float largest) {
  EVERY_WIDE_TYPE(fp6, 32, 6);
}

template <__amd_fp4_interpretation_t FORMAT, Encoding ENCODING>
void add_fp4(const std::string& format, float largest) {
  EVERY_WIDE_TYPE(fp4, 2, 4);
  EVERY_WIDE_TYPE(fp4, 8, 4);
}
#endif

int main(int argc, char** argv) {
#ifdef FNUZ
  add_fp8<__HIP_E4M3_FNUZ>("e4m3fnuz", 240);
  add_fp8<__HIP_E5M2_FNUZ>("e5m2fnuz", 57344);
#else
  add_fp8<__HIP_E4M3>("e4m3", 448);
  add_fp8<__HIP_E5M2>("e5m2", 57344);
#endif
#ifdef SCALED_CONVERSIONS
  add_scaled_fp8<__AMD_OCP_E4M3, Encoding::E4M3Mx>("e4m3", 448);
  add_scaled_fp8<__AMD_OCP_E5M2, Encoding::E5M2Mx>("e5m2", 57344);
  // These formats always saturate, so their inputs go beyond their range.
  add_fp6<__AMD_OCP_E2M3, Encoding::E2M3>("e2m3", 12);
  add_fp6<__AMD_OCP_E3M2, Encoding::E3M2>("e3m2", 40);
  add_fp4<__AMD_OCP_E2M1, Encoding::E2M1>("e2m1", 12);
#endif
  return run_cases(argc, argv);
}
