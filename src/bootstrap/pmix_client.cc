// PMIx, as Open MPI's mpirun, prterun and srun --mpi=pmix offer it.
#include "base/error.h"
#include "bootstrap/client.h"
#include "bootstrap/pmix_sharing.h"
#include "config.h"

#ifdef TWILL_PMIX_LIBRARY

#include <dlfcn.h>
#include <pmix.h>

#include <cstdlib>
#include <cstring>

namespace twill::bootstrap {
namespace {

void* load_library() {
  // The bare name comes first: it finds the copy that an MPI library has loaded already, and the
  // one that the user's library path names.
  std::string failure;
  for (const char* name : {"libpmix.so.2", TWILL_PMIX_LIBRARY}) {
    // Its plug-ins look for its symbols in the global scope.
    if (void* library = dlopen(name, RTLD_NOW | RTLD_GLOBAL)) return library;
    failure = dlerror();
  }
  throw Error(concat("the launcher offers PMIx, but libpmix cannot be loaded: ", failure,
                     "\nAdd its folder to LD_LIBRARY_PATH, or use oshrun or srun --mpi=pmi2."));
}

// Only calls that every libpmix.so.2 has: many of the header's macros call newer ones.
struct Library {
  template <typename Function>
  Function* find(const char* name) const {
    void* const symbol = dlsym(handle, name);
    if (symbol == nullptr) throw Error(concat("libpmix lacks ", name));
    return reinterpret_cast<Function*>(symbol);
  }

  void* handle = load_library();
#define TWILL_PMIX_CALL(member, name) decltype(name)* member = find<decltype(name)>(#name)
  TWILL_PMIX_CALL(init, PMIx_Init);
  TWILL_PMIX_CALL(initialized, PMIx_Initialized);
  TWILL_PMIX_CALL(finalize, PMIx_Finalize);
  TWILL_PMIX_CALL(abort, PMIx_Abort);
  TWILL_PMIX_CALL(put, PMIx_Put);
  TWILL_PMIX_CALL(commit, PMIx_Commit);
  TWILL_PMIX_CALL(fence, PMIx_Fence);
  TWILL_PMIX_CALL(get, PMIx_Get);
  TWILL_PMIX_CALL(error_string, PMIx_Error_string);
#undef TWILL_PMIX_CALL
};

struct FreeValue {
  void operator()(pmix_value_t* value) const {
    if (value->type == PMIX_STRING) std::free(value->data.string);
    std::free(value);
  }
};
using Value = std::unique_ptr<pmix_value_t, FreeValue>;

// Old headers declare a key as an array of the full length.
struct Key {
  explicit Key(std::string_view name) { name.copy(text, PMIX_MAX_KEYLEN); }
  pmix_key_t text{};
};

class PmixClient final : public Client {
 public:
  // The library counts its users, so MPI may start and stop it before or after.
  PmixClient() {
    if (pmix_.initialized() == 0) hide_pmix_from_mpi();
    check(pmix_.init(&self_, nullptr, 0), "PMIx_Init");
    size_ = static_cast<int>(get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_UINT32)->data.uint32);
  }

  std::string_view protocol() const override { return "PMIx"; }
  int rank() const override { return static_cast<int>(self_.rank); }
  int size() const override { return size_; }

  void publish(const std::string& key, const std::string& value) override {
    std::string text = value;
    pmix_value_t entry{};
    entry.type = PMIX_STRING;
    entry.data.string = text.data();
    check(pmix_.put(PMIX_GLOBAL, Key(key).text, &entry), "PMIx_Put");
    check(pmix_.commit(), "PMIx_Commit");
    // Servers that fetch on demand keep the first answer, and would miss a later key.
    pmix_info_t collect{};
    std::memcpy(collect.key, PMIX_COLLECT_DATA, sizeof PMIX_COLLECT_DATA);
    collect.value.type = PMIX_BOOL;
    collect.value.data.flag = true;
    const pmix_proc_t everyone = process(PMIX_RANK_WILDCARD);
    check(pmix_.fence(&everyone, 1, &collect, 1), "PMIx_Fence");
  }

  std::string lookup(int pe, const std::string& key) override {
    const Value value = get(static_cast<pmix_rank_t>(pe), key, PMIX_STRING);
    return value->data.string == nullptr ? "" : value->data.string;
  }

  bool abort(int status) override {
    return pmix_.abort(status, "Twill is ending the job", nullptr, 0) == PMIX_SUCCESS;
  }

  // Also for an MPI that shmem_global_exit cuts short.
  void finalize() override {
    constexpr int most_users = 8;
    for (int user = 0; user < most_users && pmix_.initialized() != 0; ++user) {
      pmix_.finalize(nullptr, 0);
    }
  }

 private:
  pmix_proc_t process(pmix_rank_t rank) const {
    pmix_proc_t other = self_;
    other.rank = rank;
    return other;
  }

  Value get(pmix_rank_t rank, std::string_view key, pmix_data_type_t type) const {
    const pmix_proc_t owner = process(rank);
    pmix_value_t* found = nullptr;
    check(pmix_.get(&owner, Key(key).text, nullptr, 0, &found), concat("PMIx_Get of ", key));
    Value value(found);
    if (!value || value->type != type) throw Error(concat("PMIx gave ", key, " the wrong type"));
    return value;
  }

  void check(pmix_status_t status, std::string_view call) const {
    if (status == PMIX_SUCCESS) return;
    throw Error(concat(call, " failed: ", pmix_.error_string(status),
                       ".\nPut the launcher's own libpmix first in LD_LIBRARY_PATH, or use oshrun "
                       "or srun --mpi=pmi2."));
  }

  Library pmix_;
  pmix_proc_t self_{};
  int size_ = 0;
};

}  // namespace

std::unique_ptr<Client> connect_pmix() { return std::make_unique<PmixClient>(); }

}  // namespace twill::bootstrap

#else

std::unique_ptr<twill::bootstrap::Client> twill::bootstrap::connect_pmix() {
  throw Error(
      "the launcher offers only PMIx, and this Twill was built without it.\n"
      "Configure Twill --with-pmix, or use oshrun or srun --mpi=pmi2.");
}

#endif
