//! The files in `/sys` and `/dev` through which programs discover GPUs.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rj_config::{Config, Device};

use crate::Node;
use crate::chips::block_versions;

pub const KFD_MAJOR: u32 = 235;
pub const DRM_MAJOR: u32 = 226;
/// libdrm's list of product names.
pub const PRODUCT_NAMES: &str = "usr/share/libdrm/amdgpu.ids";

/// The paths that [`files`] replaces: whatever starts with one of these, up to a `/` unless it ends in `:`.
pub const ROOTS: [&str; 7] = [
    "/dev/kfd",
    "/dev/dri",
    "/sys/devices/virtual/kfd",
    "/sys/class/kfd",
    "/sys/class/drm",
    "/sys/module/amdgpu",
    "/sys/dev/char/226:",
];

/// The host's own devices stay in this folder, beside the buses that [`files`] adds.
pub const PCI_BUSES: &str = "/sys/class/pci_bus/";

pub const TOPOLOGY: &str = "sys/devices/virtual/kfd/kfd/topology";
/// Recent enough that the runtime uses no workaround for old firmware.
pub const FIRMWARE_VERSION: u32 = 1000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    Text(String),
    /// To a path relative to the link's folder.
    Link(String),
    Device {
        node: Node,
        major: u32,
        minor: u32,
    },
}

/// The config's device once for each GPU, with identities of its own.
pub fn devices(config: &Config) -> impl Iterator<Item = Device> {
    let first = &config.device;
    let linked = config.num_gpus > 1 && first.num_sdma_xgmi_engines > 0;
    (0..config.num_gpus).map(move |index| Device {
        gpu_id: first.gpu_id + index,
        unique_id: first.unique_id.wrapping_add(index.into()),
        drm_render_minor: first.drm_render_minor.min(256 - config.num_gpus) + index,
        location_id: (first.location_id + (index << 8)) & 0xffff,
        hive_id: if linked { first.hive_id.max(1) } else { first.hive_id },
        ..first.clone()
    })
}

pub(crate) fn host_memory_bytes() -> u64 {
    let info = rustix::system::sysinfo();
    info.totalram * u64::from(info.mem_unit)
}

/// One line of `name value` for each pair.
macro_rules! properties {
    ($($name:ident $value:expr),* $(,)?) => {{
        let mut text = String::new();
        $(let _ = writeln!(text, "{} {}", stringify!($name), $value);)*
        text
    }};
}

#[derive(Default)]
struct Tree(Vec<(String, Entry)>);

/// Every file, by its path from the root.
pub fn files(config: &Config) -> Vec<(String, Entry)> {
    let devices: Vec<_> = devices(config).collect();
    let mut tree = Tree::default();
    tree.0.push(("dev/kfd".into(), Entry::Device { node: Node::Kfd, major: KFD_MAJOR, minor: 0 }));
    tree.link("sys/class/kfd/kfd".into(), "../../devices/virtual/kfd/kfd".into());
    tree.line("sys/module/amdgpu/initstate".into(), "live");
    tree.line(format!("{TOPOLOGY}/generation_id"), 1);
    tree.text(
        format!("{TOPOLOGY}/system_properties"),
        properties!(platform_oem 0, platform_id 0, platform_rev 0),
    );
    let Device { device_id, pci_revision_id, marketing_name, .. } = &config.device;
    tree.line(
        PRODUCT_NAMES.into(),
        format!("1.0.0\n{device_id:04X},\t{pci_revision_id:02X},\t{marketing_name}"),
    );
    tree.cpu_node(devices.len());
    for (index, device) in devices.iter().enumerate() {
        tree.gpu_node(index + 1, device, devices.len());
        tree.pci_device(index, device);
    }
    tree.0
}

/// Makes real files under `root`, with an empty one for each device.
pub fn write(root: &Path, files: &[(String, Entry)]) -> io::Result<()> {
    let mut made = PathBuf::new();
    for (path, entry) in files {
        let path = root.join(path);
        if let Some(folder) = path.parent().filter(|folder| *folder != made) {
            fs::create_dir_all(folder)?;
            folder.clone_into(&mut made);
        }
        match entry {
            Entry::Text(text) => fs::write(path, text)?,
            Entry::Link(target) => std::os::unix::fs::symlink(target, path)?,
            Entry::Device { .. } => fs::write(path, "")?,
        }
    }
    Ok(())
}

