// Lists and runs named cases for `cargo xtask conformance`.
#pragma once

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstring>
#include <functional>
#include <map>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

inline std::map<std::string, std::function<void()>> cases;

// Adds `group.N` for sizes that end inside a wave, inside a workgroup, and after many workgroups.
inline void add(const std::string& group, std::function<void(size_t)> body) {
  for (size_t size : {1, 63, 1000, 4097, 50001, 300007}) {
    cases[group + "." + std::to_string(size)] = [=] { body(size); };
  }
}

inline void require(bool holds, const std::string& otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

inline void check(hipError_t status) { require(status == hipSuccess, hipGetErrorString(status)); }

template <class T>
void require_same(const std::vector<T>& got, const std::vector<T>& expected) {
  require(got.size() == expected.size(), "the result has the wrong length");
  for (size_t i = 0; i < got.size(); ++i) {
    if (!(got[i] == expected[i])) throw std::runtime_error("element " + std::to_string(i) + " differs");
  }
}

// Whole numbers, so that sums of floats are exact in any order.
template <class T>
std::vector<T> random_values(size_t size, long long least, long long most) {
  std::mt19937_64 generator(size ^ most);
  std::uniform_int_distribution<long long> distribution(least, most);
  std::vector<T> values(size);
  for (T& value : values) value = static_cast<T>(distribution(generator));
  return values;
}

inline int run_cases(int argc, char** argv) {
  if (argc == 2 && !std::strcmp(argv[1], "--list")) {
    for (const auto& entry : cases) std::puts(entry.first.c_str());
    return 0;
  }
  for (int i = 1; i < argc; ++i) {
    try {
      cases.at(argv[i])();
      check(hipDeviceSynchronize());
      std::printf("PASS %s\n", argv[i]);
    } catch (const std::exception& error) {
      std::printf("FAIL %s %s\n", argv[i], error.what());
    }
    std::fflush(stdout);
  }
  return 0;
}
