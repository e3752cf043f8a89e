// rocPRIM's device-wide algorithms, judged by the C++ standard library.
#include "cases.h"

#include <algorithm>
#include <numeric>
#include <rocprim/device/device_histogram.hpp>
#include <rocprim/device/device_merge_sort.hpp>
#include <rocprim/device/device_radix_sort.hpp>
#include <rocprim/device/device_reduce.hpp>
#include <rocprim/device/device_run_length_encode.hpp>
#include <rocprim/device/device_scan.hpp>
#include <rocprim/device/device_segmented_reduce.hpp>
#include <rocprim/device/device_select.hpp>

template <class T>
struct Buffer {
  T* data = nullptr;
  size_t size;

  explicit Buffer(size_t size) : size(size) {
    check(hipMalloc(&data, size * sizeof(T)));
    check(hipMemset(data, 0xa5, size * sizeof(T)));
  }
  explicit Buffer(const std::vector<T>& values) : Buffer(values.size()) {
    check(hipMemcpy(data, values.data(), size * sizeof(T), hipMemcpyHostToDevice));
  }
  Buffer(const Buffer&) = delete;
  ~Buffer() { (void)hipFree(data); }

  std::vector<T> read() const { return read(size); }
  std::vector<T> read(size_t count) const {
    require(count <= size, "the count exceeds the input");
    std::vector<T> values(count);
    check(hipMemcpy(values.data(), data, count * sizeof(T), hipMemcpyDeviceToHost));
    return values;
  }
};

// Each algorithm is called twice: to learn how much storage it needs, and with that storage.
#define RUN(algorithm, ...)                                       \
  do {                                                            \
    size_t bytes = 0;                                             \
    check(rocprim::algorithm(nullptr, bytes, __VA_ARGS__));       \
    Buffer<char> storage(bytes);                                  \
    check(rocprim::algorithm(storage.data, bytes, __VA_ARGS__));  \
    check(hipDeviceSynchronize());                                \
  } while (0)

template <class T>
void reduce(size_t size) {
  auto values = random_values<T>(size, -20, 20);
  Buffer<T> in(values), out(1);
  RUN(reduce, in.data, out.data, T(7), size, rocprim::plus<T>());
  require_same(out.read(), {std::accumulate(values.begin(), values.end(), T(7))});
}

template <class T>
void inclusive_scan(size_t size) {
  auto values = random_values<T>(size, -20, 20);
  Buffer<T> in(values), out(size);
  RUN(inclusive_scan, in.data, out.data, size, rocprim::plus<T>());
  std::partial_sum(values.begin(), values.end(), values.begin());
  require_same(out.read(), values);
}

// Composing these does not commute, so a look-back that takes its blocks out of order is seen.
struct Affine {
  unsigned scale, offset;
  bool operator==(const Affine& other) const { return scale == other.scale && offset == other.offset; }
};

struct Compose {
  __host__ __device__ Affine operator()(Affine first, Affine second) const {
    return {first.scale * second.scale, first.offset * second.scale + second.offset};
  }
};

void exclusive_scan(size_t size) {
  std::vector<Affine> values;
  for (unsigned x : random_values<unsigned>(size, 0, 1 << 30)) values.push_back({x | 1, x >> 3});
  Buffer<Affine> in(values), out(size);
  RUN(exclusive_scan, in.data, out.data, Affine{3, 5}, size, Compose());
  std::exclusive_scan(values.begin(), values.end(), values.begin(), Affine{3, 5}, Compose());
  require_same(out.read(), values);
}

// rocPRIM sorts up to a million keys by merging; a limit of 0 makes it use its one-sweep radix passes.
using OneSweep =
    rocprim::radix_sort_config<rocprim::default_config, rocprim::default_config, rocprim::default_config, 0>;

