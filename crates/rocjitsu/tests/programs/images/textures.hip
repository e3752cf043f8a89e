// Texture and surface objects, against the filtering formulas that HIP and CUDA document.
#include <array>
#include <string>

#include "harness.h"

enum Fetch { LINE, PLANE, VOLUME, LINES, PLANES, ELEMENT, LEVEL, GRADIENT, GATHER };

__global__ void sample(hipTextureObject_t texture, Fetch fetch, const float* points, float4* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float x = points[3 * i], y = points[3 * i + 1], z = points[3 * i + 2];
  switch (fetch) {
    case LINE: out[i] = tex1D<float4>(texture, x); break;
    case PLANE: out[i] = tex2D<float4>(texture, x, y); break;
    case VOLUME: out[i] = tex3D<float4>(texture, x, y, z); break;
    case LINES: out[i] = tex1DLayered<float4>(texture, x, int(y)); break;
    case PLANES: out[i] = tex2DLayered<float4>(texture, x, y, int(z)); break;
    case ELEMENT: out[i] = tex1Dfetch<float4>(texture, int(x)); break;
#ifndef __gfx90a__  // It has only the plain sampling instruction.
    case LEVEL: out[i] = tex2DLod<float4>(texture, x, y, 1.5f); break;
    case GRADIENT: out[i] = tex2DGrad<float4>(texture, x, y, {0.5f, 0}, {0, 0.25f}); break;
    case GATHER: out[i] = tex2Dgather<float4>(texture, x, y, 1); break;
#endif
    default: break;
  }
}

// The grid overhangs the surface, where reads give zero and writes are dropped.
__global__ void add_position(hipSurfaceObject_t surface, int axes, int4 size, int* strays) {
  int x = threadIdx.x, y = blockIdx.x, z = blockIdx.y, byte = x * sizeof(short2);
  short2 value, step(x + 100 * z, -y);
  if (axes == 1) surf1Dread(&value, surface, byte), surf1Dwrite(value + step, surface, byte);
  if (axes == 2) surf2Dread(&value, surface, byte, y), surf2Dwrite(value + step, surface, byte, y);
  if (axes == 3) surf3Dread(&value, surface, byte, y, z), surf3Dwrite(value + step, surface, byte, y, z);
  if ((x >= size.x || y >= size.y || z >= size.z) && (value.x || value.y)) atomicAdd(strays, 1);
}

struct Format {
  const char* name;
  hipChannelFormatKind kind;
  int bits, channels;
  bool normalised = false, srgb = false;

  int bytes() const { return bits * channels / 8; }
  bool reads_floats() const { return normalised || kind == hipChannelFormatKindFloat; }
  hipChannelFormatDesc description() const {
    return {bits, channels > 1 ? bits : 0, channels > 2 ? bits : 0, channels > 2 ? bits : 0, kind};
  }
};

const Format FLOAT4{"float4", hipChannelFormatKindFloat, 32, 4};
const Format FORMATS[] = {
    {"float", hipChannelFormatKindFloat, 32, 1},
    {"half2", hipChannelFormatKindFloat, 16, 2},
    {"uchar", hipChannelFormatKindUnsigned, 8, 1},
    {"char4", hipChannelFormatKindSigned, 8, 4},
    {"ushort4", hipChannelFormatKindUnsigned, 16, 4},
    {"int2", hipChannelFormatKindSigned, 32, 2},
    {"normalised uchar4", hipChannelFormatKindUnsigned, 8, 4, true},
    {"normalised char2", hipChannelFormatKindSigned, 8, 2, true},
    {"normalised ushort", hipChannelFormatKindUnsigned, 16, 1, true},
    {"normalised short4", hipChannelFormatKindSigned, 16, 4, true},
    {"sRGB", hipChannelFormatKindUnsigned, 8, 4, true, true},
};

// Random texels, as memory holds them and as a kernel should read them.
struct Texels {
  Format format;
  std::array<int, 3> size;
  std::vector<char> bytes;
  std::vector<double> values;

