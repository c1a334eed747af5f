#!/usr/bin/env bash
# namespaces_test.sh TESSERA: solves on two "machines" of two ranks each. They are network namespaces joined by a
# virtual cable, with different host names and no shared memory in common, and the ranks may use only TCP.
set -euo pipefail

case ${1:-} in
  --remote-shell) # As mpirun calls ssh: with a host and a command.
    shift 2
    exec ip netns exec far unshare --uts --ipc --mount sh -c "hostname far; mount -t tmpfs none /dev/shm; $*"
    ;;
  --inside) ;;
  *)
    unshared=(unshare --user --map-root-user --net --uts --mount)
    if ! "${unshared[@]}" sh -c 'mount -t tmpfs none /run && ip netns add far && ip link add type veth'; then
      echo "skipped: this system does not let a test make network namespaces"
      exit 77
    fi
    exec "${unshared[@]}" bash "$0" --inside "$(realpath "$1")"
    ;;
esac

tessera=$2
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cp "$0" "$folder/test.sh"
cd "$folder"
hostname near
mount -t tmpfs none /run
ip netns add far
ip link add cable type veth peer name cable netns far
ip address add 10.0.0.1/24 dev cable
ip -n far address add 10.0.0.2/24 dev cable
for device in lo cable; do
  ip link set "$device" up
  ip -n far link set "$device" up
done

"$tessera" generate grid3d 28 -o grid.mtx >/dev/null
timeout 300 mpirun --allow-run-as-root --host 10.0.0.1:2,10.0.0.2:2 --bind-to none --mca pml ob1 --mca btl tcp,self \
  --mca btl_tcp_if_include cable --mca plm_rsh_agent "bash $folder/test.sh --remote-shell" --mca mpi_yield_when_idle 1 \
  "$tessera" solve grid.mtx --ranks 4 --threads 1 --std-errors errors.mtx --json >report.json
crossed=$(ip -json -statistics link show cable | jq '.[0].stats64 | .rx.bytes + .tx.bytes')
echo "$crossed bytes crossed the cable"
jq --exit-status --argjson crossed "$crossed" '
  .solution_error < 1e-10 and (.r_entries_by_rank | length == 4 and min > 0) and $crossed > 1e6' report.json
