// rocThrust's algorithms, judged by the C++ standard library.
#include "cases.h"

#include <thrust/binary_search.h>
#include <thrust/device_vector.h>
#include <thrust/extrema.h>
#include <thrust/inner_product.h>
#include <thrust/merge.h>
#include <thrust/partition.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/unique.h>

#include <algorithm>
#include <numeric>

template <class T>
struct Device : thrust::device_vector<T> {
  explicit Device(const std::vector<T>& values) : thrust::device_vector<T>(values.begin(), values.end()) {}

  std::vector<T> read() const {
    std::vector<T> values(this->size());
    thrust::copy(this->begin(), this->end(), values.begin());
    return values;
  }
};

#define ALL(values) values.begin(), values.end()

std::vector<int> sorted_values(size_t size, int most) {
  auto values = random_values<int>(size, 0, most);
  std::sort(ALL(values));
  return values;
}

void sort(size_t size) {
  auto values = random_values<short>(size, -32768, 32767);
  Device<short> device(values);
  thrust::sort(ALL(device));
  std::sort(ALL(values));
  require_same(device.read(), values);
}

void inner_product(size_t size) {
  auto a = random_values<double>(size, -999, 999), b = random_values<double>(size, -99, 99);
  Device<double> device_a(a), device_b(b);
  double sum = thrust::inner_product(ALL(device_a), device_b.begin(), 0.5);
  require(sum == std::inner_product(ALL(a), b.begin(), 0.5), "the sum differs");
}

void max_element(size_t size) {
  auto values = random_values<float>(size, -5000, 5000);
  Device<float> device(values);
  auto position = thrust::max_element(ALL(device)) - device.begin();
  require(position == std::max_element(ALL(values)) - values.begin(), "the position differs");
}

void scan_by_key(size_t size) {
  auto keys = sorted_values(size, 40), values = random_values<int>(size, -99, 99);
  Device<int> device_keys(keys), device(values);
  thrust::inclusive_scan_by_key(ALL(device_keys), device.begin(), device.begin());
  for (size_t i = 1; i < size; ++i) values[i] += keys[i] == keys[i - 1] ? values[i - 1] : 0;
  require_same(device.read(), values);
}

void unique(size_t size) {
  auto values = random_values<int>(size, 0, 2);
  Device<int> device(values);
  auto count = thrust::unique(ALL(device)) - device.begin();
  auto kept = device.read();
  kept.resize(count);
  values.erase(std::unique(ALL(values)), values.end());
  require_same(kept, values);
}

struct IsOdd {
  __host__ __device__ bool operator()(int value) const { return value & 1; }
};

void stable_partition(size_t size) {
  auto values = random_values<int>(size, 0, 1 << 30);
  Device<int> device(values);
  thrust::stable_partition(ALL(device), IsOdd());
  std::stable_partition(ALL(values), IsOdd());
  require_same(device.read(), values);
}

void merge(size_t size) {
  std::vector<int> a = sorted_values(size, 99999), b = sorted_values(size / 3 + 1, 77777), both(size + b.size());
  Device<int> device_a(a), device_b(b), device(both);
  thrust::merge(ALL(device_a), ALL(device_b), device.begin());
  std::merge(ALL(a), ALL(b), both.begin());
  require_same(device.read(), both);
}

void lower_bound(size_t size) {
  auto haystack = sorted_values(size, 99999), needles = random_values<int>(size, -9, 100009);
  Device<int> device_haystack(haystack), device_needles(needles), positions(needles);
  thrust::lower_bound(ALL(device_haystack), ALL(device_needles), positions.begin());
  for (int& needle : needles) needle = std::lower_bound(ALL(haystack), needle) - haystack.begin();
  require_same(positions.read(), needles);
}

int main(int argc, char** argv) {
  add("sort_i16", sort);
  add("inner_product_f64", inner_product);
  add("max_element_f32", max_element);
  add("scan_by_key", scan_by_key);
  add("unique", unique);
  add("stable_partition", stable_partition);
  add("merge", merge);
  add("lower_bound", lower_bound);
  return run_cases(argc, argv);
}