  Texels(Format format, std::array<int, 3> size) : format(format), size(size) {
    for (uint32_t word : random_words(size[0] * size[1] * size[2] * format.channels, size[0])) {
      bool is_signed = format.kind != hipChannelFormatKindUnsigned;
      double value = is_signed ? int32_t(word) >> (32 - format.bits) : double(word >> (32 - format.bits));
      word >>= 32 - format.bits;
      if (format.kind == hipChannelFormatKindFloat) {
        value = std::ldexp(int(word % 2048) - 1024, -8);
        float single = value;
        _Float16 half = single;
        std::memcpy(&word, format.bits == 32 ? (void*)&single : &half, format.bits / 8);
      }
      if (format.normalised) value = std::max(-1.0, value / ((1 << (format.bits - is_signed)) - 1));
      if (format.srgb && values.size() % 4 != 3)
        value = value <= 0.04045 ? value / 12.92 : std::pow((value + 0.055) / 1.055, 2.4);
      values.push_back(value);
      bytes.insert(bytes.end(), (char*)&word, (char*)&word + format.bits / 8);
    }
  }

  size_t row_bytes() const { return size[0] * format.bytes(); }

  double at(std::array<int, 3> index, int channel, hipTextureAddressMode mode) const {
    for (int axis = 0; axis < 3; ++axis) {
      int n = size[axis], &i = index[axis], folded = (i % (2 * n) + 2 * n) % (2 * n);
      if (mode == hipAddressModeBorder && (i < 0 || i >= n)) return 0;
      if (mode == hipAddressModeClamp) i = std::clamp(i, 0, n - 1);
      if (mode == hipAddressModeWrap) i = folded % n;
      if (mode == hipAddressModeMirror) i = folded < n ? folded : 2 * n - 1 - folded;
    }
    return values[((index[2] * size[1] + index[1]) * size[0] + index[0]) * format.channels + channel];
  }
};

int axes_of(Fetch fetch) { return fetch == VOLUME ? 3 : fetch == LINE || fetch == LINES || fetch == ELEMENT ? 1 : 2; }

// `point` is in texels.
double expected(const Texels& texels, Fetch fetch, const hipTextureDesc& how, const float* point, int channel) {
  int axes = axes_of(fetch);
  bool is_linear = how.filterMode == hipFilterModeLinear;
  double sum = 0;
  for (int corner = 0; corner < 1 << axes; ++corner) {
    std::array<int, 3> index{int(point[0]), int(point[1]), int(point[2])};
    double weight = 1;
    for (int axis = 0; axis < axes; ++axis) {
      double position = is_linear ? point[axis] - 0.5 : std::floor(point[axis]);
      double fraction = position - std::floor(position);
      index[axis] = int(std::floor(position)) + (corner >> axis & 1);
      weight *= corner >> axis & 1 ? fraction : 1 - fraction;
    }
    if (fetch == GATHER && corner == std::array{2, 3, 1, 0}[channel]) return texels.at(index, 0, how.addressMode[0]);
    sum += weight * texels.at(index, channel, how.addressMode[0]);
  }
  return sum;
}

bool ok = true;

void report(bool agreed, const std::string& what) {
  if (!agreed) std::fprintf(stderr, "  in %s\n", what.c_str());
  ok &= agreed;
}

