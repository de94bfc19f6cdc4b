examplesdir = $(docdir)/examples
dist_examples_DATA = examples/halo.c examples/handover.c examples/histogram.c examples/lookup.c \
  examples/work_queue.c examples/gpu_ring.cu examples/jacobi.cu
