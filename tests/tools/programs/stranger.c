/* A plain libfabric client that pesters a port on loopback, and prints what came of it.

   usage: stranger PROVIDER PORT */
#include <netinet/in.h>
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <string.h>
#include <time.h>

#include "../../api/programs/require.h"

enum Action { sending, sending_and_leaving, writing, reading };
enum Outcome { done, refused, unanswered };

static struct fi_info* info;
static struct fid_domain* domain;
static struct fid_av* addresses;
static fi_addr_t target;
static char buffer[1 << 20];

static void open_domain(const char* provider, uint16_t port) {
  struct fi_info* hints = fi_allocinfo();
  hints->fabric_attr->prov_name = strdup(provider);
  hints->ep_attr->type = FI_EP_RDM;
  hints->caps = FI_MSG | FI_RMA;
  hints->addr_format = FI_SOCKADDR_IN;
  REQUIRE(fi_getinfo(FI_VERSION(1, 14), "127.0.0.1", NULL, FI_SOURCE, hints, &info) == 0);
  while (info != NULL && strcmp(info->fabric_attr->prov_name, provider) != 0) info = info->next;
  REQUIRE(info != NULL);
  struct fid_fabric* fabric;
  struct fi_av_attr table = {.type = FI_AV_TABLE};
  const struct sockaddr_in name = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
  REQUIRE(fi_fabric(info->fabric_attr, &fabric, NULL) == 0);
  REQUIRE(fi_domain(fabric, info, &domain, NULL) == 0);
  REQUIRE(fi_av_open(domain, &table, &addresses, NULL) == 0);
  REQUIRE(fi_av_insert(addresses, &name, 1, &target, 0, NULL) == 1);
}

static ssize_t post(struct fid_ep* endpoint, enum Action action, size_t size, uint64_t key) {
  struct iovec local = {buffer, size};
  const struct fi_rma_iov remote = {0, size, key};
  const struct fi_msg message = {&local, NULL, 1, target, NULL, 0};
  const struct fi_msg_rma transfer = {&local, NULL, 1, target, &remote, 1, NULL, 0};
  const uint64_t confirmed = FI_COMPLETION | FI_DELIVERY_COMPLETE;
  if (action == sending || action == sending_and_leaving)
    return fi_sendmsg(endpoint, &message, confirmed);
  return action == writing ? fi_writemsg(endpoint, &transfer, confirmed)
                           : fi_readmsg(endpoint, &transfer, FI_COMPLETION);
}

/* A refusal costs the connection, so each attempt has an endpoint of its own. */
static enum Outcome attempt(enum Action action, size_t size, uint64_t key) {
  struct fi_cq_attr attributes = {.format = FI_CQ_FORMAT_CONTEXT};
  struct fid_cq* queue;
  struct fid_ep* endpoint;
  REQUIRE(fi_cq_open(domain, &attributes, &queue, NULL) == 0);
  REQUIRE(fi_endpoint(domain, info, &endpoint, NULL) == 0);
  REQUIRE(fi_ep_bind(endpoint, &addresses->fid, 0) == 0);
  REQUIRE(fi_ep_bind(endpoint, &queue->fid, FI_TRANSMIT | FI_RECV) == 0);
  REQUIRE(fi_enable(endpoint) == 0);
  ssize_t posting = -FI_EAGAIN;
  ssize_t completions = -FI_EAGAIN;
  for (const time_t deadline = time(NULL) + 3;
       completions == -FI_EAGAIN && time(NULL) < deadline;) {
    if (posting != 0) posting = post(endpoint, action, size, key);
    if (posting == 0 && action == sending_and_leaving) break;
    struct fi_cq_entry entry;
    completions = fi_cq_read(queue, &entry, 1);
    nanosleep(&(struct timespec){0, 100000}, NULL);
  }
  fi_close(&endpoint->fid);
  fi_close(&queue->fid);
  return completions == 1 ? done : completions == -FI_EAVAIL ? refused : unanswered;
}

int main(int argc, char** argv) {
  REQUIRE(argc == 3);
  open_domain(argv[1], (uint16_t)strtol(argv[2], NULL, 10));
  memset(buffer, 1, sizeof buffer);
  /* Shorter than a header, with a wrong secret, and longer than a receive buffer. */
  const size_t sizes[] = {0, 3, 24, 200, 16384, 16385, 66560, 66561, 100000, sizeof buffer};
  for (size_t i = 0; i < sizeof sizes / sizeof *sizes; ++i) attempt(sending, sizes[i], 0);
  /* More than the target has receive buffers, so that it stalls if each of these costs it one. */
  for (int i = 0; i < 40; ++i) {
    attempt(sending_and_leaving, 100000, 0);
    attempt(sending_and_leaving, sizeof buffer, 0);
  }
  int outcomes[3] = {0};
  for (uint64_t key = 0; key < 8; ++key) {
    ++outcomes[attempt(writing, 64, key)];
    ++outcomes[attempt(reading, 64, key)];
  }
  printf("transfers: %d done, %d refused\n", outcomes[done], outcomes[refused]);
  return 0;
}
