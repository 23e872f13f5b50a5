#!/bin/sh
# A guest's first process. Each line from the console is a length and a command in base64. The answer
# is one line: a mark, the exit status, and both outputs in base64. The serial line can drop bytes, so
# a command of the wrong length is not run, and gets the status -1.
/bin/busybox --install -s /bin
mkdir -p /proc /sys /dev /tmp /run
chmod 1777 /tmp
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t securityfs securityfs /sys/kernel/security 2>/dev/null
stty raw -echo
export PATH=/usr/bin:/bin XDG_CACHE_HOME=/tmp/cache
cd /tmp || exit

echo "@@ 0  "
while read -r length command; do
	if [ "$length" != "${#command}" ]; then
		echo "@@ -1  "
		continue
	fi
	echo "$command" | base64 -d >/run/command
	sh -e /run/command </dev/null >/run/out 2>/run/err
	echo "@@ $? $(base64 -w0 /run/out) $(base64 -w0 /run/err)"
done
