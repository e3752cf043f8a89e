// A preloaded rocblas_gemm_ex that computes on the host: the reference for rocWMMA's tests on targets that rocBLAS
// has no code for. It declares the little that it needs of both interfaces, so that it builds without their headers.
#include <dlfcn.h>

#include <cmath>
#include <cstdint>
#include <vector>

namespace {

enum Status { success = 0, not_implemented = 2, internal_error = 6 };
enum Operation { plain = 111 };
enum Type { f16 = 150, f32 = 151, f64 = 152, i8 = 160, i32 = 162, bf16 = 168 };

struct Bf16 {
  uint16_t bits;

  explicit Bf16(float value = 0) {
    uint32_t wide = __builtin_bit_cast(uint32_t, value);
    bits = std::isnan(value) ? 0x7fc0 : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
  }
  explicit operator double() const { return __builtin_bit_cast(float, uint32_t{bits} << 16); }
};

// Calls `body` with a value of the type, or returns false.
template <class Body>
bool with_type(Type type, Body body) {
  switch (type) {
    case f16: return body(_Float16()), true;
    case f32: return body(float()), true;
    case f64: return body(double()), true;
    case i8: return body(int8_t()), true;
    case i32: return body(int32_t()), true;
    case bf16: return body(Bf16()), true;
  }
  return false;
}

// Looked up late, because the launcher and its shell are preloaded with this too, and have no HIP.
void copy(void* to, const void* from, size_t bytes, Status& status) {
  constexpr int any_direction = 4;
  auto hip_memcpy = reinterpret_cast<int (*)(void*, const void*, size_t, int)>(dlsym(RTLD_DEFAULT, "hipMemcpy"));
  if (!hip_memcpy || hip_memcpy(to, from, bytes, any_direction)) status = internal_error;
}

// The operand after its operation, as a dense column-major matrix.
std::vector<double> fetch(const void* device, Type type, Operation operation, size_t rows, size_t columns,
                          size_t leading, Status& status) {
  std::vector<double> dense(rows * columns);
  size_t down = operation == plain ? 1 : leading, across = operation == plain ? leading : 1;
  auto convert = [&](auto element) {
    std::vector<decltype(element)> stored((rows - 1) * down + (columns - 1) * across + 1);
    copy(stored.data(), device, stored.size() * sizeof element, status);
    for (size_t j = 0; j < columns; ++j) {
      for (size_t i = 0; i < rows; ++i) dense[j * rows + i] = double(stored[i * down + j * across]);
    }
  };
  if (!with_type(type, convert)) status = not_implemented;
  return dense;
}

}  // namespace

extern "C" Status rocblas_create_handle(void** handle) {
  *handle = handle;
  return success;
}

extern "C" Status rocblas_destroy_handle(void*) { return success; }

extern "C" Status rocblas_gemm_ex(void*, Operation a_operation, Operation b_operation, int m, int n, int k,
                                  const void* alpha_pointer, const void* a_device, Type a_type, int lda,
                                  const void* b_device, Type b_type, int ldb, const void* beta_pointer,
                                  const void* c_device, Type c_type, int ldc, void* d_device, Type d_type, int ldd,
                                  Type compute_type, int, int, unsigned) {
  double alpha, beta;
  auto read_scales = [&](auto element) {
    alpha = double(*static_cast<const decltype(element)*>(alpha_pointer));
    beta = double(*static_cast<const decltype(element)*>(beta_pointer));
  };
  if (m < 1 || n < 1 || k < 1 || ldd != m || !with_type(compute_type, read_scales)) return not_implemented;

  Status status = success;
  auto a = fetch(a_device, a_type, a_operation, m, k, lda, status);
  auto b = fetch(b_device, b_type, b_operation, k, n, ldb, status);
  auto d = fetch(c_device, c_type, plain, m, n, ldc, status);
  if (status != success) return status;
  for (double& element : d) element *= beta;
  for (size_t j = 0; j < size_t(n); ++j) {
    for (size_t l = 0; l < size_t(k); ++l) {
      double factor = alpha * b[j * k + l];
      for (size_t i = 0; i < size_t(m); ++i) d[j * m + i] += a[l * m + i] * factor;
    }
  }
  auto store = [&](auto element) {
    std::vector<decltype(element)> stored;
    for (double value : d) stored.push_back(decltype(element)(value));
    copy(d_device, stored.data(), stored.size() * sizeof element, status);
  };
  return with_type(d_type, store) ? status : not_implemented;
}
