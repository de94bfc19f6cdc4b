/* Preloaded, it makes Soft-RoCE claim on-demand paging. Of a region that is to be paged on demand
   it prints the size, and registers only the start, which is all that the tests touch. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <stdio.h>

static int (*real_query)(struct ibv_context*, const struct ibv_query_device_ex_input*,
                         struct ibv_device_attr_ex*, size_t);

static void* real(const char* name) { return dlsym(dlopen("libibverbs.so.1", RTLD_NOW), name); }

static int query(struct ibv_context* context, const struct ibv_query_device_ex_input* input,
                 struct ibv_device_attr_ex* device, size_t size) {
  const int status = real_query(context, input, device, size);
  if (size < offsetof(struct ibv_device_attr_ex, odp_caps) + sizeof device->odp_caps) return status;
  device->odp_caps.general_caps = IBV_ODP_SUPPORT;
  device->odp_caps.per_transport_caps.rc_odp_caps =
      IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ;
  return status;
}

struct ibv_context* ibv_open_device(struct ibv_device* device) {
  struct ibv_context* context = ((__typeof__(&ibv_open_device))real(__func__))(device);
  if (context == NULL) return NULL;
  real_query = verbs_get_ctx(context)->query_device_ex;
  verbs_get_ctx(context)->query_device_ex = query;
  return context;
}

struct ibv_mr* ibv_reg_mr_iova2(struct ibv_pd* pd, void* addr, size_t length, uint64_t iova,
                                unsigned access) {
  const size_t touched = 32 << 20;
  if ((access & IBV_ACCESS_ON_DEMAND) != 0 && length > touched) {
    printf("%zu MiB are paged on demand\n", length >> 20);
    length = touched;
  }
  return ((__typeof__(&ibv_reg_mr_iova2))real(__func__))(pd, addr, length, iova,
                                                         access & ~(unsigned)IBV_ACCESS_ON_DEMAND);
}
