#!/bin/busybox sh
# shellcheck shell=dash
# The only program of the machine that .ci/kernel boots. It loads the example module, checks its
# counts, and unloads it.

# Anywhere else, it would load a module into a real kernel and turn the machine off.
[ $$ = 1 ] || { echo "this runs only as the init of an emulated machine" && exit 1; }

/bin/busybox --install -s /bin
mkdir /proc /sys
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t debugfs debugfs /sys/kernel/debug

limit=400000 calls_each=200000 files=/sys/kernel/debug/leapstat_example

fail() {
    dmesg
    echo "test result: FAILED. $*"
    poweroff -f
}

# Usage: reading ROW NAME
reading() { sed -n "/^$1 /s/.* $2=\([0-9]*\).*/\1/p" /readings; }

# Usage: expect WHAT NUMBER OPERATOR NUMBER
expect() { test "$2" "$3" "$4" || fail "$1: expected $2 $3 $4"; }

echo "Linux $(uname -r), on $(nproc) CPUs"
dmesg -c >/dev/null
insmod /leapstat_example.ko limit=$limit window_ms=3600000 || fail "the module did not load"

# Two threads on each CPU, so that they also preempt one another.
for cpus in 1 1 2 2; do
    taskset $cpus sh -c "echo $calls_each >$files/run" &
done
wait
tee /readings <$files/readings
interrupts=$(cat $files/interrupt_calls)
echo "threads made $((4 * calls_each)) calls, and hard interrupts $interrupts"

expect "calls from interrupts" "$interrupts" -ge 100
expect "passed" "$(reading total passed)" -eq $limit
expect "blocked" "$(reading total blocked)" -eq $((4 * calls_each + interrupts - limit))
expect "finished" "$(reading total finished)" -eq $limit
expect "in flight" "$(reading total in_flight)" -eq 0
expect "the CPUs' sum" $(($(reading cpu0 passed) + $(reading cpu1 passed))) -eq $limit
for cpu in cpu0 cpu1; do
    expect "passed on $cpu" "$(reading $cpu passed)" -gt 0
done

rmmod leapstat_example || fail "the module did not unload"
[ ! -e $files ] || fail "its files are still in debugfs"
# The kernel notes these two facts about any module that Debian has not built and signed.
! dmesg | grep -vE 'loading out-of-tree module taints kernel|module verification failed: signature' ||
    fail "the kernel logged those lines"

echo "test result: ok"
poweroff -f