void check(const Texels& texels, hipResourceDesc resource, Fetch fetch, hipTextureAddressMode mode,
           hipTextureFilterMode filter, bool normalised) {
  constexpr int COUNT = 256;
  const Format& format = texels.format;
  hipTextureDesc how{};
  how.addressMode[0] = how.addressMode[1] = how.addressMode[2] = mode;
  how.filterMode = filter, how.normalizedCoords = normalised, how.sRGB = format.srgb;
  how.readMode = format.normalised ? hipReadModeNormalizedFloat : hipReadModeElementType;
  hipTextureObject_t texture;
  must(hipCreateTextureObject(&texture, &resource, &how, nullptr), "create a texture");

  // Sixteenths of a texel, from a little before the image to a little after it; every eighth point is far out.
  std::vector<float> points, scaled;
  for (uint32_t word : random_words(3 * COUNT, fetch + 16 * mode)) {
    int axis = points.size() % 3, side = texels.size[axis], margin = points.size() / 3 % 8 ? 2 : 2 * side;
    bool is_index = axis >= axes_of(fetch) || fetch == ELEMENT;
    points.push_back(is_index ? word % side : (word % (16 * (side + 2 * margin)) + 0.5f) / 16 - margin);
    scaled.push_back(points.back() / (normalised && !is_index ? side : 1));
  }
  Buffer<float> in(scaled);
  Buffer<uint32_t> out(4 * COUNT);
  sample<<<COUNT / 64, 64>>>(texture, fetch, in.data, (float4*)out.data);
  finish();
  must(hipDestroyTextureObject(texture), "destroy a texture");

  std::vector<double> got, want;
  auto words = out.read();
  for (int i = 0; i < COUNT; ++i) {
    for (int channel = 0; channel < format.channels; ++channel) {
      uint32_t word = words[4 * i + channel];
      got.push_back(format.reads_floats() ? double(__builtin_bit_cast(float, word)) : int32_t(word));
      want.push_back(expected(texels, fetch, how, &points[3 * i], channel));
    }
  }
  char what[128];
  std::snprintf(what, sizeof what, "%s: resource %d, fetch %d, address mode %d, filter %d, normalised %d",
                format.name, resource.resType, fetch, mode, filter, normalised);
  report(agrees(got, want, format.reads_floats() ? 1e-6 : 0), what);
}

void check_every_mode(const Texels& texels, hipResourceDesc resource, Fetch fetch, bool can_filter = true) {
  for (auto filter : {hipFilterModePoint, hipFilterModeLinear}) {
    if (filter == hipFilterModeLinear && !can_filter) continue;
    for (auto mode : {hipAddressModeClamp, hipAddressModeBorder}) check(texels, resource, fetch, mode, filter, false);
    for (auto mode : {hipAddressModeWrap, hipAddressModeClamp, hipAddressModeMirror, hipAddressModeBorder})
      check(texels, resource, fetch, mode, filter, true);
  }
}

struct Array {
  hipResourceDesc resource{hipResourceTypeArray};
  Texels texels;
  hipExtent extent;

  Array(Format format, std::array<int, 3> size, Fetch fetch) : texels(format, size) {
    extent = make_hipExtent(size[0], size[1], size[2]);
    hipExtent shape = make_hipExtent(size[0], axes_of(fetch) > 1 ? size[1] : 0, size[2] > 1 ? size[2] : 0);
    if (fetch == LINES) shape.depth = extent.depth = size[1], extent.height = 1;
    auto description = format.description();
    unsigned flags = fetch == LINES || fetch == PLANES ? hipArrayLayered : hipArraySurfaceLoadStore;
    must(hipMalloc3DArray(&resource.res.array.array, &description, shape, flags), "allocate an array");
    copy(texels.bytes.data(), hipMemcpyHostToDevice);
    report(read() == texels.bytes, std::string("a copy to an array and back of ") + format.name);
  }
  ~Array() { must(hipFreeArray(resource.res.array.array), "free an array"); }

  void copy(char* host, hipMemcpyKind kind) {
    hipMemcpy3DParms copy{};
    bool up = kind == hipMemcpyHostToDevice;
    (up ? copy.srcPtr : copy.dstPtr) = make_hipPitchedPtr(host, texels.row_bytes(), extent.width, extent.height);
    (up ? copy.dstArray : copy.srcArray) = resource.res.array.array;
    copy.extent = extent, copy.kind = kind;
    must(hipMemcpy3D(&copy), "copy an array");
  }

  std::vector<char> read() {
    std::vector<char> bytes(texels.bytes.size());
    copy(bytes.data(), hipMemcpyDeviceToHost);
    return bytes;
  }
};

