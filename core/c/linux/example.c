// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * One rate limit that every CPU shares, statistics for each CPU, and their readings in debugfs.
 *
 *   echo 100000 > /sys/kernel/debug/leapstat_example/run
 *   cat /sys/kernel/debug/leapstat_example/readings
 *
 * The first makes that many calls from the writer's thread, while a timer interrupts it with more.
 */

#include <linux/debugfs.h>
#include <linux/hrtimer.h>
#include <linux/math64.h>
#include <linux/module.h>
#include <linux/percpu.h>
#include <linux/sched/signal.h>
#include <linux/seq_file.h>
#include <linux/timekeeping.h>
#include <linux/version.h>

#include "leapstat.h"

static unsigned int limit = 1000;
module_param(limit, uint, 0444);
MODULE_PARM_DESC(limit, "The most calls that pass in any window");

static unsigned int window_ms = 60 * MSEC_PER_SEC;
module_param(window_ms, uint, 0444);
MODULE_PARM_DESC(window_ms, "The length of that window, and of the one that the readings cover");

static leapstat_rate rate;
/* A node is safe to share, but this way no cache line moves between CPUs. */
static DEFINE_PER_CPU(leapstat_node, nodes);

/* This clock can be read in any context, even an NMI. */
static u64 now_us(void)
{
	return div_u64(ktime_get_mono_fast_ns(), NSEC_PER_USEC);
}

/* Any context may call this. It takes no lock, and leaves interrupts and preemption as they are. */
static void handle_call(void)
{
	/* If the thread moves to another CPU, it still counts exactly, in the node that it began on. */
	leapstat_node *node = raw_cpu_ptr(&nodes);
	leapstat_entry entry;
	u64 now = now_us();

	if (leapstat_rate_take(&rate, 1, now, NULL) != LEAPSTAT_OK) {
		leapstat_node_block(node, 1, now);
		return;
	}
	leapstat_node_enter(node, 1, now, &entry);
	/* A driver does its work here. */
	leapstat_exit(&entry, LEAPSTAT_SUCCESS, now_us());
}

static void show_row(struct seq_file *file, const leapstat_readings *it)
{
	seq_printf(file, " passed=%llu blocked=%llu finished=%llu in_flight=%llu average_us=%llu\n",
		   it->passed, it->blocked, it->finished, it->in_flight, it->average_response_us);
}

static int readings_show(struct seq_file *file, void *unused)
{
	leapstat_readings one, total = {};
	u64 now = now_us();
	int cpu;

	for_each_possible_cpu(cpu) {
		if (leapstat_node_read(per_cpu_ptr(&nodes, cpu), now, &one) != LEAPSTAT_OK ||
		    leapstat_node_sum(per_cpu_ptr(&nodes, cpu), now, &total) != LEAPSTAT_OK)
			return -EIO;
		seq_printf(file, "cpu%d", cpu);
		show_row(file, &one);
	}
	seq_puts(file, "total");
	show_row(file, &total);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(readings);

/* From here to the module's set-up, the code only stands in for a driver's traffic. */

#define TIMER_PERIOD_NS (500 * NSEC_PER_USEC)

static atomic_t interrupt_calls;

static enum hrtimer_restart on_timer(struct hrtimer *timer)
{
	WARN_ON_ONCE(!in_hardirq());
	handle_call();
	atomic_inc(&interrupt_calls);
	hrtimer_set_expires(timer, ktime_add_ns(ktime_get(), TIMER_PERIOD_NS));
	return HRTIMER_RESTART;
}

static int run(void *unused, u64 calls)
{
	const enum hrtimer_mode mode = HRTIMER_MODE_REL_PINNED_HARD;
	struct hrtimer timer;

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 13, 0)
	hrtimer_setup_on_stack(&timer, on_timer, CLOCK_MONOTONIC, mode);
#else
	hrtimer_init_on_stack(&timer, CLOCK_MONOTONIC, mode);
	timer.function = on_timer;
#endif
	hrtimer_start(&timer, TIMER_PERIOD_NS, mode);
	for (; calls > 0 && !signal_pending(current); calls--) {
		handle_call();
		cond_resched();
	}
	hrtimer_cancel(&timer);
	destroy_hrtimer_on_stack(&timer);
	return calls > 0 ? -EINTR : 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(run_fops, NULL, run, "%llu\n");

static struct dentry *directory;

static int __init example_init(void)
{
	int cpu;

	if (leapstat_rate_init(&rate, limit, window_ms) != LEAPSTAT_OK)
		return -EINVAL;
	for_each_possible_cpu(cpu) {
		if (leapstat_node_init(per_cpu_ptr(&nodes, cpu), window_ms) != LEAPSTAT_OK)
			return -EINVAL;
	}
	directory = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_file("readings", 0444, directory, NULL, &readings_fops);
	debugfs_create_file_unsafe("run", 0200, directory, NULL, &run_fops);
	debugfs_create_atomic_t("interrupt_calls", 0444, directory, &interrupt_calls);
	return 0;
}
module_init(example_init);

static void __exit example_exit(void)
{
	debugfs_remove_recursive(directory);
}
module_exit(example_exit);

MODULE_DESCRIPTION("An example of leapstat's limits and statistics");
MODULE_LICENSE("Dual MIT/GPL");
