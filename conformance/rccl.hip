// Five collectives of RCCL, each checked against the host, in one start of the library.
//
//   rccl RANKS [ELEMENTS]    every rank in this process, on a GPU each
//   rccl env [ELEMENTS]      one rank, or RANKS_PER_PROCESS, as mirage, torchrun or mpirun describe the process;
//                            MASTER_ADDR and MASTER_PORT name rank 0
//   rccl time                as `env`, with only the all-reduce
#include <rccl/rccl.h>

#include <functional>
#include <memory>
#include <string>

#include "harness.h"

static void must(ncclResult_t status, const char* what) {
  if (status == ncclSuccess) return;
  std::fprintf(stderr, "%s: %s\n", what, ncclGetErrorString(status));
  std::exit(3);
}

static const char* variable(const char* name, const char* alternative = "") {
  for (const char* each : {name, alternative})
    if (const char* value = std::getenv(each)) return value;
  std::fprintf(stderr, "%s is not set\n", name);
  std::exit(2);
}

struct Rank {
  int number, device;
  ncclComm_t communicator;
  hipStream_t stream;
  std::unique_ptr<Buffer<float>> in, out;
};

static std::vector<Rank> ranks;
static int world;
static size_t count = 1024;

// Small integers, so that a sum is the same in any order.
static float element(int rank, size_t index) { return float((index * 7 + rank * 131) % 1021); }

static float sum(size_t index) {
  float total = 0;
  for (int rank = 0; rank < world; ++rank) total += element(rank, index);
  return total;
}

static void join() {
  // With this set, every rank works out the same id.
  if (ranks.size() < size_t(world))
    setenv("NCCL_COMM_ID", (std::string(variable("MASTER_ADDR")) + ":" + variable("MASTER_PORT")).c_str(), 1);
  ncclUniqueId id;
  must(ncclGetUniqueId(&id), "id");
  must(ncclGroupStart(), "group");
  for (Rank& rank : ranks) {
    must(hipSetDevice(rank.device), "device");
    must(ncclCommInitRank(&rank.communicator, world, id, rank.number), "join");
  }
  must(ncclGroupEnd(), "join");
  for (Rank& rank : ranks) {
    must(hipSetDevice(rank.device), "device");
    must(hipStreamCreate(&rank.stream), "stream");
    std::vector<float> values(count * world);
    for (size_t i = 0; i < values.size(); ++i) values[i] = element(rank.number, i);
    rank.in = std::make_unique<Buffer<float>>(values);
    rank.out = std::make_unique<Buffer<float>>(values.size());
  }
}

// The first `results` elements must be as `expected` says, and the rest as they were.
static bool check(const char* name, size_t results, std::function<ncclResult_t(Rank&)> call,
                  std::function<float(int rank, size_t index)> expected) {
  std::vector<std::vector<float>> wanted;
  for (Rank& rank : ranks) wanted.push_back(rank.out->read());
  must(ncclGroupStart(), name);
  for (Rank& rank : ranks) must(call(rank), name);
  must(ncclGroupEnd(), name);
  bool ok = true;
  for (Rank& rank : ranks) {
    must(hipStreamSynchronize(rank.stream), name);
    std::vector<float>& want = wanted[&rank - ranks.data()];
    for (size_t i = 0; i < results; ++i) want[i] = expected(rank.number, i);
    ok &= agrees(rank.out->read(), want);
  }
  std::printf("%s %s\n", ok ? "PASS" : "FAIL", name);
  std::fflush(stdout);
  return ok;
}

static bool all_reduce() {
  return check(
      "all-reduce", count,
      [](Rank& r) { return ncclAllReduce(r.in->data, r.out->data, count, ncclFloat, ncclSum, r.communicator, r.stream); },
      [](int, size_t i) { return sum(i); });
}

static bool the_others() {
  bool ok = check(
      "all-gather", count * world,
      [](Rank& r) { return ncclAllGather(r.in->data, r.out->data, count, ncclFloat, r.communicator, r.stream); },
      [](int, size_t i) { return element(i / count, i % count); });
  ok &= check(
      "reduce-scatter", count,
      [](Rank& r) { return ncclReduceScatter(r.in->data, r.out->data, count, ncclFloat, ncclSum, r.communicator, r.stream); },
      [](int rank, size_t i) { return sum(rank * count + i); });
  ok &= check(
      "broadcast", count,
      [](Rank& r) { return ncclBroadcast(r.in->data, r.out->data, count, ncclFloat, 1, r.communicator, r.stream); },
      [](int, size_t i) { return element(1, i); });
  ok &= check(
      "send-receive", count,
      [](Rank& r) {
        must(ncclSend(r.in->data, count, ncclFloat, (r.number + 1) % world, r.communicator, r.stream), "send");
        return ncclRecv(r.out->data, count, ncclFloat, (r.number + world - 1) % world, r.communicator, r.stream);
      },
      [](int rank, size_t i) { return element((rank + world - 1) % world, i); });
  return ok;
}

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  if (argc > 2) count = std::atol(argv[2]);
  if ((world = std::atoi(argv[1]))) {
    for (int rank = 0; rank < world; ++rank) ranks.push_back({rank, rank});
  } else {
    int each = std::getenv("RANKS_PER_PROCESS") ? std::atoi(variable("RANKS_PER_PROCESS")) : 1;
    world = each * std::atoi(variable("WORLD_SIZE", "OMPI_COMM_WORLD_SIZE"));
    for (int i = 0; i < each; ++i)
      ranks.push_back({each * std::atoi(variable("RANK", "OMPI_COMM_WORLD_RANK")) + i,
                       each * std::atoi(variable("LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK")) + i});
  }
  join();
  bool ok = all_reduce();
  if (std::strcmp(argv[1], "time")) ok &= the_others();
  for (Rank& rank : ranks) must(ncclCommDestroy(rank.communicator), "leave");
  ranks.clear();
  return verdict(ok);
}
