// Times one of CUB's device-wide algorithms on a file of 32-bit elements, and saves its result.
//   cub sum|scan|sort INPUT OUTPUT ROUNDS
// It prints the median seconds. Sums and scans are of floats, and sorts of unsigned integers.
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

static void check(cudaError_t status, int line) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "cub.cu:%d: CUDA error %d\n", line, status);
  std::exit(1);
}
#define CHECK(call) check(call, __LINE__)

int main(int argc, char **argv) {
  if (argc != 5) return 2;
  const std::string name = argv[1];
  std::stringstream file;
  file << std::ifstream(argv[2], std::ios::binary).rdbuf();
  const std::string input = file.str();
  const int count = input.size() / 4, rounds = std::atoi(argv[4]);
  std::string output(name == "sum" ? 4 : input.size(), 0);

  void *in, *out, *scratch = nullptr;
  size_t bytes = 0;
  CHECK(cudaMalloc(&in, input.size()));
  CHECK(cudaMalloc(&out, output.size()));
  CHECK(cudaMemcpy(in, input.data(), input.size(), cudaMemcpyHostToDevice));
  auto run = [&] {
    if (name == "sum")
      return cub::DeviceReduce::Sum(scratch, bytes, (float *)in, (float *)out, count);
    if (name == "scan")
      return cub::DeviceScan::InclusiveSum(scratch, bytes, (float *)in, (float *)out, count);
    return cub::DeviceRadixSort::SortKeys(scratch, bytes, (unsigned *)in, (unsigned *)out, count);
  };
  CHECK(run()); // with no scratch memory, it only says how much it needs
  CHECK(cudaMalloc(&scratch, bytes));

  // As for the library: from an idle GPU until the work is done, and a sum is on the host.
  std::vector<double> seconds;
  for (int round = 0; round <= rounds; round++) {
    const auto start = std::chrono::steady_clock::now();
    CHECK(run());
    CHECK(name == "sum" ? cudaMemcpy(&output[0], out, 4, cudaMemcpyDeviceToHost)
                        : cudaDeviceSynchronize());
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    if (round > 0) seconds.push_back(taken.count());
  }
  std::sort(seconds.begin(), seconds.end());
  std::printf("seconds %.9g\n", seconds[seconds.size() / 2]);

  CHECK(cudaMemcpy(&output[0], out, output.size(), cudaMemcpyDeviceToHost));
  return !(std::ofstream(argv[3], std::ios::binary) << output << std::flush);
}
