#!/bin/bash
# Runs in the Soft-RoCE guest: stages one fault after another, and records what Twill says.
#
# usage: verbs_faults.sh PROGRAM LARGE_JOB CRASHING_VERBS NO_NETLINK ON_DEMAND_VERBS
# shellcheck disable=SC2317 # The functions are called through `record`.
set -eu
program=$1 large_job=$2 crashing_verbs=$3 no_netlink=$4 on_demand_verbs=$5

record() {
  local status=0
  echo "@@ $1"
  ("${@:2}") 2>&1 || status=$?
  echo "status $status"
}

# The capability lets the user read the build folder, wherever that is.
as_user() {
  prlimit --memlock="$1" setpriv --reuid=65534 --regid=65534 --clear-groups \
    --inh-caps=+dac_read_search --ambient-caps=+dac_read_search "${@:2}"
}

named=(env SHMEM_OFI_PROVIDER=verbs)
check=(oshinfo --check)
job=(env SHMEM_DISABLE_SHM=1 oshrun -n 2 "$program")
export SHMEM_SYMMETRIC_SIZE=4M FI_TCP_IFACE=lo
# libfabric reads this twice whenever it starts, which takes seconds under emulation.
mount --bind /dev/null /proc/kallsyms

record sound oshrun -n 2 "${check[@]}"
# This spares libfabric a scan of 1,024 GIDs.
export FI_VERBS_IFACE=roce0
record report oshinfo --json
record tight-job as_user $((128 << 20)) env SHMEM_INFO=1 FI_UNIVERSE_SIZE=1024 "${job[@]}"
record tcp-by-choice env SHMEM_OFI_DOMAIN=lo "${check[@]}"
record scalable "${named[@]}" SHMEM_OFI_MR_MODE=scalable "${check[@]}"
record 5000-pes "$large_job" 5000
record max-cqe "${named[@]}" FI_UNIVERSE_SIZE=1024 FI_OFI_RXM_MSG_{TX,RX}_SIZE=128 "${job[@]}"
record max-qp-wr "${named[@]}" FI_OFI_RXM_MSG_TX_SIZE=2000000 "${check[@]}"

record memlock as_user $((8 << 20)) "${named[@]}" "${check[@]}"
record memlock-heap as_user $((52 << 20)) "${named[@]}" "${job[@]}"
record memlock-auto as_user $((8 << 20)) "${check[@]}"

record on-demand as_user $((128 << 20)) env -u SHMEM_SYMMETRIC_SIZE SHMEM_INFO=1 \
  LD_PRELOAD="$on_demand_verbs" "${job[@]}"
record on-demand-lacking as_user $((8 << 20)) "${named[@]}" FI_VERBS_USE_ODP=1 "${check[@]}"

chmod 600 /dev/infiniband/uverbs0
record permission as_user unlimited "${named[@]}" "${check[@]}"
chmod 666 /dev/infiniband/uverbs0

record crash "${named[@]}" LD_PRELOAD="$crashing_verbs" "${check[@]}"
record crash-auto env LD_PRELOAD="$crashing_verbs" "${job[@]}"

echo 99 >"$TMPDIR/abi"
mount --bind "$TMPDIR/abi" /sys/class/infiniband_verbs/uverbs0/abi_version
record abi "${named[@]}" LD_PRELOAD="$no_netlink" "${check[@]}"
umount /sys/class/infiniband_verbs/uverbs0/abi_version

providers=$(echo /usr/lib/*/libibverbs)
mkdir "$TMPDIR/providers"
cp "$providers"/librxe-rdmav*.so "$TMPDIR/librxe-rdmav25.so"
mount --bind "$TMPDIR/providers" "$providers"
record missing "${named[@]}" "${check[@]}"
mv "$TMPDIR/librxe-rdmav25.so" "$providers"
record other-rdma-core "${named[@]}" "${check[@]}"
umount "$providers"

ip address del 192.0.2.1/24 dev roce0
record no-address "${named[@]}" "${check[@]}"
ip link set roce0 down
record down "${named[@]}" "${job[@]}"
record down-auto "${check[@]}"