impl Tree {
    fn text(&mut self, path: String, text: String) {
        self.0.push((path, Entry::Text(text)));
    }

    fn line(&mut self, path: String, line: impl std::fmt::Display) {
        self.text(path, format!("{line}\n"));
    }

    fn link(&mut self, path: String, target: String) {
        self.0.push((path, Entry::Link(target)));
    }

    /// One node stands for all of the host's processors and memory.
    fn cpu_node(&mut self, gpus: usize) {
        let node = format!("{TOPOLOGY}/nodes/0");
        self.line(format!("{node}/gpu_id"), 0);
        self.line(format!("{node}/name"), "");
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let own = properties!(
            cpu_cores_count cores, simd_count 0, mem_banks_count 1, caches_count 0, io_links_count gpus,
            p2p_links_count 0, cpu_core_id_base 0, simd_id_base 0, gfx_target_version 0, vendor_id 0, device_id 0,
            location_id 0, domain 0, drm_render_minor 0, hive_id 0, max_engine_clk_ccompute 0,
        );
        self.text(format!("{node}/properties"), own);
        let bank =
            properties!(heap_type 0, size_in_bytes host_memory_bytes(), flags 0, width 64, mem_clk_max 0);
        self.text(format!("{node}/mem_banks/0/properties"), bank);
        self.links(0, gpus, false);
    }

    fn gpu_node(&mut self, number: usize, device: &Device, gpus: usize) {
        let node = format!("{TOPOLOGY}/nodes/{number}");
        self.line(format!("{node}/gpu_id"), device.gpu_id);
        self.line(format!("{node}/name"), "ip discovery");
        let arrays = device.num_xcc * device.num_shader_engines * device.num_shader_arrays_per_engine;
        let first_simd = 0x8000_0000 + (number as u32 - 1) * 0x1000;
        let own = properties!(
            cpu_cores_count 0, simd_count device.simd_count, mem_banks_count 1, caches_count 2, io_links_count gpus,
            p2p_links_count 0, cpu_core_id_base 0, simd_id_base first_simd,
            max_waves_per_simd device.max_waves_per_simd, lds_size_in_kb device.lds_size_kb, gds_size_in_kb 0,
            num_gws 64, wave_front_size device.wave_front_size, array_count arrays,
            simd_arrays_per_engine device.num_shader_arrays_per_engine, cu_per_simd_array device.num_cu_per_sh,
            simd_per_cu device.simd_per_cu, max_slots_scratch_cu device.max_slots_scratch_cu,
            gfx_target_version device.gfx_target_version, vendor_id device.vendor_id, device_id device.device_id,
            location_id device.location_id, domain device.domain, drm_render_minor device.drm_render_minor,
            hive_id device.hive_id, num_sdma_engines device.num_sdma_engines,
            num_sdma_xgmi_engines device.num_sdma_xgmi_engines,
            num_sdma_queues_per_engine device.num_sdma_queues_per_engine, num_cp_queues device.num_cp_queues,
            max_engine_clk_fcompute device.max_engine_clk_fcompute, local_mem_size 0, fw_version FIRMWARE_VERSION,
            capability device.capability, capability2 device.capability2, debug_prop device.debug_prop,
            sdma_fw_version FIRMWARE_VERSION, unique_id device.unique_id, num_xcc device.num_xcc,
            max_engine_clk_ccompute 0,
        );
        self.text(format!("{node}/properties"), own);
        // Type 1 is VRAM that the host can reach, as with a large BAR.
        let bank = properties!(
            heap_type 1, size_in_bytes device.local_mem_size, flags 0, width device.mem_width,
            mem_clk_max device.mem_clk_max,
        );
        self.text(format!("{node}/mem_banks/0/properties"), bank);
        let caches = [
            (1, device.l1_size_kb, device.l1_line_size, device.l1_assoc),
            (2, device.l2_size_kb, device.l2_line_size, device.l2_assoc),
        ];
        for (level, kib, line, ways) in caches {
            // Type 9 is a data cache of compute units.
            let cache = properties!(
                processor_id_low first_simd, level level, size kib, cache_line_size line, cache_lines_per_tag 1,
                association ways, latency 0, type 9, sibling_map 1,
            );
            self.text(format!("{node}/caches/{}/properties", level - 1), cache);
        }
        self.links(number, gpus, device.hive_id != 0);
    }

