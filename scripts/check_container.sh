#!/usr/bin/env bash
# Build the Dockerfile with buildah, and analyse a dataset in the image as a cluster would: with no
# network, a read-only input, a user who has no account, and no writable HOME.
#
#   scripts/check_container.sh WORK_DIR BIDS_DIR [options for the participant level]
#
# Run it as root, with buildah and debootstrap. It needs no Docker engine and no image registry: the
# base is Debian 12 from debootstrap, kept in WORK_DIR for the next run. That base gets this shell's
# PIP_* and HF_HUB_* settings and this system's certificates. BUILD_OPTIONS goes to `buildah build`.
# The image is left in WORK_DIR/image.tar, and the results in WORK_DIR/out. Allow 12 GB of disk.
set -euo pipefail

[ $# -ge 2 ] || { sed -n '2,10s/^# \?//p' "$0" >&2; exit 64; }
checkout=$(realpath "$(dirname "$0")/..")
work=$(realpath -m "$1")
dataset=$(realpath -e "$2")
shift 2
user=54321

export BUILDAH_ISOLATION=chroot STORAGE_DRIVER=vfs
mkdir -p "$work"
store=$(mktemp -d "$work/store.XXXXXX")
trap 'rm -rf --one-file-system "$store"' EXIT
buildah=(buildah --root "$store/root" --runroot "$store/run")

if [ ! -d "$work/debian" ]; then
    debootstrap --variant=minbase --include=python3,python3-venv,ca-certificates \
        bookworm "$store/debian"
    mv "$store/debian" "$work/debian"
fi
base=$("${buildah[@]}" from scratch)
certificates=/etc/ssl/certs/ca-certificates.crt
"${buildah[@]}" copy --quiet "$base" "$work/debian" /
"${buildah[@]}" copy --quiet "$base" "${SSL_CERT_FILE:-$certificates}" "$certificates"
settings=(--env PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin)
for name in "${!PIP_@}" "${!HF_HUB_@}" "${!HF_ENDPOINT@}"; do
    settings+=(--env "$name=${!name}")
done
settings+=(--env "PIP_CERT=$certificates" --env "SSL_CERT_FILE=$certificates")
"${buildah[@]}" config "${settings[@]}" "$base"
"${buildah[@]}" commit --quiet --rm "$base" localhost/base

read -ra build_options <<<"${BUILD_OPTIONS:-}"
"${buildah[@]}" build --pull-never --build-arg BASE_IMAGE=localhost/base "${build_options[@]}" \
    --tag localhost/compscore-bids "$checkout"
rm -f "$work/image.tar"
"${buildah[@]}" push --quiet localhost/compscore-bids "docker-archive:$work/image.tar"

container=$("${buildah[@]}" from --pull-never localhost/compscore-bids)
# `buildah run` takes a whole command, so the image's entry point is looked up.
entry=$("${buildah[@]}" inspect --format '{{index .OCIv1.Config.Entrypoint 0}}' "$container")
rm -rf "$work/out"
install -d -o $user -g $user "$work/out"
run() {
    unshare --net "${buildah[@]}" run --user $user:$user --env HOME=/nonexistent \
        --volume "$dataset:/data:ro" --volume "$work/out:/out" "$container" -- "$entry" "$@"
}
run /data /out participant "$@"
run /data /out group
test -s "$work/out/group.html"
echo "The image works. Results are in $work/out."
