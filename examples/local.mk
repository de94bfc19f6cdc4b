examplesdir = $(docdir)/examples
dist_examples_DATA = examples/halo.c examples/histogram.c examples/work_queue.c \
  examples/gpu_ring.cu examples/jacobi.cu