void check_memory(Format format, hipTextureFilterMode filter, bool takes_any_pitch) {
  Texels line(format, {1000, 1, 1}), plane(format, {37, 11, 1});
  Buffer<char> elements(line.bytes);
  hipResourceDesc linear{hipResourceTypeLinear};
  linear.res.linear = {elements.data, format.description(), line.bytes.size()};
  if (!format.srgb) check(line, linear, ELEMENT, hipAddressModeClamp, hipFilterModePoint, false);

  // The least pitch that HIP takes, and a wider one.
  for (size_t pitch : {(plane.row_bytes() + 255) / 256 * 256, size_t(1280)}) {
    if (pitch == 1280 && !takes_any_pitch) continue;
    Buffer<char> rows(pitch * 11);
    must(hipMemcpy2D(rows.data, pitch, plane.bytes.data(), plane.row_bytes(), plane.row_bytes(), 11, hipMemcpyHostToDevice),
         "upload rows");
    hipResourceDesc pitched{hipResourceTypePitch2D};
    pitched.res.pitch2D = {rows.data, format.description(), 37, 11, pitch};
    check(plane, pitched, PLANE, hipAddressModeClamp, filter, false);
  }
}

void check_surface(Fetch fetch, std::array<int, 3> size) {
  Array array({"short2", hipChannelFormatKindSigned, 16, 2}, size, fetch);
  hipSurfaceObject_t surface;
  must(hipCreateSurfaceObject(&surface, &array.resource), "create a surface");
  Buffer<int> strays(1);
  int axes = axes_of(fetch);
  add_position<<<dim3(size[1] + (axes > 1), size[2] + (axes > 2)), 64>>>(surface, axes, {size[0], size[1], size[2], 0},
                                                                         strays.data);
  finish();
  must(hipDestroySurfaceObject(surface), "destroy a surface");
  std::vector<char> want = array.texels.bytes;
  short* channel = (short*)want.data();
  for (int z = 0; z < size[2]; ++z)
    for (int y = 0; y < size[1]; ++y)
      for (int x = 0; x < size[0]; ++x) *channel++ += x + 100 * z, *channel++ -= y;
  report(array.read() == want && strays.read()[0] == 0, "a surface of " + std::to_string(axes) + " axes");
}

int main() {
  hipDeviceProp_t device;
  must(hipGetDeviceProperties(&device, 0), "ask for properties");
  // HIP refuses to filter an array that has depth or layers on gfx90a.
  bool has_full_sampler = std::strncmp(device.gcnArchName, "gfx90a", 6);
  // The descriptors of gfx1010 hold no pitch, so HIP refuses any but the least.
  bool takes_any_pitch = std::strncmp(device.gcnArchName, "gfx1010", 7);

  std::pair<Fetch, std::array<int, 3>> shapes[] = {
      {LINE, {53, 1, 1}}, {PLANE, {37, 21, 1}}, {VOLUME, {13, 7, 5}}, {LINES, {19, 4, 1}}, {PLANES, {11, 9, 3}}};
  for (auto [fetch, size] : shapes) {
    Array array(FLOAT4, size, fetch);
    check_every_mode(array.texels, array.resource, fetch, has_full_sampler || fetch == LINE || fetch == PLANE);
    if (fetch <= VOLUME) check_surface(fetch, size);
    if (fetch != PLANE || !has_full_sampler) continue;
    for (Fetch other : {LEVEL, GRADIENT, GATHER})
      check(array.texels, array.resource, other, hipAddressModeWrap, hipFilterModeLinear, true);
  }
  // The device library's own rounding of coordinates has its largest errors in the widest image.
  Array wide(FORMATS[0], {16001, 2, 1}, PLANE);
  check(wide.texels, wide.resource, PLANE, hipAddressModeClamp, hipFilterModePoint, true);

  for (Format format : FORMATS) {
    auto filter = format.reads_floats() ? hipFilterModeLinear : hipFilterModePoint;
    Array array(format, {150, 70, 1}, PLANE);
    check(array.texels, array.resource, PLANE, hipAddressModeMirror, filter, true);
    check_memory(format, filter, takes_any_pitch);
  }
  return verdict(ok);
}
