// Jacobi iteration on a cylinder, whose rows are dealt to the PEs. After each sweep a PE's first
// and last row go into its neighbours' halos. The host, the stream or the kernel itself sends them.
//
//   oshc++ -arch=native jacobi.cu -o jacobi && oshrun -n 2 ./jacobi kernel
#include <shmemg.h>

#include <cstdio>
#include <string>
#include <utility>
#include <vector>

namespace {

constexpr int width = 1024;
constexpr int rows = 64;  // Of one PE. Rows 0 and rows + 1 are its halos.
constexpr int sweeps = 20;
constexpr size_t row_bytes = width * sizeof(float);

// A PE's first or last row, and where it goes.
struct Edge {
  int row;
  int pe;
  int their_halo;
  uint64_t* their_arrivals;
  uint64_t* my_arrivals;  // Counts the rows that have come into the halo beside it.
};

struct Edges {
  Edge each[2];
};

__host__ __device__ float relaxed(const float* above, const float* row, const float* below, int x) {
  if (x == 0 || x == width - 1) return row[x];
  return 0.25F * (above[x] + below[x] + row[x - 1] + row[x + 1]);
}

// A block takes a row at a time. If it `communicates`, the inner rows hide the halos' latency.
__global__ void sweep(float* next, const float* grid, Edges edges, uint64_t step,
                      bool communicates) {
  for (int y = 1 + blockIdx.x; y <= rows; y += gridDim.x) {
    const Edge& edge = edges.each[y == rows];
    const bool exchanges = communicates && y == edge.row;
    if (exchanges) shmemg_signal_wait_until_tg(edge.my_arrivals, SHMEM_CMP_GE, step);
    const float* const row = grid + y * width;
    for (int x = threadIdx.x; x < width; x += blockDim.x)
      next[y * width + x] = relaxed(row - width, row, row + width, x);
    if (exchanges) {
      shmemg_float_put_signal_tg(next + edge.their_halo * width, next + y * width, width,
                                 edge.their_arrivals, step + 1, SHMEM_SIGNAL_SET, edge.pe);
    }
  }
}

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "PE %d: %s\n", shmem_my_pe(), cudaGetErrorString(status));
  shmem_global_exit(1);
}

void exchange_from_host(float* grid, const Edges& edges, uint64_t step, cudaStream_t stream) {
  check(cudaStreamSynchronize(stream));
  for (const Edge& edge : edges.each) {
    shmem_putmem_signal(grid + edge.their_halo * width, grid + edge.row * width, row_bytes,
                        edge.their_arrivals, step, SHMEM_SIGNAL_SET, edge.pe);
  }
  for (const Edge& edge : edges.each) shmem_signal_wait_until(edge.my_arrivals, SHMEM_CMP_GE, step);
}

void exchange_on_stream(float* grid, const Edges& edges, uint64_t step, cudaStream_t stream) {
  for (const Edge& edge : edges.each) {
    shmemx_putmem_signal_on_stream(grid + edge.their_halo * width, grid + edge.row * width,
                                   row_bytes, edge.their_arrivals, step, SHMEM_SIGNAL_SET, edge.pe,
                                   stream);
  }
  for (const Edge& edge : edges.each)
    shmemx_signal_wait_until_on_stream(edge.my_arrivals, SHMEM_CMP_GE, step, stream);
}

// A PE's rows, and `margin` more on each side, as they are at the start.
std::vector<float> initial_rows(int margin) {
  const int all_rows = rows * shmem_n_pes();
  std::vector<float> grid;
  for (int y = -margin; y < rows + margin; ++y) {
    const int row = (shmem_my_pe() * rows + y + all_rows) % all_rows;
    for (int x = 0; x < width; ++x) grid.push_back(static_cast<float>((row * 31 + x * 17) % 101));
  }
  return grid;
}

// The CPU needs no halos if it starts with a margin of one row for each sweep.
long count_wrong(const float* result) {
  std::vector<float> grid = initial_rows(sweeps);
  std::vector<float> next = grid;
  for (int step = 0; step < sweeps; ++step, std::swap(grid, next)) {
    for (const float* row = &grid[width]; row < &grid.back() - width; row += width) {
      for (int x = 0; x < width; ++x)
        next[row - grid.data() + x] = relaxed(row - width, row, row + width, x);
    }
  }
  check(cudaMemcpy(next.data(), result + width, rows * row_bytes, cudaMemcpyDefault));
  long wrong = 0;
  for (int i = 0; i < rows * width; ++i) wrong += next[i] != grid[sweeps * width + i];
  return wrong;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string form = argc == 2 ? argv[1] : "";
  if (form != "host" && form != "stream" && form != "kernel") {
    std::fprintf(stderr, "usage: jacobi host|stream|kernel\n");
    return 2;
  }
  shmem_init();
  int gpus = 0;
  check(cudaGetDeviceCount(&gpus));
  check(cudaSetDevice(shmem_team_my_pe(SHMEMX_TEAM_NODE) % gpus));
  if (shmemx_device_init(SHMEM_DEVICE_KERNEL_INIT) == 0) shmem_global_exit(1);

  const int me = shmem_my_pe();
  const int pes = shmem_n_pes();
  auto* grid = static_cast<float*>(shmemg_malloc((rows + 2) * row_bytes));
  auto* next = static_cast<float*>(shmemg_malloc((rows + 2) * row_bytes));
  auto* const arrivals = static_cast<uint64_t*>(shmemg_calloc(2, sizeof(uint64_t)));
  if (grid == nullptr || next == nullptr || arrivals == nullptr) shmem_global_exit(1);
  const Edges edges{{{1, (me + pes - 1) % pes, rows + 1, &arrivals[1], &arrivals[0]},
                     {rows, (me + 1) % pes, 0, &arrivals[0], &arrivals[1]}}};
  check(cudaMemcpy(grid, initial_rows(1).data(), (rows + 2) * row_bytes, cudaMemcpyDefault));
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  shmem_barrier_all();

  const double start = shmemx_wtime();
  for (uint64_t step = 0; step < sweeps; ++step, std::swap(grid, next)) {
    sweep<<<rows, 256, 0, stream>>>(next, grid, edges, step, form == "kernel");
    check(cudaGetLastError());
    if (form == "host") exchange_from_host(next, edges, step + 1, stream);
    if (form == "stream") exchange_on_stream(next, edges, step + 1, stream);
  }
  check(cudaStreamSynchronize(stream));
  const double seconds = shmemx_wtime() - start;

  static long wrong;
  wrong = count_wrong(grid);
  shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &wrong, &wrong, 1);
  if (me == 0) {
    std::printf("%s: %d PEs, %ld wrong values, %.1f us a sweep\n", form.c_str(), pes, wrong,
                seconds / sweeps * 1e6);
  }
  check(cudaStreamDestroy(stream));
  shmem_finalize();
  return wrong == 0 ? 0 : 1;
}
