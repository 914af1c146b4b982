# Usage, in new mount, PID and network namespaces: container.sh ROOT MASKED SCRIPT
# Runs SCRIPT in an image's ROOT as the Compose file and the chart do: as its user, with
# no capability and no way to gain one. MASKED is a part of /proc to cover, or empty.
set -eu
ip link set lo up
mount --bind "$1" "$1"
cd "$1"
mount -t proc proc proc
mount --rbind /dev dev
[ -z "$2" ] || mount --bind -o ro ".$2" ".$2"
pivot_root . mnt
hash -r
umount --lazy /mnt
cd "$HOME"
exec setpriv --reuid=10001 --regid=10001 --clear-groups --bounding-set=-all --no-new-privs sh -euc "$3"
