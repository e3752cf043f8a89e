//! The figures that describe one GPU.

use rj_files::json::{Fields, Key, Result, Shape, Table};
use rj_isa::{Feature, Generation, Target};

const U16: u64 = u16::MAX as u64;
const U32: u64 = u32::MAX as u64;

/// Declares each numeric key once: its meaning, its type, its default and the values it may take.
macro_rules! device {
    ($(#[doc = $doc:literal] $key:ident: $type:ty = $default:expr, $range:expr;)*) => {
        /// One GPU. The fields have the names of the config's `device` keys, which are mostly the driver's.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct Device {
            pub target: Target,
            pub marketing_name: String,
            $(#[doc = $doc] pub $key: $type,)*
        }

        pub(crate) static DEVICE: Table = Table {
            name: "device",
            description: "The figures of one GPU",
            keys: &[
                Key::new("marketing_name", Shape::String, "The product's name, in at most 63 bytes."),
                $(Key::new(stringify!($key), Shape::Integer($range), $doc),)*
            ],
        };

        impl Device {
            /// What a config starts from when it names no built-in device.
            pub(crate) fn blank(target: Target) -> Self {
                Self { target, marketing_name: String::new(), $($key: $default,)* }
            }

            fn read_numbers(&mut self, fields: Fields) -> Result<()> {
                $(if let Some(node) = fields.get(stringify!($key)) {
                    self.$key = node.integer()?;
                })*
                Ok(())
            }

            /// As a config's `device`.
            pub fn to_json(&self) -> serde_json::Value {
                let mut object = serde_json::Map::new();
                object.insert("marketing_name".into(), self.marketing_name.as_str().into());
                $(object.insert(stringify!($key).into(), self.$key.into());)*
                object.into()
            }
        }
    };
}

// Where 0 cannot describe a device, it means "derive"; see `Device::derive`.
device! {
    /// The driver's id of the first GPU.
    gpu_id: u32 = 0, 0..=U32 - crate::MAX_GPUS as u64;
    /// 90500 is gfx950, and 120001 is gfx1201.
    gfx_target_version: u32 = 0, 0..=U32;
    /// The PCI vendor.
    vendor_id: u32 = 0x1002, 0..=U16;
    /// The PCI device.
    device_id: u32 = 0, 0..=U16;
    /// The driver's family of chips.
    family_id: u32 = 0, 0..=U32;
    /// The serial number.
    unique_id: u64 = 0, 0..=u64::MAX;
    /// The first GPU is `/dev/dri/renderD` and this.
    drm_render_minor: u32 = 128, 128..=255;
    /// The chip's revision.
    revision_id: u32 = 0, 0..=U32;
    /// The board's revision.
    pci_revision_id: u32 = 0, 0..=255;
    /// How many compute dies there are.
    num_xcc: u32 = 1, 1..=64;
    /// SIMDs over all dies. A real part has fewer than its shape holds, as some units are fused off.
    simd_count: u32 = 0, 0..=1 << 20;
    /// How many waves a SIMD holds at once.
    max_waves_per_simd: u32 = 10, 1..=64;
    /// Shader engines in each die.
    num_shader_engines: u32 = 0, 0..=64;
    /// Shader arrays in each engine.
    num_shader_arrays_per_engine: u32 = 1, 1..=8;
    /// Compute units in each shader array.
    num_cu_per_sh: u32 = 0, 0..=256;
    /// SIMDs in each compute unit.
    simd_per_cu: u32 = 4, 1..=8;
    /// 32 or 64.
    wave_front_size: u32 = 0, 0..=64;
    /// How many waves of a compute unit can have scratch memory.
    max_slots_scratch_cu: u32 = 32, 1..=1024;
    /// Device memory, in bytes.
    local_mem_size: u64 = 0, 0..=1 << 44;
    /// 6 is HBM and 9 is GDDR6.
    vram_type: u32 = 6, 0..=255;
    /// At most what the target has.
    lds_size_kb: u32 = 64, 1..=1024;
    /// The memory bus, in bits.
    mem_width: u32 = 4096, 0..=U32;
    /// The memory's clock, in MHz.
    mem_clk_max: u32 = 1200, 0..=U32;
    /// The vector cache of a compute unit.
    l1_size_kb: u32 = 32, 0..=1 << 20;
    /// In bytes.
    l1_line_size: u32 = 128, 0..=U16;
    /// The ways of a set.
    l1_assoc: u32 = 4, 0..=U16;
    /// The cache of a die.
    l2_size_kb: u32 = 4096, 0..=1 << 20;
    /// In bytes.
    l2_line_size: u32 = 128, 0..=U16;
    /// The ways of a set.
    l2_assoc: u32 = 16, 0..=U16;
    /// Copy engines.
    num_sdma_engines: u32 = 2, 0..=32;
    /// Copy engines for links between GPUs.
    num_sdma_xgmi_engines: u32 = 0, 0..=32;
    /// The queues of each copy engine.
    num_sdma_queues_per_engine: u32 = 2, 0..=64;
    /// Compute queues.
    num_cp_queues: u32 = 128, 1..=1024;
    /// The clock that the driver reports, in MHz.
    max_engine_clk_fcompute: u32 = 2100, 1..=100_000;
    /// The clock of clocked mode, if it is not the one that the driver reports.
    boost_clk: u32 = 0, 0..=100_000;
    /// What LDS takes in clocked mode, in cycles.
    lds_latency: u32 = 64, 4..=100_000;
    /// What the L1 cache takes in clocked mode, in cycles.
    l1_latency: u32 = 120, 4..=100_000;
    /// What the L2 cache adds to that.
    l2_latency: u32 = 120, 4..=100_000;
    /// What memory adds to both.
    mem_latency: u32 = 480, 4..=100_000;
    /// The PCI bus, device and function.
    location_id: u32 = 768, 0..=U16;
    /// GPUs with the same one, other than 0, are linked.
    hive_id: u64 = 0, 0..=u64::MAX;
    /// The PCI domain.
    domain: u32 = 0, 0..=U32;
    /// The driver's feature bits.
    capability: u32 = 0, 0..=U32;
    /// More feature bits.
    capability2: u32 = 0, 0..=U32;
    /// The driver's bits for debuggers.
    debug_prop: u64 = 0, 0..=u64::MAX;
}

/// The keys whose product is the number of SIMDs.
const SHAPE: [&str; 5] =
    ["num_xcc", "num_shader_engines", "num_shader_arrays_per_engine", "num_cu_per_sh", "simd_per_cu"];

// Bits of the driver's `capability` property.
const DOORBELL_TYPE_MASK: u32 = 0x3000;
const DOORBELL_TYPE_2: u32 = 0x2000;
const SRAM_ECC: u32 = 0x0400_0000;
/// Watch points, trap debugging and the SVM interface, which the driver reports for every target here.
const COMMON_CAPABILITIES: u32 = 0x2803_8280;

impl Device {
    /// The compute units that programs see.
    pub fn compute_units(&self) -> u32 {
        self.simd_count / self.simd_per_cu
    }

    /// How many waves the device holds at once.
    pub fn resident_waves(&self) -> u32 {
        self.simd_count * self.max_waves_per_simd
    }

    /// Whether the runtime reports `sramecc+`.
    pub fn has_sram_ecc(&self) -> bool {
        self.capability & SRAM_ECC != 0
    }

    /// Overrides figures with those in `fields`.
    pub(crate) fn read(&mut self, fields: Fields) -> Result<()> {
        if SHAPE.iter().any(|key| fields.get(key).is_some()) {
            self.simd_count = 0;
        }
        if let Some(node) = fields.get("marketing_name") {
            let name = node.string()?;
            // The runtime copies it into 64 bytes.
            if name.len() > 63 || name.contains(char::is_control) {
                return Err(node.problem("is too long or not printable", "use one line of at most 63 bytes"));
            }
            name.clone_into(&mut self.marketing_name);
        }
        self.read_numbers(fields)
    }

    /// Replaces each 0 that would leave the runtime without a device.
    pub(crate) fn derive(&mut self) {
        fn fill<T: Default + PartialEq>(figure: &mut T, value: T) {
            if *figure == T::default() {
                *figure = value;
            }
        }
        let target = self.target;
        self.gfx_target_version = target.version();
        fill(&mut self.gpu_id, 1);
        fill(&mut self.wave_front_size, target.default_wave_size().lanes() as u32);
        fill(&mut self.local_mem_size, 16 << 30);
        fill(&mut self.num_shader_engines, 1);
        let arrays = self.num_xcc * self.num_shader_engines * self.num_shader_arrays_per_engine;
        fill(&mut self.num_cu_per_sh, self.simd_count.div_ceil(self.simd_per_cu * arrays).clamp(1, 256));
        fill(&mut self.simd_count, (arrays * self.num_cu_per_sh * self.simd_per_cu).min(1 << 20));
        let ecc = if target.has(Feature::AccVgprs) { SRAM_ECC } else { 0 };
        fill(&mut self.capability, COMMON_CAPABILITIES | DOORBELL_TYPE_2 | ecc);
        fill(&mut self.debug_prop, if target.generation() == Generation::Gfx9 { 0x5d6 } else { 0x5d7 });
        fill(&mut self.marketing_name, format!("Simulated {target}"));
    }

    /// Refuses figures in `fields` that the target or the runtime cannot have.
    pub(crate) fn check(&self, fields: Fields) -> Result<()> {
        let require = |holds: bool, key, complaint: &str, help: String| match fields.get(key) {
            Some(node) if !holds => Err(node.problem(complaint, help)),
            _ => Ok(()),
        };
        let target = self.target;
        let lanes = target.default_wave_size().lanes() as u32;
        require(
            self.wave_front_size == lanes || self.wave_front_size == 64 && target.has(Feature::Wave64),
            "wave_front_size",
            &format!("is not a wave size of {target}"),
            format!("give {lanes}, or leave it out"),
        )?;
        require(
            self.lds_size_kb * 1024 <= target.lds_bytes(),
            "lds_size_kb",
            &format!("is more than a workgroup can have on {target}"),
            format!("give at most {}", target.lds_bytes() / 1024),
        )?;
        require(
            self.compute_units() >= self.num_xcc,
            "simd_count",
            "leaves a die without a compute unit",
            format!("give at least {}, or leave it out", self.simd_per_cu * self.num_xcc),
        )?;
        require(
            self.capability & DOORBELL_TYPE_MASK == DOORBELL_TYPE_2,
            "capability",
            "has a doorbell type that the runtime refuses",
            "set bits 12-13 to 2, or leave it out".into(),
        )
    }
}