    /// Every node has a link to every other.
    fn links(&mut self, from: usize, gpus: usize, in_hive: bool) {
        const PCIE: u32 = 2;
        const XGMI: u32 = 11;
        for (index, to) in (0..=gpus).filter(|&to| to != from).enumerate() {
            let (kind, weight) = match (from, to) {
                (0, _) | (_, 0) => (PCIE, 20),
                _ if in_hive => (XGMI, 15),
                _ => (PCIE, 40),
            };
            let link = properties!(
                type kind, version_major 0, version_minor 0, node_from from, node_to to, weight weight, min_latency 0,
                max_latency 0, min_bandwidth 64000, max_bandwidth 64000, recommended_transfer_size 0, flags 1,
            );
            self.text(format!("{TOPOLOGY}/nodes/{from}/io_links/{index}/properties"), link);
        }
    }

    fn pci_device(&mut self, index: usize, device: &Device) {
        let Device { domain, location_id: location, drm_render_minor: minor, vendor_id, device_id, .. } =
            *device;
        let slot = format!("{domain:04x}:{:02x}:{:02x}.{}", location >> 8, location >> 3 & 31, location & 7);
        let place = format!("devices/pci{domain:04x}:00/{slot}");
        let folder = format!("sys/{place}");
        let ids = [
            ("vendor", vendor_id),
            ("device", device_id),
            ("subsystem_vendor", vendor_id),
            ("subsystem_device", 0),
        ];
        for (name, id) in ids {
            self.line(format!("{folder}/{name}"), format!("{id:#06x}"));
        }
        self.line(format!("{folder}/revision"), format!("{:#04x}", device.pci_revision_id));
        let uevent = format!("DRIVER=amdgpu\nPCI_ID={vendor_id:04X}:{device_id:04X}\nPCI_SLOT_NAME={slot}");
        self.line(format!("{folder}/uevent"), uevent);
        // RCCL builds its graph from these, and refuses to start on firmware that it cannot tell is recent.
        self.line(format!("{folder}/class"), "0x038000");
        self.line(format!("{folder}/numa_node"), 0);
        self.line(format!("{folder}/max_link_speed"), "32.0 GT/s PCIe");
        self.line(format!("{folder}/max_link_width"), 16);
        self.line(format!("{folder}/fw_version/mec_fw_version"), format!("{FIRMWARE_VERSION:#010x}"));
        let bus = format!("{domain:04x}:{:02x}", location >> 8);
        let bus_place = format!("devices/pci{domain:04x}:00/pci_bus/{bus}");
        self.line(format!("sys/{bus_place}/uevent"), "");
        self.link(format!("{}{bus}", &PCI_BUSES[1..]), format!("../../{bus_place}"));
        self.link(format!("{folder}/subsystem"), "../../../bus/pci".into());
        self.link(format!("sys/bus/pci/devices/{slot}"), format!("../../../{place}"));
        for (hardware_id, version) in [11, 42, 108].into_iter().zip(block_versions(device.target)) {
            for (name, number) in ["major", "minor", "revision"].into_iter().zip(version) {
                self.line(format!("{folder}/ip_discovery/die/0/{hardware_id}/0/{name}"), number);
            }
        }
        // libdrm tells two GPUs apart by the names of their primary nodes.
        for (name, minor) in
            [(format!("card{}", minor - 128), minor - 128), (format!("renderD{minor}"), minor)]
        {
            self.line(format!("{folder}/drm/{name}/dev"), format!("{DRM_MAJOR}:{minor}"));
            let uevent = format!("MAJOR={DRM_MAJOR}\nMINOR={minor}\nDEVNAME=dri/{name}");
            self.line(format!("{folder}/drm/{name}/uevent"), uevent);
            self.link(format!("{folder}/drm/{name}/device"), format!("../../../{slot}"));
            for link in [format!("sys/class/drm/{name}"), format!("sys/dev/char/{DRM_MAJOR}:{minor}")] {
                self.link(link, format!("../../{place}/drm/{name}"));
            }
            let node = Entry::Device { node: Node::Render(index), major: DRM_MAJOR, minor };
            self.0.push((format!("dev/dri/{name}"), node));
        }
    }
}
