//! The CPU quota that Linux's control groups set for this process, in either of their versions.

use std::{
    fs,
    path::{Path, PathBuf},
};

/// The least quota of the process's group and of those above it, in cores. `root` is the file system's.
pub(super) fn cores(root: &Path) -> Option<f32> {
    let read = |file| fs::read_to_string(root.join("proc/self").join(file)).ok();
    let (groups, mounts) = (read("cgroup")?, read("mountinfo")?);
    let folders = mounts.lines().filter_map(|mount| {
        let (top, own) = folders(mount, &groups)?;
        let top = root.join(top.strip_prefix('/')?);
        Some(Vec::from_iter(own.ancestors().map(|group| top.join(group))))
    });
    folders
        .flatten()
        .filter_map(|folder| cores_in(&folder))
        .reduce(f32::min)
}

/// Where a line of `mountinfo` has mounted the groups that control the CPU, and the process's below that.
fn folders<'a>(mount: &'a str, groups: &str) -> Option<(&'a str, PathBuf)> {
    let (place, source) = mount.split_once(" - ")?;
    let (mut place, source) = (place.split(' ').skip(3), Vec::from_iter(source.split(' ')));
    let (mounted_group, top) = (place.next()?, place.next()?);
    let has = |list: &str, name| list.split(',').any(|it| it == name);
    // Version 2 has one hierarchy, which is listed without the names of its controllers.
    let controller = match source[..] {
        ["cgroup2", ..] => "",
        ["cgroup", _, options] if has(options, "cpu") => "cpu",
        _ => return None,
    };
    let own = groups.lines().find_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        has(controllers, controller).then_some(Path::new(group))
    })?;
    Some((top, own.strip_prefix(mounted_group).ok()?.into()))
}

/// A group may use so much time in each period. Without a quota, that time is `max` or `-1`.
fn cores_in(folder: &Path) -> Option<f32> {
    let read = |file| fs::read_to_string(folder.join(file)).ok();
    let of_version_1 = || Some(read("cpu.cfs_quota_us")? + " " + &read("cpu.cfs_period_us")?);
    let text = read("cpu.max").or_else(of_version_1)?;
    let mut times = text.split_whitespace().map(|time| time.parse::<u32>().ok());
    Some(times.next()?? as f32 / times.next()?? as f32)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cores_with(groups: &str, mount: &str, files: &[(&str, &str)]) -> Option<f32> {
        let root = tempfile::tempdir().unwrap();
        let mounts = format!("23 28 0:22 / /proc rw - proc proc rw\n37 36 0:33 {mount}\n");
        let own = [
            ("proc/self/cgroup", groups),
            ("proc/self/mountinfo", &mounts),
        ];
        for (path, text) in own.iter().chain(files) {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        cores(root.path())
    }

    #[test]
    fn a_containers_quota_counts_to_the_fraction_in_both_versions() {
        let unified = "/ /cg rw shared:9 - cgroup2 cgroup2 rw";
        assert_eq!(
            cores_with("0::/\n", unified, &[("cg/cpu.max", "50000 100000\n")]),
            Some(0.5)
        );
        assert_eq!(
            cores_with("0::/\n", unified, &[("cg/cpu.max", "max 100000\n")]),
            None
        );

        let groups = "3:cpuset:/\n2:cpu,cpuacct:/docker/a1\n0::/\n";
        let mount = "/docker/a1 /cg/cpu ro - cgroup cgroup rw,cpu,cpuacct";
        for (quota, cores) in [("150000\n", Some(1.5)), ("-1\n", None)] {
            let files = [
                ("cg/cpu/cpu.cfs_quota_us", quota),
                ("cg/cpu/cpu.cfs_period_us", "100000\n"),
            ];
            assert_eq!(cores_with(groups, mount, &files), cores);
        }
    }

    #[test]
    fn a_services_quota_is_the_least_of_its_own_and_its_slices() {
        for (slice, cores) in [("max 100000", 1.5), ("25000 100000", 0.25)] {
            let files = [
                ("cg/a.slice/cpu.max", slice),
                ("cg/a.slice/b.service/cpu.max", "150000 100000"),
            ];
            let mount = "/ /cg rw - cgroup2 cgroup2 rw";
            assert_eq!(
                cores_with("0::/a.slice/b.service\n", mount, &files),
                Some(cores)
            );
        }
    }
}