void radix_sort(size_t size) {
  auto keys = random_values<float>(size, -100000, 100000);
  std::vector<unsigned> order(size);
  std::iota(order.begin(), order.end(), 0);
  Buffer<float> keys_in(keys), keys_out(size);
  Buffer<unsigned> order_in(order), order_out(size);
  RUN(radix_sort_pairs<OneSweep>, keys_in.data, keys_out.data, order_in.data, order_out.data, size);
  std::stable_sort(order.begin(), order.end(), [&](unsigned a, unsigned b) { return keys[a] < keys[b]; });
  std::sort(keys.begin(), keys.end());
  require_same(keys_out.read(), keys);
  require_same(order_out.read(), order);
}

void merge_sort(size_t size) {
  auto keys = random_values<long long>(size, -(1ll << 50), 1ll << 50);
  Buffer<long long> in(keys), out(size);
  RUN(merge_sort, in.data, out.data, size, rocprim::greater<long long>());
  std::sort(keys.rbegin(), keys.rend());
  require_same(out.read(), keys);
}

struct IsMultipleOfThree {
  __host__ __device__ bool operator()(short value) const { return value % 3 == 0; }
};

void select_if(size_t size) {
  std::vector<short> values = random_values<short>(size, -30000, 30000), kept;
  Buffer<short> in(values), out(size);
  Buffer<unsigned> count(1);
  RUN(select, in.data, out.data, count.data, size, IsMultipleOfThree());
  std::copy_if(values.begin(), values.end(), std::back_inserter(kept), IsMultipleOfThree());
  require_same(out.read(count.read()[0]), kept);
}

void run_length_encode(size_t size) {
  std::vector<int> values = random_values<int>(size, 0, 1), symbols;
  std::vector<unsigned> lengths;
  for (int value : values) {
    if (symbols.empty() || symbols.back() != value) symbols.push_back(value), lengths.push_back(0);
    ++lengths.back();
  }
  Buffer<int> in(values), symbols_out(size);
  Buffer<unsigned> lengths_out(size), count(1);
  RUN(run_length_encode, in.data, size, symbols_out.data, lengths_out.data, count.data);
  require_same(symbols_out.read(count.read()[0]), symbols);
  require_same(lengths_out.read(count.read()[0]), lengths);
}

// Few bins are counted in LDS, and many in global memory.
template <int bins>
void histogram(size_t size) {
  auto values = random_values<int>(size, -10, 4 * bins + 10);
  std::vector<unsigned> counts(bins);
  for (int value : values) {
    if (value >= 0 && value < 4 * bins) ++counts[value / 4];
  }
  Buffer<int> in(values);
  Buffer<unsigned> out(bins);
  RUN(histogram_even, in.data, size, out.data, bins + 1, 0, 4 * bins);
  require_same(out.read(), counts);
}

void segmented_reduce(size_t size) {
  auto values = random_values<int>(size, -1000000, 1000000);
  auto offsets = random_values<unsigned>(size / 300 + 2, 0, size);
  std::sort(offsets.begin(), offsets.end());
  std::vector<int> maxima;
  for (size_t i = 1; i < offsets.size(); ++i) {
    auto larger = [](int a, int b) { return std::max(a, b); };
    maxima.push_back(std::accumulate(values.begin() + offsets[i - 1], values.begin() + offsets[i], -5, larger));
  }
  Buffer<int> in(values), out(maxima.size());
  Buffer<unsigned> bounds(offsets);
  RUN(segmented_reduce, in.data, out.data, maxima.size(), bounds.data, bounds.data + 1, rocprim::maximum<int>(), -5);
  require_same(out.read(), maxima);
}

int main(int argc, char** argv) {
  add("reduce_f32", reduce<float>);
  add("reduce_i64", reduce<long long>);
  add("inclusive_scan_u8", inclusive_scan<unsigned char>);
  add("inclusive_scan_i32", inclusive_scan<int>);
  add("inclusive_scan_f64", inclusive_scan<double>);
  add("exclusive_scan_affine", exclusive_scan);
  add("radix_sort_pairs_f32", radix_sort);
  add("merge_sort_i64", merge_sort);
  add("select_i16", select_if);
  add("run_length_encode", run_length_encode);
  add("histogram_100", histogram<100>);
  add("histogram_20000", histogram<20000>);
  add("segmented_reduce", segmented_reduce);
  return run_cases(argc, argv);
}
